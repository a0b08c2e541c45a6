"""Paloma on ETTh1 with a short recipe that serves all four horizons."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import Paloma
from jaxcast.training import Recipe

experiment = Experiment(
    model=Paloma(width=128, dropout=0.5),
    data=Benchmark("etth1"),
    train=Recipe(
        max_epochs=8, batch_size=64, learning_rate=1.2e-3, horizon_decay=0.5, criterion="mse"
    ),
)

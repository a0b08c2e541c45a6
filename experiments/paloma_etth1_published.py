"""Paloma on ETTh1 with the authors' recipe for horizon 96."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import Paloma
from jaxcast.training import Recipe

experiment = Experiment(
    model=Paloma(width=256, dropout=0.5, zero_head=False),
    data=Benchmark("etth1"),
    train=Recipe(
        max_epochs=30,
        patience=5,
        batch_size=32,
        learning_rate=5e-4,
        schedule="stepped",
        loss="l1",
        horizon_decay=0.5,
    ),
)

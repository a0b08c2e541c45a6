"""DLinear on ETTh1."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import DLinear
from jaxcast.training import Recipe

experiment = Experiment(
    model=DLinear(),
    data=Benchmark("etth1"),
    train=Recipe(max_epochs=8, batch_size=64, learning_rate=5e-3, loss="mse"),
)

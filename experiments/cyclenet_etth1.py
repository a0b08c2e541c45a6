"""CycleNet on ETTh1."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import CycleNet
from jaxcast.training import Recipe

experiment = Experiment(
    model=CycleNet(),
    data=Benchmark("etth1"),
    train=Recipe(max_epochs=6, batch_size=256, learning_rate=5e-3, loss="l1", horizon_decay=0.5),
)

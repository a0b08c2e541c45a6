"""ITransformer on ETTh1."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import ITransformer
from jaxcast.training import Recipe

experiment = Experiment(
    model=ITransformer(),
    data=Benchmark("etth1"),
    train=Recipe(max_epochs=4, batch_size=64, learning_rate=5e-4, loss="l1", horizon_decay=0.5),
)

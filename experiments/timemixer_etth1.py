"""TimeMixer on ETTh1."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import TimeMixer
from jaxcast.training import Recipe

experiment = Experiment(
    model=TimeMixer(),
    data=Benchmark("etth1"),
    train=Recipe(max_epochs=3, batch_size=64, learning_rate=1e-2, loss="l1", horizon_decay=0.5),
)

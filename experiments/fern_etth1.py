"""Fern on ETTh1 under its paper's protocol: 70 / 20 / 10, scored in original units."""

from jaxcast.data import Benchmark
from jaxcast.experiment import Experiment
from jaxcast.models import Fern
from jaxcast.training import Recipe

experiment = Experiment(
    model=Fern(normalize=True, components=None, reflections=2),
    data=Benchmark("etth1", shares=(0.7, 0.1), isolated=True, scale="original"),
    lookback=336,
    horizon=336,
    train=Recipe(
        max_epochs=3,
        batch_size=64,
        learning_rate=1e-3,
        weight_decay=0.05,
        loss="patch_rmse",
        criterion="mse",
        max_validation_windows=1024,
    ),
)

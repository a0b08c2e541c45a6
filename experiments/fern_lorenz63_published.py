"""Fern on Lorenz63 with the paper's model and recipe."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment
from jaxcast.models import Fern
from jaxcast.training import Recipe

experiment = Experiment(
    model=Fern.published(),
    data=Simulation("lorenz63"),
    lookback=336,
    horizon=336,
    standardize=False,
    train=Recipe(
        max_epochs=50,
        patience=5,
        batch_size=128,
        learning_rate=3e-4,
        schedule="constant",
        loss="huber",
        criterion="mae+mse+swd",
        max_validation_windows=1024,
    ),
)

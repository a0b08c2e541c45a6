"""Fern on Lorenz96, reading the present state of all six interchangeable variables."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment
from jaxcast.models import Fern
from jaxcast.training import Recipe

experiment = Experiment(
    model=Fern(see_channels=True, embed_channels=False, components=2, fade=4.0),
    data=Simulation("lorenz96"),
    lookback=336,
    horizon=336,
    rollout=24,
    train=Recipe(
        max_epochs=20,
        weight_decay=0.3,
        batch_size=128,
        optimizer="muon",
        learning_rate=5e-3,
        warmup=0.03,
        loss="patch_rmse",
        max_validation_windows=1024,
    ),
)

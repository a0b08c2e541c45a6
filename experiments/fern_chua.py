"""Fern on Chua's circuit: trained on 96 steps, and rolled out to the horizon."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment
from jaxcast.models import Fern
from jaxcast.training import Recipe

experiment = Experiment(
    model=Fern(),
    data=Simulation("chua"),
    lookback=336,
    horizon=336,
    rollout=96,
    train=Recipe(
        max_epochs=30,
        weight_decay=0.05,
        batch_size=128,
        optimizer="muon",
        learning_rate=5e-3,
        warmup=0.03,
        loss="patch_rmse",
        max_validation_windows=1024,
    ),
)

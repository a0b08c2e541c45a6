"""Fern on Rössler's system.

Between its spikes z is a hundred times smaller than its deviation, yet those values foretell the
next spike. The encoder therefore reads compressed values, and forecasts are not fed back.
"""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment
from jaxcast.models import Fern
from jaxcast.training import Recipe

experiment = Experiment(
    model=Fern(compress=True, reflections=2),
    data=Simulation("rossler"),
    lookback=336,
    horizon=336,
    train=Recipe(
        max_epochs=12,
        weight_decay=0.05,
        batch_size=128,
        optimizer="muon",
        learning_rate=5e-3,
        warmup=0.03,
        loss="patch_rmse",
        max_validation_windows=1024,
    ),
)

"""Fern on 25,000 steps of Lorenz63 with every setting fixed, for ablations and timings."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment
from jaxcast.models import Fern
from jaxcast.training import Recipe

experiment = Experiment(
    model=Fern(),
    data=Simulation("lorenz63", steps=25_000),
    lookback=336,
    horizon=336,
    rollout=48,
    train=Recipe(
        max_epochs=40,
        weight_decay=0.01,
        batch_size=128,
        optimizer="muon",
        learning_rate=5e-3,
        warmup=0.03,
        loss="patch_rmse",
        max_validation_windows=1024,
    ),
)

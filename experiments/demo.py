"""Paloma on generated hourly data whose noise depends on the time of day. It needs no download."""

from jaxcast.data import Seasonal
from jaxcast.experiment import Experiment
from jaxcast.models import Paloma
from jaxcast.training import Recipe

experiment = Experiment(
    model=Paloma(width=64, dropout=0.2),
    data=Seasonal(),
    horizon=48,
    train=Recipe(max_epochs=8, learning_rate=4e-3),
)

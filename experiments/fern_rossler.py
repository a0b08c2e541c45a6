"""Fern on Rössler's system, at the lookback of its paper."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment

experiment = Experiment.for_chaos(Simulation("rossler"), lookback=336)

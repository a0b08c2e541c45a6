"""Fern on Chua's circuit, at the lookback of its paper."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment

experiment = Experiment.for_chaos(Simulation("chua"), lookback=336)

"""Fern on Lorenz63, at the lookback of its paper."""

from jaxcast.data import Simulation
from jaxcast.experiment import Experiment

experiment = Experiment.for_chaos(Simulation("lorenz63"), lookback=336)

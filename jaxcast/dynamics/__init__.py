"""Chaotic systems: simulating them, and measuring how chaotic they are."""

from jaxcast.dynamics.catalogue import SYSTEMS, lorenz96
from jaxcast.dynamics.lyapunov import lyapunov_exponents
from jaxcast.dynamics.simulation import Shock, Trajectory, simulate
from jaxcast.dynamics.systems import System

__all__ = ["SYSTEMS", "Shock", "System", "Trajectory", "lorenz96", "lyapunov_exponents", "simulate"]

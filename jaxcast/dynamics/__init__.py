"""Chaotic systems: simulating them, and measuring how chaotic they are."""

from jaxcast.dynamics.lyapunov import lyapunov_exponents
from jaxcast.dynamics.simulation import Shock, Trajectory, simulate
from jaxcast.dynamics.systems import SYSTEMS, System, lorenz96

__all__ = ["SYSTEMS", "Shock", "System", "Trajectory", "lorenz96", "lyapunov_exponents", "simulate"]

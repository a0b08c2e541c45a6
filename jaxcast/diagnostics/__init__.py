"""Analyses as data. `diagnostics.plots` draws them, and `diagnostics.report` makes a page."""

from jaxcast.diagnostics.cost import multiply_accumulates
from jaxcast.diagnostics.examples import Examples, forecast_examples
from jaxcast.diagnostics.geometry import Geometry, intervene, koopman_blocks, read_geometry
from jaxcast.diagnostics.modulation import Cycles, Modulation, read_cycles, read_modulation
from jaxcast.diagnostics.outlook import Outlook, outlooks
from jaxcast.diagnostics.phase import PhaseProfile, period_search, phase_profiles, phase_test
from jaxcast.diagnostics.probe import Probe
from jaxcast.diagnostics.regime import RegimeScore, regime_score, regime_threshold

__all__ = [
    "Cycles",
    "Examples",
    "Geometry",
    "Modulation",
    "Outlook",
    "PhaseProfile",
    "Probe",
    "RegimeScore",
    "forecast_examples",
    "intervene",
    "koopman_blocks",
    "multiply_accumulates",
    "outlooks",
    "period_search",
    "phase_profiles",
    "phase_test",
    "read_cycles",
    "read_geometry",
    "read_modulation",
    "regime_score",
    "regime_threshold",
]

"""A matplotlib figure for each analysis. Each is a plain `Figure`: restyle it, or `savefig` it."""

from jaxcast.diagnostics.plots.fern import (
    plot_attractor,
    plot_ellipsoid_chain,
    plot_koopman,
    plot_leading_axes,
    plot_regime,
    plot_spectra,
)
from jaxcast.diagnostics.plots.frames import plot_backtest, plot_forecast, plot_sweep
from jaxcast.diagnostics.plots.paloma import (
    plot_controls,
    plot_cycles,
    plot_embeddings,
    plot_period_search,
    plot_phase_profiles,
)
from jaxcast.diagnostics.plots.planning import plot_outlook
from jaxcast.diagnostics.plots.runs import (
    plot_by_channel,
    plot_by_lead,
    plot_ept,
    plot_examples,
    plot_training,
)
from jaxcast.diagnostics.plots.style import save_figure

__all__ = [
    "plot_attractor",
    "plot_backtest",
    "plot_by_channel",
    "plot_by_lead",
    "plot_controls",
    "plot_cycles",
    "plot_ellipsoid_chain",
    "plot_embeddings",
    "plot_ept",
    "plot_examples",
    "plot_forecast",
    "plot_koopman",
    "plot_leading_axes",
    "plot_outlook",
    "plot_period_search",
    "plot_phase_profiles",
    "plot_regime",
    "plot_spectra",
    "plot_sweep",
    "plot_training",
    "save_figure",
]

"""Figures of Fern's geometry."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from jaxcast.diagnostics.examples import Examples
from jaxcast.diagnostics.geometry import Geometry
from jaxcast.diagnostics.plots import style
from jaxcast.diagnostics.regime import RegimeScore

_RADIUS_95 = 2.448
"""Holds 95% of a two-dimensional standard Gaussian."""


def plot_ellipsoid_chain(geometry: Geometry, window: int = 0, channel: int = 0) -> Figure:
    """Each patch's ellipsoid, seen in the plane of two of its steps, a third of a patch apart.

    Ellipses too small to see are all magnified by one stated factor.
    """
    figure, (panel,) = style.panels(height=3.6)
    at = window, channel
    forecast, truth, axes = geometry.forecast[at], geometry.truth[at], geometry.axes[at]
    size = axes.shape[-1]
    lag = min(max(size // 3, 1), size - 1)
    steps = len(forecast) - lag
    panel.plot(truth[:steps], truth[lag:], color=style.TRUTH, lw=0.9, label="truth")
    panel.plot(forecast[:steps], forecast[lag:], color=style.MODEL, ls="--", label="forecast")
    zoom = 10 ** np.floor(
        np.log10(max(np.ptp(forecast) / (12 * geometry.deviation[at].max() + 1e-30), 1))
    )
    angle = np.linspace(0, 2 * np.pi, 48)
    for step in range(0, steps, max(size // 6, steps // 40, 1)):
        patch, first = divmod(step, size)
        if first + lag < size:
            shadow = (axes[patch] * geometry.eigenvalues[at][patch, :, None])[
                :, [first, first + lag]
            ]
            variances, directions = np.linalg.eigh(shadow.T @ shadow)
            circle = np.sqrt(variances.clip(0))[:, None] * [np.cos(angle), np.sin(angle)]
            outline = forecast[[step, step + lag]] + zoom * _RADIUS_95 * (directions @ circle).T
            colour = _patch_colour(patch, len(axes))
            panel.add_patch(Polygon(outline, facecolor=(colour, 0.25), edgecolor=colour, lw=0.8))
    panel.fill(
        [],
        [],
        color=_patch_colour(0, 1),
        alpha=0.4,
        label=f"95% ellipses, magnified {zoom:,.0f} times" if zoom > 1 else "95% ellipses",
    )
    panel.autoscale_view()
    panel.set(xlabel="value at a step", ylabel=f"value {lag} steps later")
    style.legend(figure, panel)
    return figure


def plot_attractor(examples: Examples, window: int) -> Figure:
    """The first channel against the third or last; a single channel against its own past."""
    figure, (panel,) = style.panels(height=3.6)
    places = [0, min(examples.truth.shape[1] - 1, 2)]
    lag = (
        0
        if places[1]
        else min(max(examples.truth.shape[-1] // 30, 1), examples.truth.shape[-1] - 1)
    )

    def pair(paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return paths[..., places[0], : paths.shape[-1] - lag].T, paths[..., places[1], lag:].T

    same = examples.truth[examples.channel[:, 0] == examples.channel[window, 0]]
    panel.plot(
        *pair(same[:: max(len(same) // 24, 1)]),
        color=style.BASELINE,
        lw=0.3,
        alpha=0.4,
        rasterized=True,
    )
    panel.plot(*pair(examples.truth[window]), color=style.TRUTH, lw=1.2, label="truth")
    panel.plot(
        *pair(examples.forecast[window]), color=style.ACCENT, lw=1.4, ls="--", label="forecast"
    )
    panel.plot(*(x[0] for x in pair(examples.truth[window])), "o", color=style.MODEL, label="start")
    first, second = (style.literal(examples.names[examples.channel[window, n]]) for n in places)
    panel.set(xlabel=first, ylabel=f"{second}, {lag} steps later" if lag else second)
    style.legend(figure, panel)
    return figure


def plot_spectra(geometry: Geometry, channel: int = 0) -> Figure:
    figure, (top, bottom) = style.panels(2, 4.3, height_ratios=(3, 2))
    spectra = np.median(geometry.eigenvalues[:, channel], axis=0)
    for patch in _shown_patches(len(spectra)):
        spectrum = spectra[patch][spectra[patch] > 0]
        top.semilogy(
            np.arange(1, len(spectrum) + 1),
            spectrum,
            ".-",
            color=_patch_colour(patch, len(spectra)),
            label=f"patch {patch + 1}",
        )
    top.set(xlabel="axis, longest first", ylabel="median eigenvalue")
    low, middle, high = np.quantile(geometry.log_volume[:, channel], [0.1, 0.5, 0.9], axis=0)
    bottom.errorbar(
        np.arange(1, len(middle) + 1),
        middle,
        [middle - low, high - middle],
        fmt="o-",
        color=style.MODEL,
        capsize=3,
    )
    bottom.set(xlabel="patch", ylabel="log-volume", xlim=(0.5, len(middle) + 0.5))
    for panel in (top, bottom):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.legend(figure, top)
    return figure


def plot_leading_axes(geometry: Geometry, window: int = 0, channel: int = 0) -> Figure:
    figure, (panel,) = style.panels()
    axes, horizon = geometry.axes[window, channel, :, :3], geometry.forecast.shape[-1]
    axes = axes * np.where(axes[..., -1:] < 0, -1, 1)  # An axis has no sign of its own.
    steps = np.arange(1.0, axes.shape[0] * axes.shape[2] + 1).reshape(len(axes), -1)
    steps[steps > horizon] = np.nan
    for rank, colour in zip(
        range(axes.shape[1]), (style.MODEL, style.ACCENT, style.BASELINE), strict=False
    ):
        lines = panel.plot(steps.T, axes[:, rank].T, color=colour)
        lines[0].set_label(("longest", "second", "third")[rank])
    for first in steps[1:, 0]:
        panel.axvline(first - 0.5, color=style.BASELINE, lw=0.5, ls=":")
    panel.set(xlabel="steps ahead", ylabel="component of the unit axis")
    style.legend(figure, panel)
    return figure


def plot_koopman(moduli: np.ndarray, angles: np.ndarray) -> Figure:
    figure, axes = style.panels(2, 3.4, sharex=True)
    for panel, values, start, label in zip(
        axes, (moduli, angles), (1, 0), ("modulus", "angle (radians)"), strict=True
    ):
        panel.bar(np.arange(1, len(values) + 1), values - start, bottom=start, color=style.MODEL)
        panel.axhline(start, color=style.BASELINE, lw=0.8)
        panel.set_ylabel(label)
    axes[1].set_xlabel("block of K")
    axes[1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def plot_regime(scores: RegimeScore, threshold: float) -> Figure:
    figure, (panel,) = style.panels()
    panel.plot(scores.step, scores.score, color=style.MODEL, lw=1, label="score")
    panel.axhline(threshold, color=style.ACCENT, ls="--", lw=1, label="alarm threshold")
    alarms = scores.score > threshold
    panel.fill_between(
        scores.step, threshold, scores.score, where=alarms, color=style.ACCENT, alpha=0.4, lw=0
    )
    panel.set(xlabel="step", ylabel="log distance from the ellipsoid")
    style.legend(figure, panel)
    return figure


def _shown_patches(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, 4).astype(int))


def _patch_colour(patch: int, count: int) -> Any:
    return colormaps["viridis"](0.15 + 0.6 * patch / max(count - 1, 1))

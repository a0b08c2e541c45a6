"""Figures about phase."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from jaxcast.data.dataset import ClockFace
from jaxcast.diagnostics.modulation import Cycles, Modulation
from jaxcast.diagnostics.phase import PhaseProfile
from jaxcast.diagnostics.plots import style


def plot_cycles(cycles: Cycles, face: ClockFace | None = None) -> Figure:
    figure, (top, bottom) = style.panels(2, 3.9, sharex=True, height_ratios=(2, 1))
    order = style.phase_axis(bottom, len(cycles.observed), face)
    top.plot(cycles.observed[order], color=style.TRUTH, lw=1, label="data")
    top.plot(cycles.forecast[order], color=style.MODEL, lw=1.8, label="forecasts")
    top.set_ylabel("mean by phase, centred")
    bottom.plot(cycles.prototype[order], color=style.BASELINE, lw=1)
    bottom.set_ylabel("table Q")
    style.legend(figure, top)
    return figure


def plot_phase_profiles(
    profiles: Mapping[str, PhaseProfile], face: ClockFace | None = None
) -> Figure:
    figure, (top, bottom) = style.panels(2, 4.5, sharex=True)
    order = style.phase_axis(bottom, len(profiles["data"].mean), face)
    for number, (name, profile) in enumerate(profiles.items()):
        look = {"color": f"C{number + 1}", "lw": 0.8, "alpha": 0.6}
        look = {"color": style.TRUTH, "lw": 2, "zorder": 3} if name == "data" else look
        top.plot(profile.mean[order], **look, label=f"{name}, p = {profile.p_value:.3f}")
        bottom.plot(profile.spread[order], **look)
    top.set_ylabel("residual mean")
    bottom.set(ylabel="residual spread", ylim=(0, None))
    style.legend(figure, top, columns=2)
    return figure


def plot_controls(modulation: Modulation, face: ClockFace | None = None) -> Figure:
    figure, axes = style.panels(
        len(modulation.controls), 0.6 + 1.8 * len(modulation.controls), sharex=True
    )
    looks = {
        "angles": ("twilight_shifted", -np.pi, np.pi, "angle (radians)"),
        "gates": ("Blues", 0, 1, "gate"),
    }
    for panel, (name, values) in zip(axes, modulation.controls.items(), strict=True):
        order = style.phase_axis(panel, len(values), face)
        colours, low, high, label = looks[name]
        by_peak = np.argsort(np.nan_to_num(values[order], nan=low).argmax(axis=0), kind="stable")
        image = panel.imshow(
            values[order][:, by_peak].T,
            colours,
            vmin=low,
            vmax=high,
            aspect="auto",
            interpolation="nearest",
        )
        figure.colorbar(image, ax=panel, label=label, aspect=12)
        panel.set(ylabel="feature", yticks=[])
        panel.label_outer()
    return figure


def plot_embeddings(modulation: Modulation) -> Figure:
    figure, axes = style.panels(len(modulation.embeddings), 0.2 + 2.2 * len(modulation.embeddings))
    looks = {
        "rotation": (modulation.phase, "twilight", "phase (steps)"),
        "scaling": (modulation.amplitude, "viridis", "window's deviation"),
    }
    for panel, (name, points) in zip(axes, modulation.embeddings.items(), strict=True):
        values, colours, label = looks[name]
        dots = panel.scatter(
            *points.T,
            c=values,
            cmap=colours,
            s=9,
            lw=0.15,
            edgecolors=style.BASELINE,
            rasterized=True,
        )
        figure.colorbar(dots, ax=panel, label=label, aspect=12)
        panel.set(xticks=[], yticks=[], xlabel="component 1", ylabel="component 2")
        style.title(panel, f"the {name} module's features")
    return figure


def plot_period_search(errors: Mapping[int, float], found: int) -> Figure:
    figure, (panel,) = style.panels()
    panel.plot(list(errors), list(errors.values()), color=style.MODEL, lw=1)
    panel.plot(found, errors[found], "o", color=style.ACCENT, label=f"period found: {found}")
    panel.set(xlabel="assumed period (steps)", ylabel="error, as a share of the variance")
    style.legend(figure, panel)
    return figure

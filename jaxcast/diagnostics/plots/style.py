"""What all figures share. Nothing here touches matplotlib's global settings."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxcast import storage
from jaxcast.data.dataset import ClockFace

MODEL, TRUTH, BASELINE, ACCENT = "#1f6fb2", "#22262b", "#9aa1a9", "#d9662a"
COLOURS = {"jaxcast": MODEL, "model": MODEL, "SeasonalNaive": BASELINE, "seasonal naive": BASELINE}


def panels(
    rows: int = 1, height: float = 2.9, width: float = 4.8, **options: Any
) -> tuple[Figure, list[Any]]:
    """Panels in one column, narrow enough to be read on a phone."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(rows, squeeze=False, **options)[:, 0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(BASELINE)
        panel.tick_params(color=BASELINE, labelsize=9)
    return figure, axes


def literal(name: object, most: int = 36) -> str:
    """A user's name, shortened, in which matplotlib sees no mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def title(panel: Any, text: str) -> None:
    panel.set_title(text, loc="left", fontsize=10)


def legend(figure: Figure, panel: Any, columns: int = 4) -> None:
    """Above the panels, where it hides no data."""
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=9,
        handlelength=1.4, columnspacing=1.2,
    )  # fmt: skip


def draw_forecast(
    panel: Any, x: Any, forecast: Any, intervals: Mapping[Any, tuple[Any, Any]]
) -> None:
    for number, level in enumerate(sorted(intervals, key=float, reverse=True)):
        alpha = 0.14 + 0.12 * min(number, 3)
        panel.fill_between(x, *intervals[level], color=MODEL, alpha=alpha, lw=0, label=f"{level}%")
    panel.plot(x, forecast, color=MODEL, lw=1.4, label="forecast")


def phase_axis(panel: Any, period: int, face: ClockFace | None) -> np.ndarray:
    """Label the x axis by the clock if possible. Returns the phases in the order to draw them."""
    panel.set_xlim(-0.5, period - 0.5)
    day, hour = np.timedelta64(1, "D"), np.timedelta64(1, "h")
    if face is None or face[1] * period not in (day, 7 * day):
        panel.set_xlabel("phase (steps)")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        return np.arange(period)
    zero, step = face
    since_monday = zero + step * np.arange(period) - np.datetime64("1970-01-05")
    order = np.argsort(since_monday % (step * period))
    if step * period == day:
        marks, labels = np.arange(0, 24, 6) * hour, ["00:00", "06:00", "12:00", "18:00"]
    else:
        marks, labels = np.arange(7) * day, ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    panel.set_xticks((marks - since_monday[0] % step) / step, labels)
    panel.set_xlabel("time of day" if step * period == day else "time of week")
    return order


@contextlib.contextmanager
def any_script() -> Iterator[None]:
    """Names may be in scripts that matplotlib's font lacks. That is no reason for a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def save_figure(figure: Figure, path: str | Path) -> None:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.replacing(path) as partial, any_script():
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=160)

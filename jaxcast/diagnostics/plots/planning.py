"""Figures for a planner: totals, and each series' forecast above its parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcast.diagnostics.outlook import Outlook, amount
from jaxcast.diagnostics.plots import axes, style
from jaxcast.diagnostics.plots.frames import draw_rows, shown_past
from jaxcast.evaluation.frames import MODEL

MAX_TOTALS = 16
_MAX_NAMED_HOLIDAYS = 8
_LABEL_SHARE = 0.05
"""How much of the horizon a holiday's name may cover."""
_HOLIDAY, _SET_ASIDE = "#3a9b6a", "#c23b3b"
_PART_COLOURS = {"Holidays": _HOLIDAY, "The rest": style.BASELINE}
_OTHER_COLOURS = (style.MODEL, style.ACCENT, "#8a5fb8", "#b8a012", "#1aa6b7", "#8c564b", "#d85fa8")
_PERIOD_LABELS = {"hour": "%d %b %H:%M", "week": "week of %d %b", "month": "%b %Y", "year": "%Y"}


def plot_outlook(
    outlooks: Sequence[Outlook],
    totals: pd.DataFrame | None = None,
    over: str | None = None,
    width: float = 8.0,
) -> Figure:
    """Each series' forecast above its parts, below what `Forecaster.totals(over=over)` gave."""
    drawings = []
    for outlook in outlooks:
        drawings.append((_draw_forecast, outlook, 2.3))
        if outlook.parts.shape[1] > 1:
            drawings.append((_draw_parts, outlook, 1.7))
    heights = [height for _, _, height in drawings]
    if totals is not None:
        heights.insert(0, 0.9 + 0.25 * min(len(totals), MAX_TOTALS) if over else 2.3)
    figure, panels = style.panels(len(heights), sum(heights), width, height_ratios=heights)
    if totals is not None:
        draw = _draw_period_totals if over else _draw_step_totals
        draw(panels.pop(0), totals, over)
    for panel, (draw_series, outlook, _) in zip(panels, drawings, strict=True):
        draw_series(panel, outlook)
    return figure


def _draw_forecast(panel: Any, outlook: Outlook) -> None:
    calendar, past = outlook.calendar, outlook.past.tail(shown_past(len(outlook.forecast)))
    kept = past.mask(past.index.isin(outlook.set_aside.index))
    panel.plot(axes.places(calendar, past.index), kept, color=style.TRUTH, lw=0.8, label="history")
    draw_rows(panel, outlook.forecast, axes.places(calendar, outlook.ticks))
    # A wild value would flatten all else, so it is drawn at the edge and named.
    panel.set_ylim(panel.get_ylim())
    for tick, value in outlook.set_aside[outlook.set_aside.index >= past.index[0]].items():
        at = axes.places(calendar, [tick])[0], np.clip(value, *panel.get_ylim())
        panel.plot(*at, "x", color=_SET_ASIDE, ms=6, clip_on=False, label="set aside")
        panel.annotate(
            amount(value), at, (5, -3), textcoords="offset points", color=_SET_ASIDE, size=8
        )
    _mark_holidays(panel, outlook, past.index[0])
    _finish(panel, outlook, style.literal(outlook.name, 60))


def _draw_parts(panel: Any, outlook: Outlook) -> None:
    level, x = outlook.parts.iloc[:, 0], axes.places(outlook.calendar, outlook.ticks)
    panel.axhline(0, color=style.BASELINE, lw=0.5)
    for number, (name, part) in enumerate(outlook.parts.iloc[:, 1:].items()):
        colour = _PART_COLOURS.get(str(name), _OTHER_COLOURS[number % len(_OTHER_COLOURS)])
        label = " " + style.literal(name, 20)  # Matplotlib would hide a name such as _promo.
        panel.plot(x, part, color=colour, lw=1.2, marker="." * (len(x) < 16), label=label)
    _name_holidays(panel, outlook)
    _mark_holidays(panel, outlook, outlook.ticks[0], label=None)
    start, end = amount(level.iloc[0]), amount(level.iloc[-1])
    change = f"of {start}" if start == end else f"going from {start} to {end}"
    _finish(panel, outlook, f"What is added to a level {change}")


def _name_holidays(panel: Any, outlook: Outlook) -> None:
    """Those that lie close together share a label."""
    ahead = outlook.holidays[outlook.holidays.index >= outlook.ticks[0]]
    if len(ahead) > _MAX_NAMED_HOLIDAYS:
        return
    is_apart = np.diff(ahead.index, prepend=0) > _LABEL_SHARE * len(outlook.ticks)
    for _, names in ahead.groupby(np.cumsum(is_apart)):
        panel.annotate(
            "\n".join(style.literal(name, 16) for name in names),
            (axes.places(outlook.calendar, names.index)[0], 0), (-3, 2),
            xycoords=("data", "axes fraction"), textcoords="offset points", rotation=90,
            ha="right", va="bottom", size=7, color=_HOLIDAY, in_layout=False,
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
        )  # fmt: skip


def _mark_holidays(panel: Any, outlook: Outlook, since: int, label: str | None = "holiday") -> None:
    ticks = outlook.holidays.index[outlook.holidays.index >= since]
    for at in axes.places(outlook.calendar, ticks):
        panel.axvline(at, color=_HOLIDAY, lw=0.8, ls=":", zorder=0, label=label)


def _finish(panel: Any, outlook: Outlook, title: str) -> None:
    axes.calendar_axis(panel, outlook.calendar)
    axes.value_axis(panel.yaxis)
    _heading(panel, title)


def _heading(panel: Any, title: str) -> None:
    """The title, and under it a legend that has each label once."""
    named = {label: line for line, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    columns = 6 if panel.figure.get_figwidth() > 6 else 3
    if named:
        panel.legend(
            named.values(), named.keys(), loc="lower left", bbox_to_anchor=(0, 1), ncols=columns,
            frameon=False, fontsize=8, handlelength=1.2, columnspacing=1, borderpad=0,
            handletextpad=0.4, labelspacing=0.2,
        )  # fmt: skip
    lines = -(-len(named) // columns)
    panel.set_title(title, loc="left", fontsize=10, pad=8 + 10 * lines)


def _draw_period_totals(panel: Any, totals: pd.DataFrame, over: str | None) -> None:
    shown = _largest_groups(totals, max(MAX_TOTALS // totals["ds"].nunique(), 1)).head(MAX_TOTALS)
    rows = np.arange(len(shown))
    colours = [(style.MODEL, 0.2 if partial else 0.5) for partial in shown["partial"]]
    panel.barh(rows, shown[MODEL], 0.65, color=colours)
    ends = shown[MODEL]
    for lower in shown.filter(like=f"{MODEL}-lo-").columns[:1]:
        ends = shown[lower.replace("-lo-", "-hi-")]
        label = f"{lower.rpartition('-')[2]}% interval"
        panel.hlines(rows, shown[lower], ends, color=style.TRUTH, lw=1.2, label=label)
    labels = []
    for row, (_, total), end in zip(rows, shown.iterrows(), ends, strict=True):
        note = amount(total[MODEL]) + " (in part)" * total["partial"]
        panel.annotate(note, (end, row), (4, 0), textcoords="offset points", va="center", size=8)
        labels.append(f"{style.literal(total['unique_id'], 20)}, {period_name(total['ds'], over)}")
    panel.set_yticks(rows, labels, fontsize=8)
    panel.set(ylim=(len(rows) - 0.5, -0.5), xmargin=0.2)
    panel.locator_params("x", nbins=4)
    axes.value_axis(panel.xaxis)
    _heading(panel, "Totals" + f": {len(shown)} of {len(totals):,}" * (len(shown) < len(totals)))


def _draw_step_totals(panel: Any, totals: pd.DataFrame, over: str | None) -> None:
    groups = _largest_groups(totals, len(_OTHER_COLOURS)).groupby("unique_id", sort=False)
    for colour, (name, rows) in zip(_OTHER_COLOURS, groups, strict=False):
        x = axes.local(rows["ds"])
        panel.plot(x, rows[MODEL], color=colour, lw=1.2, label=" " + style.literal(name, 14))
        for lower in rows.filter(like=f"{MODEL}-lo-").columns[:1]:
            upper = rows[lower.replace("-lo-", "-hi-")]
            panel.fill_between(x, rows[lower], upper, color=colour, alpha=0.15, lw=0)
    axes.time_axis(panel, totals["ds"].dtype.kind == "M")
    axes.value_axis(panel.yaxis)
    _heading(panel, "Totals")


def _largest_groups(totals: pd.DataFrame, most: int) -> pd.DataFrame:
    sizes = totals.groupby("unique_id")[MODEL].sum().abs()
    return totals[totals["unique_id"].isin(sizes.nlargest(most).index)]


def period_name(start: Any, over: str | None) -> str:
    if not isinstance(start, pd.Timestamp):
        return f"from {start:.10g}"
    if over == "quarter":
        return f"Q{start.quarter} {start.year}"
    return "from " * (over == "horizon") + start.strftime(_PERIOD_LABELS.get(str(over), "%d %b %Y"))

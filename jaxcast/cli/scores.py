"""Scores as a table for the terminal."""

import math
from typing import Any


def format_scores(metrics: dict[str, Any]) -> str:
    rows = {name: scores for name, scores in metrics.items() if isinstance(scores, dict)}
    columns = [name for name in metrics["test"] if name in metrics["seasonal_naive"]]
    lines = [f"{metrics['scale'] + ' units':<20}" + "".join(f"{name:>13}" for name in columns)]
    for name, scores in rows.items():
        label = "test, seasonal naive" if name == "seasonal_naive" else name.replace("_", " ")
        cells = [_bound(scores, column) + _cell(scores.get(column)) for column in columns]
        lines.append(f"{label:<20}" + "".join(f"{cell:>13}" for cell in cells))
    extras = {name: value for name, value in metrics["test"].items() if name not in columns}
    if extras:
        lines.append("test: " + ", ".join(f"{name} {_cell(x)}" for name, x in extras.items()))
    return "\n".join(lines)


def _bound(scores: dict[str, Any], column: str) -> str:
    """EPT stops at the horizon, so forecasts that never failed make it a lower bound."""
    return ">" if column.startswith("ept") and scores.get("never_failed") else ""


def _cell(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "diverged"
    return str(value) if isinstance(value, int) else f"{value:.4g}"

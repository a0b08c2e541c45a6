"""Scores as a table for the terminal."""

import math
from typing import Any


def format_scores(metrics: dict[str, Any]) -> str:
    rows = {name: scores for name, scores in metrics.items() if isinstance(scores, dict)}
    columns = [name for name in metrics["test"] if name in metrics["seasonal_naive"]]
    lines = [f"{metrics['scale'] + ' units':<20}" + "".join(f"{name:>13}" for name in columns)]
    for name, scores in rows.items():
        label = "test, seasonal naive" if name == "seasonal_naive" else name.replace("_", " ")
        lines.append(f"{label:<20}" + "".join(f"{_cell(scores.get(c)):>13}" for c in columns))
    extras = {name: value for name, value in metrics["test"].items() if name not in columns}
    if extras:
        lines.append("test: " + ", ".join(f"{name} {_cell(x)}" for name, x in extras.items()))
    return "\n".join(lines)


def _cell(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "diverged"
    return str(value) if isinstance(value, int) else f"{value:.4g}"

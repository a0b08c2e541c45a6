"""A sweep's results as Markdown and LaTeX tables."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxcast import storage
from jaxcast.tables.writing import write_table

SIGNIFICANCE = 0.05
_SMALLEST_P = 0.001

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


def write_tables(results: pd.DataFrame, metrics: Sequence[str], out: Path) -> None:
    table = summarize(results, metrics)
    legend = describe_table(results, metrics)
    recipes = to_markdown(_recipes(results))
    details = f"<details><summary>Recipes</summary>\n\n{recipes}\n</details>"
    write_table(results, out / "results.csv")
    storage.write_text(out / "table.md", f"{to_markdown(table)}\n{legend}\n\n{details}\n")
    storage.write_text(out / "table.tex", _to_latex(table))


def describe_table(results: pd.DataFrame, metrics: Sequence[str]) -> str:
    legend = f"Test {' / '.join(metrics)}: the mean over seeds ± their standard deviation."
    if "versus" not in results:
        return legend
    return (
        f"{legend} In brackets, the MSE beside that of the row under versus, by a paired test "
        f"over windows and seeds at {SIGNIFICANCE:.0%}."
    )


def summarize(results: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each label and data set; a column for each horizon, and for their mean."""
    lines = []
    for (row, data), runs in results[results["selected"]].groupby(["row", "data"], sort=False):
        line: dict[Any, Any] = {
            "row": row,
            "data": data,
            "seeds": ", ".join(runs["seed"].astype(str).unique()),
        }
        for horizon, part in runs.groupby("horizon"):
            line[horizon] = _entry(part, metrics) + _verdict(part.iloc[0])
        if "versus" in runs:
            line["versus"] = ", ".join(runs["versus"].dropna().unique())
        if runs["horizon"].nunique() > 1:
            line["mean"] = _entry(runs, metrics)
        lines.append(line | {"published": runs["published"].iloc[0]})
    horizons = sorted(results["horizon"].unique())
    columns = ["row", "data", "seeds", *horizons, "mean", "versus", "published"]
    table = pd.DataFrame(lines, columns=columns)
    table = (
        table.astype(object)
        .fillna("")
        .rename(columns={horizon: f"H {horizon}" for horizon in horizons})
    )
    return table.loc[:, (table != "").any()]


def _entry(runs: pd.DataFrame, metrics: Sequence[str]) -> str:
    if unfinished := sorted(set(runs["status"]) - {"finished"}):
        return ", ".join(unfinished)
    columns = [name if name in runs else f"test_{name}" for name in metrics]
    by_seed = runs.reindex(columns=columns).astype(float).groupby(runs["seed"].astype(str)).mean()
    return " / ".join(_bound(runs, name) + _mean_and_deviation(by_seed[name]) for name in columns)


def _verdict(run: pd.Series) -> str:
    if pd.isna(run.get("versus")):
        return ""
    p_value = run["p_value"]
    if pd.isna(p_value):
        return " (too few windows to test)"
    direction = "better" if run["difference"] < 0 else "worse"
    size = f"under {_SMALLEST_P}" if p_value < _SMALLEST_P else f"{p_value:.2g}"
    return f" ({direction if p_value < SIGNIFICANCE else 'within noise'}, p {size})"


def _bound(runs: pd.DataFrame, column: str) -> str:
    """EPT stops at the horizon, so forecasts that never failed make it a lower bound."""
    split, is_ept, _ = column.partition("_ept")
    never_failed = runs.reindex(columns=[f"{split}_never_failed"]).to_numpy(float)
    return ">" if is_ept and (never_failed > 0).any() else ""


def _mean_and_deviation(scores: pd.Series) -> str:
    mean = scores.mean()
    if pd.isna(mean):
        return "-"
    digits = ".2g" if mean < 0.01 else ".3f" if mean < 1 else ".2f" if mean < 100 else ".0f"
    return f"{mean:{digits}}" + (f" ±{scores.std():{digits}}" if len(scores) > 1 else "")


def _recipes(results: pd.DataFrame) -> pd.DataFrame:
    ran = results[results["selected"] & (results["status"] != "not run")]
    horizons = ran.groupby(["row", "data", "recipe"], sort=False)["horizon"]
    listed = horizons.agg(lambda values: ", ".join(map(str, sorted(set(values))))).reset_index()
    return listed[["row", "data", "horizon", "recipe"]]


def to_markdown(table: pd.DataFrame) -> str:
    def line(cells: Sequence[object]) -> str:
        escaped = (re.sub(r"([\\|<*\[`])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "".join(map(line, rows))


def _to_latex(table: pd.DataFrame) -> str:
    def line(cells: Sequence[object]) -> str:
        return " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

    body = "".join(map(line, table.itertuples(index=False)))
    return (
        f"\\begin{{tabular}}{{{'l' * table.shape[1]}}}\n\\hline\n{line(list(table.columns))}"
        f"\\hline\n{body}\\hline\n\\end{{tabular}}\n"
    )

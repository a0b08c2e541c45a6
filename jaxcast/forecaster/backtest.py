"""A backtest's forecasts, their scores, and their folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from jaxcast import storage
from jaxcast.evaluation.backtest import score_rows
from jaxcast.tables.writing import unescape_formula, write_table

FORMAT_VERSION = 1
MARKER = "backtest.json"


@dataclass(frozen=True)
class Backtest:
    forecasts: pd.DataFrame
    """unique_id, the id columns if there are several, ds, cutoff, y, and each model's columns."""
    naive_errors: pd.Series
    """By series, MASE's denominator: the in-sample error of repeating the day or cycle."""
    horizon: int

    def save(self, path: str | Path) -> None:
        """Write forecasts.csv, windows.csv and scores.csv into a folder of jaxcast's own."""
        folder = Path(path)
        with storage.claim_folder(folder, MARKER, "backtest"):
            errors = {str(name): error for name, error in self.naive_errors.items()}
            record = {"naive_errors": errors, "horizon": self.horizon}
            storage.write_marker(folder / MARKER, FORMAT_VERSION, record)
            write_table(self.forecasts, folder / "forecasts.csv")
            write_table(self.scores(["unique_id", "cutoff"]), folder / "windows.csv")
            write_table(self.scores().reset_index(), folder / "scores.csv")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Names come back as text, and times as the local wall clock showed them."""
        record = storage.read_marker(Path(path, MARKER), FORMAT_VERSION, "backtest")
        headings = list(pd.read_csv(file := Path(path, "forecasts.csv"), nrows=0))
        as_names: dict[Any, Any] = dict.fromkeys(headings[: headings.index("ds")], unescape_formula)
        rows = pd.read_csv(file, converters=as_names).rename(columns=unescape_formula)
        for name in rows[["ds", "cutoff"]].select_dtypes(exclude="number"):
            local = rows[name].str.replace(r"[+-]\d\d:\d\d$", "", regex=True)
            rows[name] = pd.to_datetime(local, format="ISO8601")
        return cls(rows, pd.Series(record["naive_errors"]), record["horizon"])

    def scores(self, by: str | list[str] | None = None) -> pd.DataFrame:
        """MAE, RMSE, MASE, SQL and coverage: by series and then averaged, or by these columns."""
        return score_rows(self.forecasts, self.naive_errors, by)

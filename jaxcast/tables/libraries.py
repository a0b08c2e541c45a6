"""Other libraries' frames, and NumPy's arrays, as pandas frames; and results back again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError
from jaxcast.tables.reading import read_table

Table = Any
"""A pandas, polars or Arrow frame, a pandas or polars series, a NumPy array, or a file's path."""


def as_pandas(table: Table) -> pd.DataFrame:
    """Lazy frames are collected. An array is (time,) or (time, series)."""
    if isinstance(table, str | Path):
        return read_table(table)
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        return table.to_frame("y" if table.name is None else table.name)
    if isinstance(table, np.ndarray):
        return _array_as_pandas(table)
    import narwhals.stable.v2 as nw  # Users of pandas need not wait for it.

    frame = _wrapped(table)
    if frame is None:
        raise JaxcastError(
            "expected a pandas, polars or Arrow frame, a NumPy array or a file's path, not "
            f"{type(table).__name__}"
        )
    frame = frame.lazy().collect()
    # pandas would hold each of these as a Python object.
    plain = {nw.Date: nw.Datetime("us"), nw.Decimal: nw.Float64}
    kinds = {name: type(dtype) for name, dtype in frame.schema.items()}
    casts = [frame[name].cast(plain[kind]) for name, kind in kinds.items() if kind in plain]
    return frame.with_columns(*casts).to_pandas()


@dataclass(frozen=True)
class Library:
    """The kind of frame that a user gave, and gets back."""

    name: str = "pandas"
    time_unit: str | None = None
    """Of the user's times, which results must share to be joined to them; "day" for dates."""

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """None for what is no frame, such as a path."""
        if isinstance(table, pd.DataFrame | pd.Series):
            return cls()
        if isinstance(table, str | Path | np.ndarray | None) or (frame := _wrapped(table)) is None:
            return None
        import narwhals.stable.v2 as nw

        times = [d for d in frame.collect_schema().values() if d in (nw.Date, nw.Datetime)]
        unit = getattr(times[0], "time_unit", "day") if times else None
        return cls("polars" if frame.implementation.is_polars() else "pyarrow", unit)

    def convert(self, result: pd.DataFrame) -> Any:
        """One of jaxcast's results as this library's frame."""
        if self.name == "pandas":
            return result
        import narwhals.stable.v2 as nw
        import pyarrow as pa

        backend: Any = self.name
        frame = nw.from_arrow(pa.Table.from_pandas(result, preserve_index=False), backend=backend)
        for name, dtype in frame.schema.items():
            if name in ("ds", "cutoff") and isinstance(dtype, nw.Datetime):
                frame = frame.with_columns(frame[name].cast(self._time_type(result[name], dtype)))
        return frame.to_native()

    def _time_type(self, times: pd.Series, dtype: Any) -> Any:
        import narwhals.stable.v2 as nw

        unit: Any = self.time_unit
        if unit == "day":  # Dates may have had the hour in a column beside them.
            is_date = dtype.time_zone is None and (times == times.dt.normalize()).all()
            return nw.Date if is_date else dtype
        return nw.Datetime(unit, dtype.time_zone) if unit else dtype


def _wrapped(table: Table) -> Any:
    import narwhals.stable.v2 as nw

    wrapped = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.Series):
        return wrapped.alias(wrapped.name or "y").to_frame()
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.LazyFrame) else None


def _array_as_pandas(array: np.ndarray) -> pd.DataFrame:
    """Long, so that no column is taken for a time or an id, as it might be in a wide table."""
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise JaxcastError(
            "an array must hold numbers, as (time,) or (time, series); this one has "
            f"{array.dtype} in the shape {array.shape}"
        )
    values = np.ma.filled(array.astype(float), np.nan)
    if array.ndim == 1:
        return pd.DataFrame({"y": values})
    steps, series = array.shape
    return pd.DataFrame({"unique_id": np.arange(series).repeat(steps), "y": np.ravel(values, "F")})

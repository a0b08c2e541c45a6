"""What a sweep is: grids of experiments, and how their results are to be read."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from jaxcast import settings
from jaxcast.errors import JaxcastError, unknown_name
from jaxcast.experiment.config import Experiment


@dataclass(frozen=True)
class Grid:
    """One run for each combination of the values in `axes`, applied to `base`.

    Horizons become columns of the table and seeds its mean and deviation. Each combination of the
    other axes is a row, except for the axes that are selected among.
    """

    label: str
    base: Experiment
    axes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """By dotted setting name. "model" and "data" also take names, such as "dlinear" or "etth2"."""
    select: Sequence[str] = ()
    """Axes to choose among, at each horizon, by the validation MSE averaged over seeds."""
    average_seeds: bool = False
    """Score the mean of the seeds' forecasts, in place of each seed's."""
    published: str = ""
    """Shown beside the results."""
    versus: str = ""
    """The row that this grid's test MSE is tested against, on the same data and horizon."""


@dataclass(frozen=True)
class Cell:
    """One run of a grid."""

    grid: Grid
    choices: Mapping[str, Any]
    experiment: Experiment

    @property
    def row(self) -> str:
        """The grid's label and what sets this row apart from its others."""
        shown_elsewhere = ("horizon", "seed", "data", "data.name", "data.system", *self.grid.select)
        parts = self.describe([name for name in self.choices if name not in shown_elsewhere])
        return ", ".join(filter(None, [self.grid.label, parts]))

    def describe(self, axes: Sequence[str]) -> str:
        return ", ".join(f"{name} {settings.describe(self.choices[name])}" for name in axes)


@dataclass(frozen=True)
class Sweep:
    grids: Sequence[Grid]
    metrics: Sequence[str] = ("mse", "mae")
    """The test scores in the tables. The CSV has them all."""

    def versus(self, row: str) -> Self:
        """The same sweep with every row tested against this one."""
        return replace(self, grids=[replace(grid, versus=row) for grid in self.grids])

    def cells(self, overrides: Mapping[str, Any] | None = None) -> list[Cell]:
        """Every run. An override applies to all of them, and pins the axis of that name."""
        overrides, cells = overrides or {}, []
        for grid in self.grids:
            for name in set(grid.select) - set(grid.axes):
                raise unknown_name("axis to select", name, grid.axes)
            for name, values in grid.axes.items():
                if isinstance(values, str) or not isinstance(values, Sequence) or not values:
                    raise JaxcastError(f"the axis {name!r} needs a list of one or more values")
            axes = {n: [overrides[n]] if n in overrides else v for n, v in grid.axes.items()}
            for values in itertools.product(*axes.values()):
                choices = dict(zip(axes, values, strict=True))
                cells.append(Cell(grid, choices, grid.base.override({**choices, **overrides})))
        _require_distinct_places(cells)
        return cells


def _require_distinct_places(cells: Sequence[Cell]) -> None:
    """Different runs under one name would be averaged as if they were seeds."""
    keys: dict[tuple, str] = {}
    for cell in cells:
        run, choice = cell.experiment, cell.describe(cell.grid.select)
        place = (cell.row, run.data_name, run.horizon, run.seed, choice)
        if keys.setdefault(place, run.key()) != run.key():
            raise JaxcastError(
                f"different runs of {cell.row!r} on {run.data_name} would share one place in the "
                "table; give their grids different labels, or their Arrays different names"
            )

"""A predictor with its history: all that a fitted forecaster knows."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from jaxcast.chaos.predictability import Predictability
from jaxcast.data.panel import Panel
from jaxcast.errors import counted, listing
from jaxcast.forecaster.history import History
from jaxcast.predictors.along_paths import leading_attractor
from jaxcast.predictors.attractor import FittedAttractor
from jaxcast.predictors.base import layers
from jaxcast.predictors.blend import FittedBlend, Member
from jaxcast.predictors.counts import FittedUnlessSparse, SparseCounts, is_sparse
from jaxcast.predictors.network import FittedNetwork
from jaxcast.predictors.screened import FittedScreened, before_launch, screen
from jaxcast.protocol import Trainable
from jaxcast.tables.layout import Layout

_SHOWN_WEIGHT = 0.005
_FEW_HORIZONS = 2.5
"""In a shorter history, few or no whole forecasts can be replayed."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Fitted:
    predictor: Trainable
    history: History

    @property
    def period(self) -> int:
        """The shortest cycle that the data showed."""
        return next(p.period for p in layers(self.predictor) if isinstance(p, FittedScreened))

    @property
    def members(self) -> list[tuple[Member, float]]:
        """Those of the blend, each with its mean weight over the series, the heaviest first."""
        blend = layers(self.predictor)[-1]
        return blend.shares() if isinstance(blend, FittedBlend) else []

    @property
    def networks(self) -> list[FittedNetwork]:
        predictors = [member.predictor for member, _ in self.members]
        predictors = [p.network if isinstance(p, FittedAttractor) else p for p in predictors]
        return [predictor for predictor in predictors if isinstance(predictor, FittedNetwork)]

    @property
    def predictability(self) -> Predictability | None:
        attractor = leading_attractor(self.predictor)
        return attractor and attractor.predictability

    @property
    def lookback(self) -> int:
        """The rows that a forecast needs, if they do not continue the history."""
        if attractor := leading_attractor(self.predictor):
            return attractor.flow.plan.lookback
        lookbacks = [
            network.task.lookback for network in self.networks if any(network.variables.values())
        ]
        return max(lookbacks, default=2 * self.period)

    def blend_history(self) -> Panel:
        """The history as the members see it: screened, on the clock, and less its effects."""
        panel = self.history.panel
        for layer in layers(self.predictor)[:-1]:
            panel = layer.view(panel)
        return panel

    def ordinary_history(self, panel: Panel) -> Panel:
        """As `blend_history`, of any rows, and with the sparse series too."""
        for layer in layers(self.predictor)[:-1]:
            panel = panel if isinstance(layer, FittedUnlessSparse) else layer.view(panel)
        return panel

    def set_aside(self, panel: Panel) -> np.ndarray:
        """Which rows are wild values, and count as gaps."""
        screened = next(p for p in layers(self.predictor) if isinstance(p, FittedScreened))
        kept = screen(panel, screened.period, screened.holidays).values
        return np.isnan(kept) & ~np.isnan(panel.values) & ~before_launch(panel)

    def rows_for(self, table: pd.DataFrame, layout: Layout) -> History:
        """The series that a forecast from `table` starts from."""
        new = self.history.read_new(table, layout, has_cycle=self.period > 1, is_update=False)
        return self.history.for_forecasts_from(new, self.lookback)

    def updated(self, table: pd.DataFrame, layout: Layout, train: bool) -> Self:
        new = self.history.read_new(table, layout, has_cycle=self.period > 1, is_update=True)
        history = self.history.joined(new)
        advance = self.predictor.trained if train else self.predictor.updated
        return type(self)(advance(history.panel), history)

    def shares(self) -> dict[str, float]:
        """What the forecasts are made of, on average over the series."""
        sparse = 0.0 if self.members else 1.0
        for layer in layers(self.predictor):
            if isinstance(layer, FittedUnlessSparse):
                sparse = float(is_sparse(self.history.panel, layer.periods).mean())
        shares = Counter({str(SparseCounts()): sparse})
        for member, share in self.members:
            shares[str(member)] += (1 - sparse) * share  # pyright: ignore
        return {name: share for name, share in shares.most_common() if share > _SHOWN_WEIGHT}

    def describe_members(self) -> list[str]:
        return [f"{share:4.0%} {name}" for name, share in self.shares().items()]

    def log_choices(self) -> None:
        panel = self.history.panel
        cycle = f"period {self.period}" if self.period > 1 else "no cycle"
        if predictability := self.predictability:
            cycle = "chaotic" if predictability.is_chaotic else "deterministic"
        logger.info("%d series, step %s, %s", len(panel), panel.calendar.describe_step(), cycle)
        for line in self.describe_members():
            logger.info("%s", line)
        if predictability:
            logger.info("forecasts are %s", predictability)
        rows = panel.reduce(np.add, ~np.isnan(panel.values))
        if (is_short := rows < _FEW_HORIZONS * self.history.horizon).any():
            named = zip(panel.names[is_short].tolist(), rows[is_short], strict=True)
            logger.warning(
                "few rows for a horizon of %d, so the intervals are partly assumed: %s",
                self.history.horizon,
                listing([f"{name!r} has {counted(count, 'row')}" for name, count in named]),
            )

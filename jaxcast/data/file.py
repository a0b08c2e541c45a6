"""A user's own file as an experiment's data."""

import re
from dataclasses import dataclass
from pathlib import Path

from jaxcast.data.dataset import (
    Dataset,
    Scale,
    borders_by_share,
    share_a_grid,
    split_in_time,
    stack,
)
from jaxcast.data.seasonality import find_periods
from jaxcast.errors import JaxcastError
from jaxcast.settings import Count, Positive, Share, added
from jaxcast.tables.layout import Layout

_READING_FLAG = (
    "--(time|id|target|known|date-format|decimal|missing|duplicates|absent|per|encoding)"
)


@dataclass(frozen=True)
class File(Layout):
    """Read as `jaxcast forecast` reads it, and split at two times that all series share."""

    path: str
    encoding: str | None = None
    period: Count | None = None
    """By default, the longest cycle that the training rows show."""
    train_share: Share = 0.7
    test_share: Share = 0.2
    scale: Scale = "standardized"
    lyapunov: Positive | None = added(None)
    """The largest Lyapunov exponent: per unit of a time column of numbers, and else per step."""

    def __post_init__(self) -> None:
        # So that the run can be opened from any directory.
        object.__setattr__(self, "path", str(Path(self.path).absolute()))
        if self.train_share + self.test_share >= 1:
            raise JaxcastError("data.train_share and data.test_share leave no rows for validation")

    def load(self) -> Dataset:
        # These import pandas, which runs on benchmarks do without.
        from jaxcast.tables.panel import read_panel
        from jaxcast.tables.reading import read_table

        try:
            panel = read_panel(read_table(self.path, self.encoding), self).panel
        except JaxcastError as error:
            # The reader's advice names the flags of `jaxcast forecast`, which are settings here.
            advice = re.sub(_READING_FLAG, r"--data.\1", str(error))
            raise JaxcastError(advice.replace("--no-id", "File(id=())")) from None
        tracks = panel.on_clock().tracks()
        start, stop = min(track.start for track in tracks), max(track.stop for track in tracks)
        shares = borders_by_share(stop - start, self.train_share, self.test_share)
        borders = [start + border for border in shares]
        training = [track.until(borders[0]) for track in tracks]
        return Dataset(
            names=tuple(map(str, panel.names)),
            period=self.period or find_periods(training, panel.calendar.natural_periods)[-1],
            splits=split_in_time([stack(tracks)] if share_a_grid(tracks) else tracks, borders),
            scale=self.scale,
            lyapunov_per_step=self.lyapunov and self.lyapunov * panel.calendar.time_per_step,
            clock_face=panel.calendar.clock_face(),
            is_generated=False,
        )

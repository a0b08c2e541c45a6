"""Arrays in memory as an experiment's data."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jaxcast.data.dataset import Dataset, Scale, Track, borders_by_share, split_in_time
from jaxcast.errors import JaxcastError
from jaxcast.settings import Count, Share


@dataclass(frozen=True)
class Arrays:
    """Values on a regular grid, split in time. A run keeps a copy, and so opens without them."""

    values: Any
    """Of shape (time, channel) or (time,), with NaN in the gaps. In stored settings, a digest."""
    period: Count = 1
    train_share: Share = 0.7
    test_share: Share = 0.2
    scale: Scale = "standardized"
    name: str = "arrays"
    """Stands for the data in a sweep's table."""

    def load(self) -> Dataset:
        channels = self._channels()
        if self.train_share + self.test_share >= 1:
            raise JaxcastError("data.train_share and data.test_share leave no rows for validation")
        borders = borders_by_share(channels.shape[1], self.train_share, self.test_share)
        names = tuple(f"channel {number}" for number in range(len(channels)))
        return Dataset(names, self.period, split_in_time([Track(channels)], borders), self.scale)

    def as_stored(self) -> Self:
        if isinstance(self.values, str):
            return self
        channels = self._channels()
        digest = hashlib.sha256(channels.tobytes()).hexdigest()[:10]
        return replace(self, values=f"{channels.shape[1]} x {len(channels)} values {digest}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Arrays) and vars(self.as_stored()) == vars(other.as_stored())

    def __hash__(self) -> int:
        return hash(self.as_stored().values)

    def _channels(self) -> np.ndarray:
        if isinstance(self.values, str):
            raise JaxcastError("Arrays needs the values again: stored settings hold their digest")
        try:
            values = np.ma.asarray(self.values, float).filled(np.nan)
        except (TypeError, ValueError):
            raise JaxcastError("Arrays needs an array of numbers") from None
        if values.ndim not in (1, 2) or not values.size:
            raise JaxcastError(f"Arrays needs the shape (time, channel), not {values.shape}")
        if np.isinf(values).any():
            raise JaxcastError("Arrays needs finite values, with NaN in the gaps")
        return values.reshape(len(values), -1).T

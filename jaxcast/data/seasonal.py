"""Generated hourly data for demonstrations and tests."""

from dataclasses import dataclass

import numpy as np

from jaxcast.data.dataset import Dataset, Track, borders_by_share, split_in_time
from jaxcast.settings import Count, Natural, NonNegative


@dataclass(frozen=True)
class Seasonal:
    """A cycle on a wandering level, plus noise that is loudest at the cycle's peak."""

    steps: Count = 6000
    channels: Count = 3
    period: Count = 24
    noise: NonNegative = 0.3
    seed: Natural = 0

    def load(self) -> Dataset:
        random = np.random.default_rng(self.seed)
        shape = (self.channels, self.steps)
        offset = random.uniform(0, 2 * np.pi, (self.channels, 1))
        angle = 2 * np.pi * np.arange(self.steps) / self.period + offset
        cycle = np.sin(angle) + 0.4 * np.sin(2 * angle + 1)
        memory = 0.995 ** np.arange(min(self.steps, 2000))
        level = [np.convolve(row, memory)[: self.steps] for row in random.normal(0, 0.02, shape)]
        noise = self.noise * (0.2 + (1 + np.sin(angle)) ** 2 / 4) * random.normal(size=shape)
        track = Track(cycle + np.array(level) + noise)
        return Dataset(
            names=tuple(f"series {number + 1}" for number in range(self.channels)),
            period=self.period,
            splits=split_in_time([track], borders_by_share(self.steps, 0.7, 0.2)),
            clock_face=(np.datetime64("2024-01-01T00:00"), np.timedelta64(1, "h")),
        )

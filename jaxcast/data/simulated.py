"""A chaotic system as an experiment's data."""

import functools
from dataclasses import dataclass, field

import numpy as np

from jaxcast.data.dataset import Dataset, Track, borders_by_share, split_in_time
from jaxcast.dynamics import Shock, simulate
from jaxcast.dynamics.systems import find_system
from jaxcast.settings import Count, Natural, NonNegative

FRESH_TRAJECTORIES, FRESH_BURN_IN, FRESH_STEPS = 16, 5_000, 2_500


@dataclass(frozen=True)
class Simulation:
    """One trajectory split 70 / 20 / 10 in time, scored in its own units.

    A tenth of one trajectory is a noisy test, so "test" is 16 fresh trajectories from nearby
    starts, and the paper's test is reported beside it as "last_tenth".
    """

    system: str = "lorenz63"
    size: Count | None = None
    """Of lorenz96."""
    steps: Count | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    noise: NonNegative = 0.0
    """As a share of each channel's deviation. Forecasts are scored against the noisy values."""
    observe: tuple[str, ...] = ()
    shocks: tuple[Shock, ...] = ()
    """In the trajectory that is split."""
    test_shocks: tuple[Shock, ...] = ()
    """In each fresh trajectory."""
    seed: Natural = 0
    """Of the noise and the fresh starts. It is independent of the training seed."""

    def load(self) -> Dataset:
        system = find_system(self.system, self.size)
        record = functools.partial(
            simulate, system, parameters=self.parameters, noise=self.noise, observe=self.observe
        )
        main = record(self.steps, shocks=self.shocks, seed=2 * self.seed)
        nudges = np.random.default_rng(self.seed).normal(
            size=(FRESH_TRAJECTORIES, len(system.start))
        )
        fresh = record(
            FRESH_STEPS,
            start=np.array(system.start) + 0.01 * nudges,
            burn_in=FRESH_BURN_IN,
            shocks=self.test_shocks,
            seed=2 * self.seed + 1,
        )
        borders = borders_by_share(len(main.values), 0.7, 0.1)
        splits = split_in_time([Track(main.values.T)], borders, isolated=True)
        splits |= {"test": [Track(run.T) for run in fresh.values], "last_tenth": splits["test"]}
        is_standard = not (self.parameters or self.test_shocks)
        exponent = system.lyapunov_exponent if is_standard else None
        return Dataset(
            main.names,
            period=1,
            splits=splits,
            scale="original",
            lyapunov_per_step=exponent and exponent * system.step_size,
        )

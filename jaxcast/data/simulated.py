"""A chaotic system as an experiment's data."""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from jaxcast.data.dataset import Dataset, Track, borders_by_share, split_in_time
from jaxcast.dynamics import Shock, System, simulate
from jaxcast.dynamics.catalogue import SETTLING_LYAPUNOV_TIMES, find_system
from jaxcast.dynamics.lyapunov import largest_exponent
from jaxcast.settings import Count, Natural, NonNegative, Positive, added

FRESH_TRAJECTORIES, FRESH_STEPS = 16, 2_500
_NUDGE, _LEAST_FRESH_BURN_IN = 0.01, 5_000


@dataclass(frozen=True)
class Simulation:
    """One trajectory split 70 / 20 / 10 in time, scored in its own units.

    A tenth of one trajectory is a noisy test, so "test" is 16 fresh trajectories from nearby
    starts, and the paper's test is reported beside it as "last_tenth".
    """

    system: str | System = "lorenz63"
    """A name, or your own equations. A run keeps their data, and never their code."""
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
    step_size: Positive | None = added(None)
    """Of the integration. By default, the system's own."""
    fresh_burn_in: Natural | None = added(None)
    """The integration steps that a fresh trajectory drops. By default it is 20 Lyapunov times,
    in which it leaves the training trajectory for good, and at least 5,000."""

    def load(self) -> Dataset:
        system = find_system(self.system, self.size)
        system = replace(system, step_size=self.step_size or system.step_size)
        record = functools.partial(
            simulate, system, parameters=self.parameters, noise=self.noise, observe=self.observe
        )
        main = record(self.steps, shocks=self.shocks, seed=2 * self.seed)
        exponent = largest_exponent(system, self.parameters)
        settling = SETTLING_LYAPUNOV_TIMES / (exponent * system.step_size) if exponent else 0
        burn_in = max(math.ceil(settling), _LEAST_FRESH_BURN_IN)
        nudges = np.random.default_rng(self.seed).normal(
            size=(FRESH_TRAJECTORIES, len(system.start))
        )
        fresh = record(
            FRESH_STEPS,
            start=np.array(system.start) + _NUDGE * nudges,
            burn_in=burn_in if self.fresh_burn_in is None else self.fresh_burn_in,
            shocks=self.test_shocks,
            seed=2 * self.seed + 1,
        )
        borders = borders_by_share(len(main.values), 0.7, 0.1)
        splits = split_in_time([Track(main.values.T)], borders, isolated=True)
        splits |= {"test": [Track(run.T) for run in fresh.values], "last_tenth": splits["test"]}
        per_step = exponent and exponent * system.step_size * system.every
        return Dataset(
            main.names,
            period=1,
            splits=splits,
            scale="original",
            lyapunov_per_step=None if self.test_shocks else per_step,
        )

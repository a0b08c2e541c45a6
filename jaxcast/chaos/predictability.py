"""How long forecasts of a chaotic record stay valid, judged on rows that the model has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxcast.chaos.flow import VALID_ERROR, LearnedFlow
from jaxcast.data.dataset import Track
from jaxcast.evaluation.intervals import path_quantiles

_JUDGED_ROLLOUTS = 96
_WIDENINGS, _WIDENED_ROLLOUTS = (0.7, 1.5, 4.0), 24
_COVERAGE, _SAFE_SHARE = 0.8, 0.9
_EXPONENT_BIAS = 0.05
"""As a share: how far the exponent of a learned flow usually lies from its system's."""


@dataclass(frozen=True)
class Predictability:
    """`str` gives it in words."""

    rows: int
    """Those that it was judged on. Fewer than about ten valid times give only a rough figure."""
    valid_steps: float
    """The mean number of steps before the error first exceeds `VALID_ERROR`."""
    safe_steps: float
    """Nine forecasts in ten lasted this long."""
    never_failed: float
    """The share that outlasted the rows to judge them on. If any did, both are lower bounds."""
    exponent: float
    """The largest Lyapunov exponent, per step."""
    exponent_error: float
    """The standard error of an estimate; 0 if the exponent was given."""

    @classmethod
    def measure(cls, flow: LearnedFlow, tracks: Sequence[Track], exponent: float | None) -> Self:
        """On the rows after each track's context."""
        steps = min(_JUDGED_ROLLOUTS * flow.plan.rollout, unseen_rows(tracks) // 2)
        cases = flow.replay(tracks, steps)
        valid = np.array([valid_steps(outlook.point - truth) for outlook, truth in cases])
        available = [np.flatnonzero(np.isfinite(truth).any(axis=0))[-1] + 1 for _, truth in cases]
        lasting = survival(valid, np.array(available), steps)
        error = 0.0
        if exponent is None:
            exponent, error = flow.exponent(tracks)
            error = float(np.hypot(error, _EXPONENT_BIAS * exponent))
        return cls(
            rows=unseen_rows(tracks),
            valid_steps=float(lasting.sum()),
            safe_steps=float(np.sum(lasting >= _SAFE_SHARE)),
            never_failed=float(lasting[-1]),
            exponent=exponent,
            exponent_error=error,
        )

    @property
    def is_chaotic(self) -> bool:
        """Whether the exponent is clearly above zero."""
        return self.exponent > 2 * self.exponent_error

    @property
    def lyapunov_times(self) -> float:
        return self.valid_steps * self.exponent if self.is_chaotic else float("nan")

    def __str__(self) -> str:
        bound = "at least" if self.never_failed else "about"
        words = f"valid for {bound} {self.valid_steps:.0f} steps"
        if self.is_chaotic:
            words += f", or {self.lyapunov_times:.1f} Lyapunov times"
        words += f"; on {self.rows:,} unseen rows, nine in ten held for {self.safe_steps:.0f} steps"
        if self.never_failed:
            words += f", and {self.never_failed:.0%} never failed"
        if self.is_chaotic and self.exponent_error:
            steps, share = 1 / self.exponent, self.exponent_error / self.exponent
            words += f"; a Lyapunov time is about {steps:.3g} steps, give or take {share:.0%}"
        return words


def valid_steps(errors: np.ndarray) -> int:
    """For errors in deviations, shaped (channel, step). A gap ends nothing."""
    squares = np.nansum(errors**2, axis=0) / np.isfinite(errors).sum(axis=0).clip(1)
    return int(np.cumprod(squares <= VALID_ERROR**2).sum())


def survival(valid: np.ndarray, available: np.ndarray, steps: int) -> np.ndarray:
    """The share of forecasts that are still valid at each step (Kaplan and Meier).

    A forecast that runs out of rows, after `available` steps, counts only until then.
    """
    step = np.arange(steps)[:, None]
    is_at_risk = (valid >= step) & (available > step)
    failures = (is_at_risk & (valid == step)).sum(axis=1)
    return np.cumprod(1 - failures / is_at_risk.sum(axis=1).clip(1))


def unseen_rows(tracks: Sequence[Track]) -> int:
    """The most steps with a reading that follow a track's context."""
    return max(int(np.isfinite(t.values[:, t.context :]).any(axis=0).sum()) for t in tracks)


def calibrated(flow: LearnedFlow, tracks: Sequence[Track]) -> LearnedFlow:
    """With paths as wide as the rows after each track's context call for."""
    steps = min(_WIDENED_ROLLOUTS * flow.plan.rollout, unseen_rows(tracks) // 2)

    def coverage(widening: float) -> float:
        inside = []
        for outlook, truth in replace(flow, widening=widening).replay(tracks, steps):
            low, high = path_quantiles(outlook.paths, [(1 - _COVERAGE) / 2, (1 + _COVERAGE) / 2])
            inside.append(((low <= truth) & (truth <= high))[np.isfinite(truth)])
        return np.concatenate(inside).mean()

    covered = np.maximum.accumulate([coverage(widening) for widening in _WIDENINGS])
    widening = float(np.exp(np.interp(_COVERAGE, covered, np.log(_WIDENINGS))))
    # A filter on the true equations has no width to spare, whatever a few calm rows say.
    return replace(flow, widening=max(widening, 1.0) if flow.has_equations else widening)

"""A score that rises when the data stops behaving as Fern's ellipsoids expect."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from jaxcast import runtime
from jaxcast.data.dataset import Track
from jaxcast.data.windows import make_windows
from jaxcast.diagnostics.geometry import require_ellipsoids
from jaxcast.diagnostics.probe import Probe
from jaxcast.errors import JaxcastError

SMOOTHING_STEPS = 100
_MAX_ROWS = 8000


@dataclass(frozen=True)
class RegimeScore:
    step: Int[np.ndarray, " time"]
    """The last step of the series that each score has seen."""
    score: Float[np.ndarray, " time"]

    def first_alarm(self, threshold: float, since: int = 0) -> int | None:
        alarms = self.step[(self.score > threshold) & (self.step >= since)]
        return int(alarms[0]) if len(alarms) else None


def regime_score(probe: Probe, series: Track | Float[np.ndarray, "step channel"]) -> RegimeScore:
    """How far the truth falls outside the first patch's ellipsoid, along an unscaled series.

    The distance is in the ellipsoid's own axes. The score is its logarithm, averaged over channels
    and over the last SMOOTHING_STEPS steps, and uses nothing later than its own step.
    """
    require_ellipsoids(probe)
    track = series if isinstance(series, Track) else Track(np.asarray(series, float).T)
    task = probe.windows.task
    origins = np.arange(max(task.lookback, track.context), track.steps - task.horizon + 1)
    if not len(origins):
        raise JaxcastError(f"a regime score needs {task.lookback + task.horizon} steps or more")
    stride = -(-len(origins) * len(track.values) // _MAX_ROWS)
    origins = origins[::stride]
    windows = make_windows([probe.scaler.apply(track)], task, task.horizon, [origins])
    forecast: Any = replace(probe, windows=windows).inspect()[0]
    error = np.nan_to_num(windows.truth(task.horizon) - forecast.point)
    surprise = np.asarray(_first_patch_distance(forecast.spread, error)).mean(axis=1)

    span = min(-(-SMOOTHING_STEPS // stride), len(surprise))
    seen_until = origins + forecast.spread.eigenvalues.shape[-1] - 1
    return RegimeScore(seen_until[span - 1 :], np.convolve(surprise, np.ones(span) / span, "valid"))


def regime_threshold(probe: Probe, validation: list[Track]) -> float:
    """The highest score on ordinary series that the model never trained on."""
    task = probe.windows.task
    long_enough = [t for t in validation if t.steps >= max(task.lookback, t.context) + task.horizon]
    return max(float(regime_score(probe, track).score.max()) for track in long_enough[:8])


@runtime.jit()
@jax.vmap
@jax.vmap
def _first_patch_distance(ellipsoids: Any, error: jax.Array) -> jax.Array:
    return jnp.log(jnp.sqrt(jnp.square(ellipsoids.whiten(error)[0]).mean()) + 1e-6)

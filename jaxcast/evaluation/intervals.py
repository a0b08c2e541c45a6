"""Quantiles of sample paths, and how well they and their intervals score."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxcast import metrics, runtime
from jaxcast.data.windows import Windows
from jaxcast.evaluation.predict import predict
from jaxcast.evaluation.scores import Units
from jaxcast.models.base import Model
from jaxcast.types import Variables

LEVELS = (80, 95)
SAMPLES = 39
"""With 39, the bounds of both intervals fall exactly on samples."""
SAMPLED_PATHS = 1200
"""Sampling costs SAMPLES times a point forecast, so it covers an even subset of the windows."""

Paths = Float[np.ndarray, "sample *rest"]


def has_spread(model: Model, variables: Variables, windows: Windows) -> bool:
    forecast: Any = jax.eval_shape(lambda: model.apply(variables, windows.single(0)))
    return forecast.spread is not None


def path_quantiles(paths: Paths, quantiles: Sequence[float]) -> Float[np.ndarray, "quantile *rest"]:
    """At the positions where a further sample would fall below with just that probability."""
    ordered = np.sort(paths, axis=0)
    position = np.clip(np.array(quantiles) * (len(paths) + 1) - 1, 0, len(paths) - 1)
    below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
    share = (position - below).astype(paths.dtype).reshape(-1, *[1] * (paths.ndim - 1))
    return ordered[below] * (1 - share) + ordered[above] * share


def widen(paths: Paths, factors: Sequence[float]) -> Paths:
    """Sorted paths, whose intervals at LEVELS are wider by `factors` and others in proportion."""
    ordered, median = np.sort(paths, axis=0), path_quantiles(paths, [0.5])
    level = 200 * np.abs(np.arange(1, len(paths) + 1) / (len(paths) + 1) - 0.5)
    factor = np.interp(level, LEVELS, factors).astype(paths.dtype)
    return np.sort(
        median + factor.reshape(-1, *[1] * (paths.ndim - 1)) * (ordered - median), axis=0
    )


def find_widening(model: Model, variables: Variables, windows: Windows) -> list[float]:
    """For each of LEVELS, how much wider its interval must be to cover held-out windows.

    Likelihood fits a Gaussian to the training errors; fresh errors have heavier tails.
    """
    windows = _sampled(windows)
    paths, truth = predict(model, variables, windows, SAMPLES), windows.truth(windows.horizon)
    factors = []
    for level in LEVELS:
        lower, median, upper = path_quantiles(paths, [0.5 - level / 200, 0.5, 0.5 + level / 200])
        reach = np.where(truth > median, upper - median, median - lower)
        factors.append(np.nanquantile(np.abs(truth - median) / (reach + 1e-12), level / 100))
    return [float(factor) for factor in factors]


def score_spread(
    model: Model, variables: Variables, windows: Windows, units: Units, widening: Sequence[float]
) -> dict[str, Any]:
    """CRPS and coverage, and the point forecast's MAE on the same windows."""
    windows = _sampled(windows)
    point, truth = predict(model, variables, windows), windows.truth(windows.horizon)
    raw = predict(model, variables, windows, SAMPLES)
    paths, observed = widen(raw, widening), np.isfinite(truth)
    factor = units.factor[windows.channel_ids][..., None]
    crps = np.stack([_crps(paths[:, number], truth[number]) for number in range(len(truth))])
    scores: dict[str, Any] = {
        "crps": np.mean(crps * factor, where=observed),
        "sampled_mae": np.mean(np.abs(point - truth) * factor, where=observed),
    }
    for prefix, samples in (("", paths), ("raw_", raw)):
        for level in LEVELS:
            bounds = path_quantiles(samples, [0.5 - level / 200, 0.5 + level / 200])
            flat: Any = (x.ravel() for x in (*bounds, truth, observed))
            scores[f"{prefix}coverage_{level}"] = float(metrics.coverage(*flat))
    scores |= {f"widening_{level}": factor for level, factor in zip(LEVELS, widening, strict=True)}
    return {**scores, "sampled_windows": len(windows)}


_crps: Any = runtime.jit()(metrics.crps)


def _sampled(windows: Windows) -> Windows:
    return windows.at_most(max(SAMPLED_PATHS // windows.channels, 1))

"""Quantiles of sample paths, and how well they and their intervals score."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxcast import metrics
from jaxcast.data.windows import Windows
from jaxcast.evaluation.predict import predict
from jaxcast.evaluation.scores import Units
from jaxcast.models.base import Model
from jaxcast.types import Variables

LEVELS = (80, 95)
SAMPLES = 48
SAMPLED_PATHS = 1536
"""Sampling costs SAMPLES times a point forecast, so it covers an even subset of the windows."""


def has_spread(model: Model, variables: Variables, windows: Windows) -> bool:
    def forecast() -> Any:
        batch, _ = windows.tape.gather(windows.origins[:1], windows.task, windows.task.horizon)
        return model.apply(variables, jax.tree.map(lambda leaf: leaf[0], batch))

    return jax.eval_shape(forecast).spread is not None


def path_quantiles(
    paths: Float[np.ndarray, "sample *rest"], quantiles: Sequence[float]
) -> Float[np.ndarray, "quantile *rest"]:
    """At the positions where a further sample would fall below with just that probability."""
    ordered = np.sort(paths, axis=0)
    position = np.clip(np.array(quantiles) * (len(paths) + 1) - 1, 0, len(paths) - 1)
    below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
    share = (position - below).reshape(-1, *[1] * (paths.ndim - 1))
    return ordered[below] * (1 - share) + ordered[above] * share


def score_spread(
    model: Model, variables: Variables, windows: Windows, units: Units
) -> dict[str, Any]:
    windows = windows.at_most(max(SAMPLED_PATHS // windows.channels, 1))
    point, truth = predict(model, variables, windows), windows.truth(windows.horizon)
    paths = predict(model, variables, windows, SAMPLES)
    observed = np.isfinite(truth)
    factor = units.factor[windows.channel_ids][..., None]
    scores = {
        "crps": np.mean(np.asarray(jax.jit(metrics.crps)(paths, truth)) * factor, where=observed),
        "sampled_mae": np.mean(np.abs(point - truth) * factor, where=observed),
    }
    for level in LEVELS:
        lower, upper = path_quantiles(paths, [0.5 - level / 200, 0.5 + level / 200])
        scores[f"coverage_{level}"] = np.mean((lower <= truth) & (truth <= upper), where=observed)
    return {**scores, "sampled_windows": len(windows)}

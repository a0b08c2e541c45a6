"""Fern's ellipsoids: reading them, checking them against errors, and changing them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from jaxcast import runtime
from jaxcast.diagnostics.probe import Probe, find_entry
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.rollout import roll_out
from jaxcast.layers.ellipsoids import Ellipsoids, patch_mask
from jaxcast.layers.transport import EllipsoidHead

Paths = Float[np.ndarray, "window channel step"]


@dataclass(frozen=True)
class Geometry:
    """Forecasts at the trained horizon, in original units. Axes are sorted, longest first."""

    forecast: Paths
    truth: Paths
    deviation: Paths
    eigenvalues: Float[np.ndarray, "window channel patch axis"]
    axes: Float[np.ndarray, "window channel patch axis size"]

    @property
    def log_volume(self) -> Float[np.ndarray, "window channel patch"]:
        """The log of the product of the eigenvalues."""
        is_axis = patch_mask(self.forecast.shape[-1], self.eigenvalues.shape[-1])
        return np.log(np.maximum(self.eigenvalues, 1e-30)).sum(axis=-1, where=is_axis)

    def rank_correlation(self) -> Float[np.ndarray, " step"]:
        """Spearman's, between the deviation and the absolute error, across windows.

        It is taken within each lead time and channel, so that growth with lead time earns nothing.
        """
        pair = (self.deviation, np.abs(self.forecast - self.truth))
        whole = np.isfinite(pair[1]).all(axis=(1, 2))
        size, error = (rankdata(x[whole], axis=0) - (whole.sum() + 1) / 2 for x in pair)
        norms = np.sqrt(np.square(size).sum(axis=0) * np.square(error).sum(axis=0))
        return ((size * error).sum(axis=0) / np.maximum(norms, 1e-12)).mean(axis=0)


def has_ellipsoids(probe: Probe) -> bool:
    return find_entry(probe.variables, "ellipsoids/scales/kernel") is not None


def require_ellipsoids(probe: Probe) -> None:
    if not has_ellipsoids(probe):
        raise JaxcastError("this analysis needs Fern")


def read_geometry(probe: Probe, rows: int = 1500) -> Geometry:
    """Of an even sample of about `rows` channel forecasts."""
    require_ellipsoids(probe)
    probe = probe.at_most(rows)
    return _geometry(probe, probe.inspect()[0])


def koopman_blocks(probe: Probe) -> tuple[Float[np.ndarray, " pair"], Float[np.ndarray, " pair"]]:
    """The modulus, and the angle in radians, of each 2-by-2 block of K. Empty if K is off."""
    require_ellipsoids(probe)
    offsets = find_entry(probe.variables, "ellipsoids/koopman")
    a, b = (np.zeros((0, 2)) if offsets is None else np.reshape(offsets, (-1, 2))).T
    return np.hypot(1 + a, b), np.arctan2(b, 1 + a)


@runtime.float32_by_default()
def intervene(
    probe: Probe,
    window: int = 0,
    *,
    scale: ArrayLike = 1.0,
    clamp: ArrayLike = np.inf,
    move: Mapping[int, ArrayLike] | None = None,
) -> tuple[Geometry, Float[np.ndarray, "channel horizon"]]:
    """One window's geometry after a change, and its forecast rolled out from there.

    Eigenvalues are multiplied by `scale` and then capped at `clamp`, in original units; both
    broadcast to (channel, patch, axis), longest axis first. `move` adds to the steps of the
    numbered patches; each shift broadcasts to (channel, step).

    Trained by likelihood, eigenvalues set the spread alone. As published, they move the centre too.
    """
    require_ellipsoids(probe)
    probe = replace(probe, windows=probe.windows.take([window]))
    past, unit = probe.windows.single(0), probe.scaler.deviation[probe.windows.channel_ids[0]]
    before: Any = probe.model.apply(probe.variables, past)
    lengths = np.asarray(before.spread.eigenvalues) * unit[:, None, None]
    rank = np.argsort(np.argsort(-lengths, axis=-1, kind="stable"), axis=-1)
    scale, clamp = (
        np.take_along_axis(np.broadcast_to(x, rank.shape), rank, -1) for x in (scale, clamp)
    )
    if np.min(scale) < 0 or np.min(clamp) < 0:
        raise JaxcastError("eigenvalues cannot be negative")
    factors = jnp.asarray(np.minimum(lengths * scale, clamp) / np.maximum(lengths, 1e-30))

    def rescale(call: Callable, args: Any, kwargs: Any, context: Any) -> Any:
        result = call(*args, **kwargs)
        if isinstance(context.module, EllipsoidHead):
            own = factors[jax.lax.axis_index("channel")]
            return result.replace(eigenvalues=result.eigenvalues * own)
        return result

    with nn.intercept_methods(rescale):
        after: Any = probe.model.apply(probe.variables, past)
    point, (_, patches, size) = np.array(after.point), lengths.shape
    for patch, shift in (move or {}).items():
        if not 0 <= patch < patches:
            raise JaxcastError(f"there are {patches} patches, counted from 0")
        point[:, patch * size : (patch + 1) * size] += np.asarray(shift) / unit[:, None]

    path, remaining = point, probe.windows.horizon - point.shape[1]
    if remaining > 0:
        known = probe.windows.tape.gather(
            jnp.asarray(probe.windows.origins), past.task, probe.windows.horizon
        )
        following = past.followed_by(jnp.asarray(point))
        following = following.replace(covariates=known[0].covariates[0, point.shape[1] :])
        path = np.hstack([point, roll_out(probe.model, probe.variables, following, remaining)])
    batch = jax.tree.map(lambda leaf: leaf[None], after.replace(point=point))
    return _geometry(probe, batch), probe.in_original_units(path[None])[0]


@runtime.jit()
@jax.vmap
@jax.vmap
def _axes_and_deviation(ellipsoids: Ellipsoids) -> tuple[jax.Array, jax.Array]:
    return ellipsoids.axes, ellipsoids.deviation


def _geometry(probe: Probe, forecast: Any) -> Geometry:
    axes, deviation = map(np.asarray, _axes_and_deviation(forecast.spread))
    unit = probe.scaler.deviation[probe.windows.channel_ids][..., None]
    eigenvalues = np.asarray(forecast.spread.eigenvalues)
    order = np.argsort(-eigenvalues, axis=-1, kind="stable")
    return Geometry(
        probe.in_original_units(np.asarray(forecast.point)),
        probe.in_original_units(probe.windows.truth(probe.windows.task.horizon)),
        deviation * unit,
        np.take_along_axis(eigenvalues, order, -1) * unit[..., None],
        np.take_along_axis(axes, order[..., None], -2),
    )

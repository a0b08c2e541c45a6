"""A pretrained Chronos model, which forecasts without any training on the user's data."""

import functools
import hashlib
import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError, first_line, missing_extra
from jaxcast.evaluation.review import even_sample
from jaxcast.predictors.base import LocalMethod, LocalPredictor, standardize
from jaxcast.protocol import Distribution, Paths

CONTEXT = 2_048
"""The most steps that it reads."""
JUDGED_SERIES = 512
"""The most series that it forecasts from past origins. The others take the panel's weight."""
_ROWS_AT_ONCE = 64
"""Series and their covariates, in one call."""
_SHARES = [tenth / 10 for tenth in range(1, 10)]
"""The quantiles that every generation of Chronos has."""
_FILES = ("config.json", "generation_config.json", "*.safetensors", "*.safetensors.index.json")
"""All that is downloaded. None of them holds code."""


@dataclass(frozen=True)
class Pretrained(LocalMethod):
    """Any model of chronos-forecasting. Those from Chronos-2 on also read the covariates.

    Args:
        name: A folder, or a name on the Hugging Face hub, which may end in "@" and a revision.
    """

    name: str

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedPretrained":
        name, revision = _pinned(self.name)
        _pipeline(name, revision)  # So that a wrong name costs no training.
        judged = history.keys[even_sample(len(history), JUDGED_SERIES)]
        return FittedPretrained(name, revision, horizon, seed, judged)


@dataclass(frozen=True, eq=False)
class FittedPretrained(LocalPredictor):
    name: str
    revision: str
    """A commit on the hub, or a checksum of a folder."""
    horizon: int
    seed: int
    judged: pd.Index

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        """NaN from the past origins of series that are not `judged`."""
        is_wanted = origins.step >= history.stops[origins.series]
        is_wanted |= (history.positions_in(self.judged) >= 0)[origins.series]
        lengths = origins.step - history.first_seen[origins.series]
        rows = np.flatnonzero(is_wanted & (lengths > 0))
        rows = rows[np.argsort(lengths[rows], kind="stable")]  # A batch is padded to its longest.
        size = max(_ROWS_AT_ONCE // (1 + history.covariates.shape[1]), 1)
        quantiles = np.full((origins.size, self.horizon, len(_SHARES)), np.nan)
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            steps = min(lengths[batch].max(), CONTEXT)
            quantiles[batch] = self._quantiles(history, origins.take(batch), steps)
        quantiles[~np.isfinite(quantiles).all(axis=-1)] = np.nan
        return _Quantiles(quantiles[..., len(_SHARES) // 2], quantiles)

    def _quantiles(
        self, history: Panel, origins: Origins, steps: int
    ) -> Float[np.ndarray, "origin horizon share"]:
        # In float32, the changes of a large value would be lost.
        values, centre, scale = standardize(history.past(origins, steps))
        around = origins.step[:, None] + np.arange(-steps, self.horizon)
        covariates = history.covariates_at(origins.series[:, None], around).swapaxes(1, 2)
        _, level, unit = standardize(covariates[..., :steps])
        covariates = ((covariates - level) / np.where(unit > 0, unit, 1)).astype(np.float32)
        unborn = np.maximum(history.first_seen[origins.series] - around[:, 0], 0)
        series = [(values[n, cut:], covariates[n, :, cut:]) for n, cut in enumerate(unborn)]
        found = _forecast(_pipeline(self.name, self.revision), series, self.horizon, self.seed)
        return centre[..., None] + scale[..., None] * np.sort(found, axis=-1)

    def __str__(self) -> str:
        return f"pretrained {self.name}"


@dataclass(frozen=True, eq=False)
class _Quantiles(Distribution):
    quantiles: Float[np.ndarray, "origin horizon share"]

    def at(self, scores: Paths) -> Paths:
        """Linear in the normal score, between the quantiles and beyond them."""
        known = ndtri(_SHARES)
        lower = np.clip(np.searchsorted(known, scores) - 1, 0, len(known) - 2)
        origin, lead = np.indices(self.median.shape)
        low, high = (self.quantiles[origin, lead, place] for place in (lower, lower + 1))
        return low + (high - low) * (scores - known[lower]) / np.diff(known)[lower]


def _forecast(
    pipeline: Any, series: list[tuple[np.ndarray, np.ndarray]], horizon: int, seed: int
) -> Float[np.ndarray, "origin horizon share"]:
    """From each series' past, and its covariates over the past and the horizon."""
    chronos, torch = _library("chronos"), _library("torch")
    if isinstance(pipeline, chronos.ChronosPipeline | chronos.ChronosBoltPipeline):
        inputs, options = [torch.tensor(values) for values, _ in series], {}
    else:
        inputs = [
            {
                "target": values,
                "past_covariates": {str(n): x[:-horizon] for n, x in enumerate(covariates)},
                "future_covariates": {str(n): x[-horizon:] for n, x in enumerate(covariates)},
            }
            for values, covariates in series
        ]
        options = {"cross_learning": False}  # A later origin's past is an earlier one's truth.
    with torch.random.fork_rng():  # The first generation samples.
        torch.manual_seed(seed)
        quantiles, _ = pipeline.predict_quantiles(inputs, horizon, _SHARES, **options)
    return np.stack([each.reshape(horizon, -1).numpy() for each in quantiles])


def _pinned(given: str) -> tuple[str, str]:
    """A name that holds in any working folder, and the revision that it has now."""
    if (folder := Path(given).expanduser()).is_dir():
        return str(folder.resolve()), _checksum(folder)
    name, _, revision = given.partition("@")
    return name, _download(name, revision or None).name


@functools.lru_cache(maxsize=2)
def _pipeline(name: str, revision: str) -> Any:
    chronos, torch = _library("chronos"), _library("torch")
    is_folder = Path(name).is_absolute()
    if is_folder and _checksum(Path(name)) != revision:
        raise JaxcastError(
            f"the pretrained model in {name} has changed or gone since this forecaster was "
            "fitted; restore it, or fit again"
        )
    folder = name if is_folder else str(_download(name, revision))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return chronos.BaseChronosPipeline.from_pretrained(
            folder, device_map=device, trust_remote_code=False, use_safetensors=True
        )
    except Exception as error:  # Transformers and safetensors raise many kinds.
        raise JaxcastError(
            f"{name} is not a Chronos model that can be loaded ({first_line(error)}); give one "
            "such as amazon/chronos-2"
        ) from None


def _download(name: str, revision: str | None) -> Path:
    """The hub's cached copy. Its folder is named by the commit."""
    _library("chronos")  # Without it, a download would be of no use.
    hub = _library("huggingface_hub")
    try:
        found = hub.snapshot_download(name, revision=revision, allow_patterns=[*_FILES])
    except Exception as error:  # The hub and its HTTP client raise many kinds.
        raise JaxcastError(
            f"could not get the pretrained model {name!r} ({first_line(error)}); check the name, "
            "such as amazon/chronos-2, and the connection, or give a folder that holds the model"
        ) from None
    return Path(found)


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise missing_extra("a pretrained model", "pretrained") from None


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

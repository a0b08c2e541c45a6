"""The models that are tried on a user's data, sized by how much of it there is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxcast.data.dataset import Track
from jaxcast.forecaster.members import Member
from jaxcast.models import (
    Differenced,
    Fern,
    Linear,
    Model,
    Paloma,
    SeasonalNaive,
    WithCovariates,
    find_model,
)
from jaxcast.settings import Count, Natural
from jaxcast.training import Recipe
from jaxcast.types import Task

MAX_HORIZON, MAX_LOOKBACK = 5_000, 10_080
_MAX_AUTOMATIC_LOOKBACK = 720

_ADAM = Recipe(batch_size=128, learning_rate=3e-3, loss="l1")
_MUON = Recipe(batch_size=128, learning_rate=5e-3, loss="l1", optimizer="muon", weight_decay=0.05)


@dataclass(frozen=True)
class Choices:
    """What the user has set by hand. The rest is chosen on validation rows."""

    horizon: Count
    period: Count | None = None
    lookback: Count | None = None
    steps: Count | None = None
    seed: Natural = 0


def training_steps(tracks: Sequence[Track], recipe: Recipe) -> int:
    """About fifteen passes over the data, within limits."""
    windows = np.clip(15 * sum(track.steps for track in tracks), 51_200, 640_000)
    return int(windows // recipe.batch_size)


def naive_candidates(
    tracks: Sequence[Track], periods: Sequence[int], horizon: int, channels: int
) -> list[Member]:
    fitting = [p for p in sorted({1, *periods}) if p <= max(_typical_length(tracks), 1)]
    return [Member(SeasonalNaive(), Task(p, horizon, p, channels)) for p in fitting]


def learned_candidates(
    tracks: Sequence[Track],
    model: str | Model,
    choices: Choices,
    periods: Sequence[int],
    horizon: int,
    channels: int,
) -> list[Member]:
    """Two differing networks and some ridge regressions, unless `model` narrows them down."""
    short_period, long_period = periods[0], periods[-1]
    room = max(min((_typical_length(tracks) - horizon) // 2, _MAX_AUTOMATIC_LOOKBACK), 4)
    long = choices.lookback or min(
        max(7 * choices.horizon, long_period, 3 * short_period, 32), room
    )
    short = choices.lookback or min(max(2 * choices.horizon, 2 * short_period, 16), room)
    has_covariates = tracks[0].covariates is not None
    is_large = sum(track.steps for track in tracks) > 10_000

    def member(model: Model, lookback: int, period: int, recipe: Recipe = _ADAM) -> Member:
        task = Task(lookback, horizon, period, channels)
        model.check(task)
        return Member(WithCovariates(model) if has_covariates else model, task, recipe)

    def palomas() -> list[Member]:
        # Tables of a series' own need many of its cycles; in a panel of short ones all share one.
        is_panel = channels > 8 and _typical_length(tracks) < 40 * long_period
        dropout = 0.3 if not is_large else 0.0 if channels > 8 else 0.1
        model = Paloma(width=128 if is_large else 64, dropout=dropout, shared_tables=is_panel)
        differenced = Differenced(model, min(short_period, long))
        decaying = replace(_ADAM, weight_decay=0.3)
        if is_panel:
            # On these wide kernels, Muon's update costs more than a small batch's gradient.
            return [
                member(model, long, short_period, replace(_MUON, batch_size=256)),
                member(differenced, long, short_period),
            ]
        return [
            member(model, short, long_period),
            member(differenced, long, long_period, decaying),
        ]

    def fern(lookback: int, normalize: bool) -> Member:
        # The blend's intervals come from held-out errors, so the ellipsoids may be plain.
        model = Fern(
            width=64, rounds=3, components=min(24, lookback), fade=lookback / 4, reflections=0,
            normalize=normalize, embed_channels=channels > 1 and not normalize,
        )  # fmt: skip
        return member(model, lookback, long_period, _MUON if is_large else _ADAM)

    def regressions() -> list[Member]:
        models: list[Model] = [Linear(ridge) for ridge in (0.003, 0.3)]
        if has_covariates:  # With and without them, since they may tell nothing.
            models += [WithCovariates(linear, width=None) for linear in models]
        return [Member(x, Task(long, horizon, short_period, channels), _ADAM) for x in models]

    families = {
        "paloma": palomas,
        "fern": lambda: [fern(short, normalize=False), fern(long, normalize=True)],
        "linear": regressions,
    }
    if model == "auto":
        return families["paloma" if long_period > 1 else "fern"]() + regressions()
    if isinstance(model, str) and model in families:
        return families[model]()
    return [member(find_model(model) if isinstance(model, str) else model, long, long_period)]


def _typical_length(tracks: Sequence[Track]) -> int:
    return int(np.quantile([track.steps for track in tracks if track.steps], 0.75))

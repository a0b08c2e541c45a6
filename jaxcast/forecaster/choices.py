"""What a user has set by hand, checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from jaxcast import settings
from jaxcast.data.holidays import checked_region
from jaxcast.errors import JaxcastError, unknown_name
from jaxcast.models import Model
from jaxcast.predictors.auto import NAMES, Auto
from jaxcast.predictors.bounded import Bound
from jaxcast.protocol import Method
from jaxcast.settings import Count, Natural, Positive

MAX_HORIZON, MAX_LOOKBACK = 5_000, 10_080

Bounds = Sequence[Bound] | Literal["auto"] | None


@dataclass(frozen=True)
class _Sizes:
    horizon: Count
    seed: Natural
    period: Count | None
    lookback: Count | None
    steps: Count | None
    lyapunov: Positive | None


@dataclass(frozen=True)
class Choices:
    horizon: int
    seed: int
    method: Auto

    @classmethod
    def checked(
        cls,
        horizon: int,
        seed: int,
        model: str | Model,
        extra: Sequence[Method],
        bounds: Bounds,
        period: int | None,
        lookback: int | None,
        steps: int | None,
        lyapunov: float | None,
        holidays: str | None,
        pretrained: str | Path | None,
    ) -> Self:
        """From the arguments of `Forecaster`."""
        if not isinstance(model, Model) and model not in NAMES:
            raise unknown_name("model", model, NAMES)
        model = settings.checked(model) if isinstance(model, Model) else model
        sizes = settings.checked(_Sizes(horizon, seed, period, lookback, steps, lyapunov))
        if (
            sizes.horizon > MAX_HORIZON
            or max(sizes.lookback or 0, sizes.period or 0) > MAX_LOOKBACK
        ):
            raise JaxcastError(
                f"the limits are a horizon of {MAX_HORIZON}, and a lookback or period of "
                f"{MAX_LOOKBACK}"
            )
        extra = tuple(extra) if isinstance(extra, Sequence) else (extra,)
        for method in extra:
            if isinstance(method, type) or not isinstance(method, Method):
                raise JaxcastError(
                    f"extra takes objects with fit(history, horizon, seed), unlike {method!r}"
                )
        if not isinstance(pretrained, str | Path | None):
            raise JaxcastError(f"pretrained takes a hub name or a folder, not {pretrained!r}")
        if (extra or pretrained) and model == "sparse_counts":
            raise JaxcastError("sparse_counts has no blend for other methods to join")
        low, high = read_bounds(bounds)
        region = None if holidays is None else checked_region(holidays)
        method = Auto(
            model, sizes.period, sizes.lookback, sizes.steps, low, high, extra, sizes.lyapunov,
            region, str(pretrained) if pretrained else None,
        )  # fmt: skip
        return cls(sizes.horizon, sizes.seed, method)


def read_bounds(bounds: Any) -> tuple[Bound, Bound]:
    """Each end as a number, "auto" or None. Text is read as the command line gives it."""

    def read(end: Any) -> Bound:
        if (word := str(end).lower()) in ("auto", "none"):
            return "auto" if word == "auto" else None
        if math.isnan(number := float(end)):
            raise ValueError
        return number if math.isfinite(number) else None

    try:
        low, high = map(read, [bounds] * 2 if bounds is None or isinstance(bounds, str) else bounds)
    except (TypeError, ValueError):
        raise JaxcastError(
            f"bounds are a lowest and a highest value, each a number, auto or none; not {bounds!r}"
        ) from None
    if isinstance(low, float) and isinstance(high, float) and low >= high:
        raise JaxcastError(f"the lower bound {low:g} must lie below the upper one, {high:g}")
    return low, high

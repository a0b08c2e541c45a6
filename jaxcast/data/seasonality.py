"""Which cycles a set of series has, judged by how well they predict cycles left out."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxcast.data.dataset import Track

_MAX_SERIES, _MAX_STEPS, _MAX_FOUND_PERIOD = 48, 40_000, 2_000

Series = Float[np.ndarray, " step"]


def find_periods(tracks: Sequence[Track], natural: Sequence[int]) -> list[int]:
    """One or two periods, shortest first; [1] if there is no cycle that keeps its phase.

    The calendar's periods need little evidence. One found in the data needs more, as does a long
    period beside a short one: its table has more entries to learn from fewer cycles.
    """
    channels = [values for track in tracks for values in track.values]
    series = [x[-_MAX_STEPS:] for x in channels[:: -(-len(channels) // _MAX_SERIES)]]
    series = [x for x in series if np.isfinite(x).sum() > 8 and np.nanmax(x) > np.nanmin(x)]
    if not series:
        return [1]
    steps = np.median([len(x) for x in series])
    periods: list[int] = []
    candidates = [(period, 0.03) for period in natural if 2 * period <= steps]
    # A few swings of a random walk can line up by chance, so few cycles need more evidence.
    candidates += [(lag, 0.15 + 4 * lag / steps) for lag in _likely_lags(series)]
    for period, margin in candidates:
        span = max([period, *periods])
        rival = max([0.0, *(explained_share(series, other, span) for other in periods)])
        if explained_share(series, period, span) > rival + margin * (1 - rival):
            periods = [*[p for p in periods if period % p == 0 or p % period == 0][:1], period]
    return sorted(periods) or [1]


def detrend(values: Series, span: int) -> Series:
    """Less a centred moving average that skips gaps."""
    values = values - np.nanmean(values)
    seen = np.isfinite(values)
    sums, counts = (np.append(0, np.cumsum(x)) for x in (np.where(seen, values, 0), seen))
    first = np.clip(np.arange(len(values)) - span // 2, 0, max(len(values) - span, 0))
    last = np.minimum(first + span, len(values))
    return values - (sums[last] - sums[first]) / np.maximum(counts[last] - counts[first], 1)


def explained_share(series: list[Series], period: int, span: int) -> float:
    """The mean share of detrended variance that the other cycles' average predicts."""
    shares = []
    for values in series:
        rest = detrend(values, span)
        phase = np.flatnonzero(np.isfinite(rest)) % period
        rest = rest[np.isfinite(rest)]
        sums, counts = np.bincount(phase, rest)[phase], np.bincount(phase)[phase]
        others = (sums - rest) / np.maximum(counts - 1, 1)
        shares.append(1 - np.sum((rest - others) ** 2) / (np.sum(rest**2) or 1))
    return float(np.mean(shares))


def _likely_lags(series: list[Series]) -> list[int]:
    """The highest peaks of the autocorrelation that repeat at least six times, shortest first."""
    longest = min(int(np.median([len(x) for x in series])) // 6, _MAX_FOUND_PERIOD)
    if longest < 2:
        return []
    correlation = np.zeros(longest + 2)
    for values in series:
        rest = np.nan_to_num(detrend(values, longest))
        power = np.abs(np.fft.rfft(rest, 2 * max(len(rest), longest + 2))) ** 2
        covariance = np.fft.irfft(power)[: longest + 2]
        correlation += covariance / (covariance[0] or 1)
    lags = np.arange(2, longest + 1)
    peaks = lags[
        (correlation[lags] > correlation[lags - 1]) & (correlation[lags] >= correlation[lags + 1])
    ]
    highest = peaks[np.argsort(-correlation[peaks])[:3]].tolist()
    # Noise can lift a multiple of the period above the period itself.
    divisors = [lag for lag in peaks.tolist() if any(high % lag == 0 for high in highest)]
    return sorted({*highest, *divisors[:6]})

"""Test forecasts with their intervals, for looking at."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtri

from jaxcast.diagnostics.probe import Probe
from jaxcast.evaluation.calibration import Calibration, PastErrors, lead_terms
from jaxcast.evaluation.intervals import LEVELS, SAMPLES, path_quantiles, widen
from jaxcast.evaluation.predict import predict
from jaxcast.experiment import Run

Paths = Float[np.ndarray, "window channel step"]


@dataclass(frozen=True)
class Examples:
    """In the data's original units."""

    names: tuple[str, ...]
    channel: Int[np.ndarray, "window channel"]
    past: Paths
    truth: Paths
    forecast: Paths
    intervals: dict[int, tuple[Paths, Paths]]
    error: Float[np.ndarray, "window channel"]
    """The MSE in the units of the run's scores."""

    def ranked(self, share: float) -> tuple[int, int]:
        """The window and place of the best forecast at 0, the median at 0.5, the worst at 1."""
        order = np.argsort(self.error, axis=None)[: max(np.isfinite(self.error).sum(), 1)]
        return divmod(int(order[round(share * (len(order) - 1))]), self.error.shape[1])

    def coverage(self, level: int) -> Float[np.ndarray, " step"]:
        lower, upper = self.intervals[level]
        inside = (lower <= self.truth) & (self.truth <= upper)
        return inside.sum(axis=(0, 1)) / np.maximum(np.isfinite(self.truth).sum(axis=(0, 1)), 1)


def forecast_examples(run: Run, rows: int = 4000) -> Examples:
    """An even sample of about `rows` channel forecasts from the test windows.

    Intervals come from the model's own sample paths if it has any, and then `rows` is cut tenfold;
    otherwise from its errors on the validation windows.
    """
    scores = run.folder.read("metrics")["test"]
    widening = [scores[name] for level in LEVELS if (name := f"widening_{level}") in scores]
    probe = Probe.of_run(run).at_most(rows // 10 if widening else rows)
    windows = probe.windows
    forecast, truth = predict(probe.model, probe.variables, windows), windows.truth(windows.horizon)
    quantiles = [0.5 + sign * level / 200 for level in LEVELS for sign in (-1, 1)]
    if widening:
        paths = widen(predict(probe.model, probe.variables, windows, SAMPLES), widening)
        bounds = list(path_quantiles(paths, quantiles))
    else:
        calibration, unit = _calibrate(Probe.of_run(run, "validation"), rows)
        sizes = calibration.sizes(np.array([-1]), np.zeros((1, windows.horizon, 0)))
        sizes = sizes * unit[windows.channel_ids][..., None]
        bounds = [forecast + sizes * offset for offset in calibration.offsets(ndtri(quantiles))]

    squares = np.square(
        (forecast - truth) * run.problem.units.factor[windows.channel_ids][..., None]
    )
    seen = np.isfinite(truth)
    bounds = [probe.in_original_units(bound) for bound in bounds]
    past = windows.around(-min(windows.task.lookback, 2 * windows.horizon), 0)
    return Examples(
        probe.names,
        windows.channel_ids,
        *(probe.in_original_units(paths) for paths in (past, truth, forecast)),
        intervals={level: (bounds[2 * n], bounds[2 * n + 1]) for n, level in enumerate(LEVELS)},
        error=np.sum(squares, axis=-1, where=seen)
        / np.where(seen.any(axis=-1), seen.sum(axis=-1), np.nan),
    )


def _calibrate(probe: Probe, rows: int) -> tuple[Calibration, Float[np.ndarray, " channel"]]:
    """The calibration, and the scale of each channel's errors."""
    independent = max(len(probe.windows) // probe.windows.horizon, 1) * probe.windows.channels
    windows = probe.at_most(rows).windows
    errors = windows.truth(windows.horizon) - predict(probe.model, probe.variables, windows)
    sums, counts = (
        np.bincount(windows.channel_ids.ravel(), np.nansum(x, axis=-1).ravel(), len(probe.names))
        for x in (np.abs(errors), np.isfinite(errors))
    )
    scale = (sums + (sums.sum() + 1e-12) / max(counts.sum(), 1)) / (counts + 1)
    errors /= scale[windows.channel_ids][..., None]
    errors = errors.reshape(1, -1, windows.horizon)
    evidence = np.full(errors.shape[1], min(independent / errors.shape[1], 1))
    past = PastErrors(errors, evidence, np.zeros((*errors.shape, 0)))
    return Calibration.fit(past, np.array(lead_terms(growth=0.0))), scale

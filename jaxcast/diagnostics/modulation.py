"""What Paloma has learned about phase."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from jaxcast.diagnostics.probe import Probe, find_entry
from jaxcast.errors import JaxcastError

ByPhase = Float[np.ndarray, " phase"]


@dataclass(frozen=True)
class Cycles:
    """One channel's cycle, each less its own mean."""

    observed: ByPhase
    """The mean of the targets, in original units."""
    forecast: ByPhase
    """The mean of the model's forecasts of them."""
    prototype: ByPhase
    """The table Q. It starts as noise and is never added back, so it need not look like either."""


@dataclass(frozen=True)
class Modulation:
    """One channel's windows. A module that is switched off has no entries."""

    phase: Int[np.ndarray, " window"]
    """Of the first step forecast."""
    controls: dict[str, Float[np.ndarray, "phase width"]]
    """The rotation "angles" in radians, and the "gates"."""
    embeddings: dict[str, Float[np.ndarray, "window 2"]]
    """The first two principal components of the "rotation" and "scaling" modules' features."""
    amplitude: Float[np.ndarray, " window"]
    """Each window's standard deviation, in original units."""


def read_cycles(probe: Probe, channel: int = 0) -> Cycles:
    table = _require_paloma(probe)
    probe, place = _across_phases(probe, channel)
    windows, (forecast, _) = probe.windows, probe.inspect(place)
    period, horizon = windows.task.period, windows.task.horizon
    truth = windows.truth(horizon)[:, place]
    seen = np.isfinite(truth)
    phase = ((windows.phases[:, None] + np.arange(horizon)) % period)[seen]
    counts = np.bincount(phase, minlength=period)
    cycles = [
        np.bincount(phase, np.asarray(paths)[seen], period) / np.where(counts, counts, np.nan)
        * probe.scaler.deviation[channel]
        for paths in (truth, forecast.point)
    ]  # fmt: skip
    return Cycles(*(cycle - np.nanmean(cycle) for cycle in [*cycles, table[channel % len(table)]]))


def read_modulation(probe: Probe, channel: int = 0) -> Modulation:
    _require_paloma(probe)
    probe, place = _across_phases(probe, channel)
    windows, (_, recorded) = probe.windows, probe.inspect(place)
    controls, embeddings = {}, {}
    for module, control in (("rotation", "angles"), ("scaling", "gates")):
        if (features := find_entry(recorded, f"{module}/features")) is None:
            continue
        by_window = find_entry(recorded, f"{module}/{control}")[0]
        controls[control] = np.full((windows.task.period, by_window.shape[1]), np.nan)
        controls[control][windows.phases] = by_window  # They depend on phase alone.
        centred = features[0] - features[0].mean(axis=0)
        embeddings[module] = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    amplitude = windows.around(-windows.task.lookback, 0)[:, place].std(axis=1)
    return Modulation(
        windows.phases, controls, embeddings, amplitude * probe.scaler.deviation[channel]
    )


def has_modulation(probe: Probe) -> bool:
    return find_entry(probe.variables, "prototype/table") is not None


def _require_paloma(probe: Probe) -> np.ndarray:
    if not has_modulation(probe):
        raise JaxcastError("this analysis needs Paloma or its plug-in")
    return np.asarray(find_entry(probe.variables, "prototype/table"))


def _across_phases(probe: Probe, channel: int) -> tuple[Probe, int]:
    """Whole cycles of consecutive windows, spread evenly, so that every phase counts alike."""
    probe, place = probe.of_channel(channel)
    count, period = len(probe.windows), probe.windows.task.period
    cycles = max(min(600, 30_000 // probe.windows.channels, count) // period, 1)
    firsts = np.linspace(0, max(count - period, 0), cycles).astype(int)
    numbers = np.unique(firsts[:, None] + np.arange(min(period, count)))
    return replace(probe, windows=probe.windows.take(numbers)), place

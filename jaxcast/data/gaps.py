"""Stand-ins for missing values, so that a model's input is finite."""

import numpy as np
from jaxtyping import Float


def fill_from_past(
    values: Float[np.ndarray, "channel step"], period: int, padding: int = 0
) -> Float[np.ndarray, "channel padded_step"]:
    """Fill each gap with the latest value at the same phase, or else the latest value of all.

    Steps before a channel's first value, and `padding` more, repeat its first cycle. A window
    that reaches back there must therefore end at least one cycle after that value.
    """
    filled = values
    if np.isnan(values).any():
        channels, steps = values.shape
        whole_cycles = np.pad(values, [(0, 0), (0, -steps % period)], constant_values=np.nan)
        by_phase = carry_forward(whole_cycles.reshape(channels, -1, period))
        filled = by_phase.reshape(channels, -1)[:, :steps]
        filled = np.where(np.isnan(filled), carry_forward(values), filled)
    first = np.isfinite(filled).argmax(axis=1)[:, None]
    if padding or first.any():
        step = np.arange(-padding, values.shape[1])
        cycle = np.minimum(period, values.shape[1] - first)
        source = np.where(step < first, first + (step - first) % cycle, step)
        filled = np.take_along_axis(filled, source, axis=1)
    return np.nan_to_num(filled)  # Only a channel with no value at all is still missing.


def carry_forward(values: np.ndarray) -> np.ndarray:
    """Along the second axis, replace NaN by the last number before it."""
    position = np.arange(values.shape[1]).reshape(1, -1, *[1] * (values.ndim - 2))
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, position), axis=1)
    return np.take_along_axis(values, latest, axis=1)

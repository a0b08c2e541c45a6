"""How much each candidate counts in the blend, judged on validation errors."""

import numpy as np
from jaxtyping import Float, Int

_ROUNDS = 10


def blend_weights(
    errors: Float[np.ndarray, "candidate row horizon"],
    blocks: Int[np.ndarray, " row"],
    floor: int | None,
) -> Float[np.ndarray, " candidate"]:
    """Greedy selection with replacement (Caruana et al. 2004), on the mean absolute error.

    The blend then gives way to candidate `floor`, seasonal naive, as far as its lead could be
    luck. Rows with the same number in `blocks` overlap in time, and count as one piece of evidence.
    """
    counts, total = np.zeros(len(errors)), np.zeros_like(errors[0])
    for _ in range(_ROUNDS):
        best = np.argmin([np.abs(total + candidate).mean() for candidate in errors])
        counts[best] += 1
        total += errors[best]
    weights = counts / _ROUNDS
    if floor is None:
        return weights

    blend, naive = (
        np.bincount(blocks, np.abs(x).sum(axis=1)) for x in (total / _ROUNDS, errors[floor])
    )
    gains = naive - blend
    trust = 0.5
    if len(gains) > 2:
        standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
        trust = np.clip((gains.mean() / (standard_error + 1e-12) - 1) / 2, 0, 1)
    # No luck halves an error.
    trust = max(trust, np.clip(4 * (1 - blend.sum() / (naive.sum() + 1e-12)) - 1, 0, 1))
    weights *= trust
    weights[floor] += 1 - trust
    return weights


def best_share(errors: np.ndarray, others: np.ndarray) -> float:
    """How far to move from one forecast to another, in tenths, for the least absolute error."""
    shares = np.linspace(0, 1, 11)
    losses = [np.nansum(np.abs(errors + np.float32(share) * (others - errors))) for share in shares]
    return float(shares[np.argmin(losses)])

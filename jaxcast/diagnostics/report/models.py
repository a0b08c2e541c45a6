"""The report's cards about phase and about Fern's geometry."""

import numpy as np

from jaxcast import diagnostics
from jaxcast.data.dataset import Track
from jaxcast.diagnostics import Examples, Probe, plots
from jaxcast.diagnostics.phase import MIN_CYCLES
from jaxcast.diagnostics.report.page import Card

_MAX_STEPS = 40_000


def busiest_channel(probe: Probe) -> int:
    """The channel that the report looks into: the first of those with the most windows."""
    return (
        int(np.bincount(probe.windows.at_most(500).channel_ids.ravel()).argmax())
        if probe.windows.channels == 1
        else 0
    )


def phase_cards(probe: Probe, tracks: list[Track], channel: int) -> list[Card]:
    """Of the training rows of one channel."""
    track = next(t for t in tracks if t.channel_ids.start <= channel < t.channel_ids.stop)
    track, period = track.since(track.stop - _MAX_STEPS), probe.windows.task.period
    values = track.values[channel - track.first_channel]
    if period < 2 or np.isfinite(values).sum() < MIN_CYCLES * period or np.nanstd(values) == 0:
        return []
    profiles = diagnostics.phase_profiles(values, period, track.start)
    p_value = profiles["data"].p_value
    verdict = "does depend" if p_value <= 0.05 else "is not shown to depend"
    longest = min(max(200, period + period // 4), len(values) // 4)
    periods = sorted({*range(2, longest, -(-longest // 400)), period})
    return [
        Card(
            "Residual by phase",
            plots.plot_phase_profiles(profiles, probe.clock_face),
            "What is left after the mean cycle, beside the same cycle plus plain noise. A black "
            f"line that leaves the others is phase structure. Here the spread {verdict} on phase "
            f"(p = {p_value:.3f}, allowing for autocorrelation).",
        ),
        Card(
            "Error by assumed period",
            plots.plot_period_search(*diagnostics.period_search(values, periods)),
            "The error of a table of phase means on cycles left out of it. It dips at the true "
            f"period and its multiples; the model assumes {period}.",
        ),
    ]


def paloma_cards(probe: Probe, channel: int) -> list[Card]:
    modulation = diagnostics.read_modulation(probe, channel)
    cards = [
        Card(
            "Learned cycle",
            plots.plot_cycles(diagnostics.read_cycles(probe, channel), probe.clock_face),
            "Where the two lines agree, the model has learned the cycle. Its table Q starts as "
            "noise and serves as a label for phase, so it need not resemble them.",
        )
    ]
    if modulation.controls:
        cards += [
            Card(
                "Angles and gates",
                plots.plot_controls(modulation, probe.clock_face),
                "How far each feature is turned, and how much of it passes, by the phase at which "
                "a forecast begins. Features are sorted by their peak, which alone draws a "
                "diagonal; a row of one colour would be a feature that ignores phase.",
            ),
            Card(
                "Feature embeddings",
                plots.plot_embeddings(modulation),
                "Each dot is a window. A loop in colour order means that the features follow "
                "phase; bands of one colour mean that they follow amplitude.",
            ),
        ]
    return cards


def fern_cards(probe: Probe) -> list[Card]:
    geometry = diagnostics.read_geometry(probe, rows=900)
    typical = int(np.argsort(geometry.log_volume[:, 0].sum(axis=-1))[len(geometry.forecast) // 2])
    correlation = geometry.rank_correlation()
    cards = [
        Card(
            "Chain of ellipsoids",
            plots.plot_ellipsoid_chain(geometry, typical),
            "A typical forecast against itself a few steps later. Each ellipse is the shadow of a "
            "patch's ellipsoid in that plane, and each patch has its own colour.",
        ),
        Card(
            "Spectra and volume",
            plots.plot_spectra(geometry),
            "A steep spectrum means that errors take only a few shapes. Below, the median and the "
            "10 to 90% range over windows: a rise is uncertainty growing with lead time.",
        ),
        Card(
            "Leading axes",
            plots.plot_leading_axes(geometry, typical),
            "The shapes that the model expects its errors to take within each patch. A flat one "
            "is a shift in level, and a sloping one a drift.",
        ),
        Card(
            "Size against error",
            plots.plot_by_lead({"model": correlation}, "rank correlation"),
            "Above zero, wider ellipsoids go with larger errors at the same lead time. The mean "
            f"is {correlation.mean():.2f}.",
        ),
    ]
    moduli, angles = diagnostics.koopman_blocks(probe)
    if len(moduli):
        caption = (
            "K starts as the identity. Each block stretches a pair of axes by its squared "
            "modulus, and turns it by its angle."
        )
        cards.append(Card("Blocks of K", plots.plot_koopman(moduli, angles), caption))
    return cards


def trajectory_cards(
    probe: Probe, examples: Examples, splits: dict[str, list[Track]]
) -> list[Card]:
    threshold = diagnostics.regime_threshold(probe, splits["validation"])
    scores = diagnostics.regime_score(probe, max(splits["test"], key=lambda t: t.steps - t.context))
    return [
        Card(
            "Paths on the attractor",
            plots.plot_attractor(examples, examples.ranked(0.75)[0]),
            "A forecast worse than three in four, over other true paths in grey. A good model "
            "stays on the attractor even after it leaves the truth.",
        ),
        Card(
            "Regime-shift score",
            plots.plot_regime(scores, threshold),
            "How surprised the model is along one test series. Above the dashed line, the highest "
            "score on validation data, the dynamics may have changed.",
        ),
    ]

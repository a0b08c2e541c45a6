"""Do Fern's ellipsoids track its errors, and does its regime score flag a shock?

Usage: python fern_claims.py RUN ..., with runs of the configs fern_lorenz63_*.py.
"""

import sys
from dataclasses import replace

import numpy as np

from jaxcast import diagnostics
from jaxcast.dynamics import Shock
from jaxcast.experiment import Run

SHOCK = Shock(1250, {"rho": 32.0})

for path in sys.argv[1:]:
    run = Run.load(path)
    probe, splits = diagnostics.Probe.of_run(run), run.problem.dataset.splits
    correlation = diagnostics.read_geometry(probe, rows=3000).rank_correlation()
    print(
        f"{path}: rank correlation {correlation.mean():.2f}, from {correlation.min():.2f} "
        f"to {correlation.max():.2f} by lead time"
    )

    threshold = diagnostics.regime_threshold(probe, splits["validation"])
    shocked = replace(run.problem.experiment.data, test_shocks=(SHOCK,)).load().splits["test"]
    alarms = [
        diagnostics.regime_score(probe, t).first_alarm(threshold, SHOCK.at + 1) for t in shocked
    ]
    delays = [alarm - SHOCK.at for alarm in alarms if alarm is not None] or [np.nan]
    calm = (
        np.array([diagnostics.regime_score(probe, track).score for track in splits["test"]])
        > threshold
    )
    print(
        f"  flagged {len(alarms) - alarms.count(None)} of {len(alarms)} shocks; delay "
        f"median {np.median(delays):.0f}, most {max(delays)} steps"
    )
    print(
        f"  unshocked: {calm.mean():.1%} of steps and {calm.any(axis=1).sum()} of "
        f"{len(calm)} trajectories alarm"
    )

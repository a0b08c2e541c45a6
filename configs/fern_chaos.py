"""Fern's table of chaotic systems. The costly baselines run at horizon 336 only."""

from recipes import HORIZONS, SEEDS, baseline, experiment, nvar_grid

from jaxcast.experiment import Grid, Sweep
from jaxcast.models import NVAR

# MSE at horizon 336 in the revised paper; for Fern also the first version's mean over horizons.
PUBLISHED = {
    "lorenz63": ("21.66; mean 21.82", "76.55", "38.89", "43.21"),
    "rossler": ("0.019; mean 0.04", "5.42", "2.45", "1.03"),
    "chua": ("0.056; mean 0.08", "0.720", "0.186", "0.094"),
    "lorenz96": ("5.19", "10.98", "6.35", "8.03"),
}
NVARS = [NVAR(3), NVAR(4, ridge=1e-12), NVAR(3, 2, ridge=1e-12), NVAR(3, 2, ridge=1e-6)]
# Like Fern, they keep each window's level, which on an attractor is part of the state.
COSTLY = {"model__normalize": False, "model__dropout": 0, "train__learning_rate": 3e-3}
COSTLY |= {"train__max_epochs": 3, "train__max_epoch_steps": 400, "train__batch_size": 16}

grids = []
for system, (fern, dlinear, patchtst, timemixer) in PUBLISHED.items():
    base = experiment(f"fern_{system}")
    horizons = [336] if system == "lorenz96" else HORIZONS
    seeds = SEEDS if system == "lorenz63" else SEEDS[:1]
    grids += [
        Grid("Fern", base, {"horizon": horizons, "seed": seeds}, published=fern),
        nvar_grid("NVAR", base, NVARS),
        Grid("DLinear", baseline("dlinear", base), published=dlinear),
        Grid("PatchTST", baseline("patchtst", base, **COSTLY), published=patchtst),
        Grid(
            "TimeMixer",
            baseline("timemixer", base, model__calendar=False, **COSTLY),
            published=timemixer,
        ),
    ]

sweep = Sweep(grids, metrics=["mse"])

"""Fern's table of chaotic systems: jaxcast's recipe, the published model, and the baselines."""

from recipes import HORIZONS, PAPER_SEEDS, SEEDS, baseline, experiment, nvar_grid

from jaxcast.experiment import Grid, Sweep
from jaxcast.models import NVAR

# MSE at horizon 336 in the revised paper.
PUBLISHED = {
    "lorenz63": {"Fern": "21.66", "DLinear": "76.55", "PatchTST": "38.89", "TimeMixer": "43.21"},
    "rossler": {"Fern": "0.019", "DLinear": "5.42", "PatchTST": "2.45", "TimeMixer": "1.03"},
    "chua": {"Fern": "0.056", "DLinear": "0.720", "PatchTST": "0.186", "TimeMixer": "0.094"},
    "lorenz96": {"Fern": "5.19", "DLinear": "10.98", "PatchTST": "6.35", "TimeMixer": "8.03"},
}
NVARS = [NVAR(3), NVAR(4, ridge=1e-12), NVAR(3, 2, ridge=1e-12), NVAR(3, 2, ridge=1e-6)]
# Like Fern, they keep each window's level, which on an attractor is part of the state.
NETWORK = {"model__normalize": False, "model__dropout": 0}
NETWORK |= {"train__max_epochs": 40, "train__max_epoch_steps": 200, "train__batch_size": 128}
SIZES = {"PatchTST": {"model__width": 32}, "TimeMixer": {"model__calendar": False}}
RATE = "train.learning_rate"
AS_PUBLISHED = "Fern, published"

grids = []
for system, paper in PUBLISHED.items():
    base = experiment(f"fern_{system}")
    horizons = [336] if system == "lorenz96" else HORIZONS
    seeds = SEEDS if system == "lorenz63" else SEEDS[:1]
    published = experiment("fern_lorenz63_published", data=base.data)
    grids += [
        Grid("Fern", base, {"horizon": horizons, "seed": seeds}),
        Grid(AS_PUBLISHED, published, {"seed": PAPER_SEEDS}, published=paper["Fern"]),
        nvar_grid("NVAR", base, NVARS),
        Grid("DLinear", baseline("dlinear", base), published=paper["DLinear"]),
    ]
    for name, sizes in SIZES.items():
        network = baseline(name.lower(), base, **NETWORK, **sizes)
        rates = {RATE: [3e-3, 1e-2]}
        grids.append(Grid(name, network, rates, [RATE], published=paper[name], versus=AS_PUBLISHED))

sweep = Sweep(grids, metrics=["mse", "last_tenth_mse"])

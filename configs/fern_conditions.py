"""Lorenz63 when it is clean, noisy, partly observed or shocked, with one fixed recipe."""

from dataclasses import replace

from recipes import baseline, experiment, nvar_grid

from jaxcast.data import Simulation
from jaxcast.dynamics import Shock
from jaxcast.experiment import Grid, Sweep
from jaxcast.models import NVAR

LORENZ = Simulation("lorenz63", steps=25_000)
CONDITIONS = {
    "clean": LORENZ,
    "1% noise": replace(LORENZ, noise=0.01),
    "5% noise": replace(LORENZ, noise=0.05),
    "x alone": replace(LORENZ, observe=("x",)),
    "after rho 28 to 32": replace(LORENZ, test_shocks=(Shock(0, {"rho": 32.0}),)),
}
ALL_OBSERVED = [
    NVAR(4, ridge=1e-12),
    *(NVAR(3, states, 3, ridge) for states in (1, 2, 3) for ridge in (1e-6, 1e-3)),
]
ONE_OBSERVED = [NVAR(3, states, 4, ridge) for states in (2, 4, 8) for ridge in (1e-6, 1e-3)]

grids = []
for condition, data in CONDITIONS.items():
    fern = experiment("fern_lorenz63_fixed", data=data)
    paloma = baseline(
        "paloma",
        fern,
        model__dropout=0,
        model__normalize=False,
        train__max_epochs=10,
        train__learning_rate=4e-3,
    )
    grids += [
        Grid(f"{condition}: Fern", fern),
        Grid(f"{condition}: Paloma", paloma),
        Grid(f"{condition}: DLinear", baseline("dlinear", fern)),
        nvar_grid(f"{condition}: NVAR", fern, ONE_OBSERVED if data.observe else ALL_OBSERVED),
    ]

sweep = Sweep(grids, metrics=["mse", "swd", "ept"])

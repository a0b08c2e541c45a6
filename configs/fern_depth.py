"""Do the paper's deeper networks help jaxcast's recipe? Judged on validation scores."""

from recipes import PAPER_SEEDS, experiment

from jaxcast.experiment import Grid, Sweep

VARIANTS = {"Fern": {}, "Fern, deep": {"model__deep": True}}

sweep = Sweep(
    [
        Grid(label, experiment(f"fern_{system}", **changes), {"seed": PAPER_SEEDS})
        for system in ("lorenz63", "rossler", "chua")
        for label, changes in VARIANTS.items()
    ],
    metrics=["validation_mse", "mse", "parameters"],
)

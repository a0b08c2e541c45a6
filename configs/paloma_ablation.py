"""Paloma without its rotation, its scaling, or both."""

from recipes import HORIZONS, SEEDS, paloma

from jaxcast.experiment import Grid, Sweep

# Rotation, scaling, and the published figures.
VARIANTS = {
    "whole": (True, True, {"etth1": "0.421 / 0.416", "ettm1": "0.363 / 0.372"}),
    "no rotation": (False, True, {"etth1": "0.427 / 0.420", "ettm1": "0.368 / 0.374"}),
    "no scaling": (True, False, {"etth1": "0.430 / 0.424", "ettm1": "0.369 / 0.374"}),
    "neither": (False, False, {"etth1": "0.428 / 0.425", "ettm1": "0.376 / 0.380"}),
}

sweep = Sweep(
    [
        Grid(
            label,
            paloma(data, model__rotation=rotation, model__scaling=scaling),
            {"horizon": HORIZONS, "seed": SEEDS},
            published=published[data],
        )
        for data in ("etth1", "ettm1")
        for label, (rotation, scaling, published) in VARIANTS.items()
    ]
).versus("whole")

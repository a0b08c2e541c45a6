"""Fern without its parts, at horizon 192, on a shortened recipe."""

from recipes import SEEDS, experiment

from jaxcast.experiment import Grid, Sweep

BASES = {
    "lorenz63": experiment("fern_lorenz63_fixed", horizon=192, train__max_epochs=10),
    "etth2": experiment("fern_etth1", horizon=192, data__name="etth2", model__reflections=8),
}
# The change, and the published MSE.
VARIANTS = {
    "whole": ({}, {"lorenz63": "2.06", "etth2": "11.19"}),
    "no rotation, no K": ({"model.reflections": 0, "model.koopman": False}, {"lorenz63": "3.02"}),
    "no patches": ({"model.patch": None}, {"etth2": "13.78"}),
    "no encoder": ({"model.rounds": 0}, {"etth2": "408"}),
}

sweep = Sweep(
    [
        Grid(label, base.override(change), {"seed": SEEDS}, published=published.get(data, ""))
        for data, base in BASES.items()
        for label, (change, published) in VARIANTS.items()
    ],
    metrics=["mse", "swd", "crps"],
)

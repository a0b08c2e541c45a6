"""The published Fern without its parts, at horizon 192."""

from recipes import PAPER_SEEDS, experiment

from jaxcast.data import Benchmark
from jaxcast.experiment import Grid, Sweep

ETTH2 = Benchmark("etth2", shares=(0.7, 0.1), isolated=True, scale="original")
BASES = {
    "lorenz63": experiment("fern_lorenz63_published", horizon=192),
    "etth2": experiment("fern_lorenz63_published", horizon=192, data=ETTH2),
}
# The change, and the published MSE.
VARIANTS = {
    "whole": ({}, {"lorenz63": "2.06 / 0.33", "etth2": "11.19"}),
    "no rotation": ({"model.reflections": 0}, {"lorenz63": "3.02 / 0.91"}),
    "no patches": ({"model.patch": None}, {"etth2": "13.78"}),
    "no encoder": ({"model.rounds": 0}, {"etth2": "51.08"}),
}

sweep = Sweep(
    [
        Grid(label, base.override(change), {"seed": PAPER_SEEDS}, published=paper.get(data, ""))
        for data, base in BASES.items()
        for label, (change, paper) in VARIANTS.items()
    ],
    metrics=["mse", "swd"],
).versus("whole")

"""Fern's table of real data: lookback and horizon 336, split 70 / 20 / 10, in original units."""

from recipes import baseline, experiment

from jaxcast.experiment import Grid, Sweep

# The revised paper's MSE for Fern and for DLinear.
PUBLISHED = {"etth1": ("10.97", "10.39"), "ettm1": ("8.97", "9.71"), "ettm2": ("13.06", "12.20")}

grids = []
for data, (fern, dlinear) in PUBLISHED.items():
    base = experiment("fern_etth1", data__name=data)
    seeds = {"seed": [0, 1, 2] if data == "etth1" else [0]}
    grids += [
        Grid("Fern", base, seeds, published=fern),
        Grid("DLinear", baseline("dlinear", base, train__max_epochs=4), seeds, published=dlinear),
    ]

sweep = Sweep(grids, metrics=["mse", "swd"])

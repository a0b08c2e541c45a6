"""Paloma's main table: twelve data sets at lookback 96."""

from recipes import SEEDS, paloma, paloma_published

from jaxcast.data import BENCHMARKS
from jaxcast.experiment import Grid, Sweep

PUBLISHED = {
    "etth1": "0.421 / 0.416",
    "etth2": "0.361 / 0.386",
    "ettm1": "0.363 / 0.372",
    "ettm2": "0.267 / 0.308",
    "weather": "0.231 / 0.262",
    "electricity": "0.166 / 0.251",
    "traffic": "0.461 / 0.260",
    "solar": "0.197 / 0.234",
    "pems03": "0.094 / 0.194",
    "pems04": "0.085 / 0.182",
    "pems07": "0.078 / 0.164",
    "pems08": "0.111 / 0.194",
}

grids = []
for data, published in PUBLISHED.items():
    axes = {"horizon": BENCHMARKS[data].horizons, "seed": SEEDS if data.startswith("ett") else [0]}
    grids.append(Grid("Paloma", paloma(data), axes, published=published))
    if data in ("etth1", "weather"):
        label, seeds = "Paloma, the authors' recipe", {"seed": axes["seed"]}
        grids += [
            Grid(label, paloma_published(data, horizon), seeds, published=published)
            for horizon in axes["horizon"]
        ]
    if data.startswith("ett"):
        label, axes = "Paloma, lookback chosen, seeds averaged", {"lookback": [96, 336], **axes}
        grids.append(Grid(label, paloma(data), axes, select=["lookback"], average_seeds=True))

sweep = Sweep(grids)

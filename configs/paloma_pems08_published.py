"""Paloma on PEMS08 with the authors' recipe. Each epoch takes about a minute on two cores."""

from recipes import paloma_published

from jaxcast.data import BENCHMARKS
from jaxcast.experiment import Grid, Sweep

LABEL, PUBLISHED = "Paloma, the authors' recipe", "0.111 / 0.194"

sweep = Sweep(
    [
        Grid(LABEL, paloma_published("pems08", horizon), published=PUBLISHED)
        for horizon in BENCHMARKS["pems08"].horizons
    ]
)

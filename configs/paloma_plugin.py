"""Four backbones on PEMS08, bare and behind Paloma's plug-in, with one recipe for each pair."""

from recipes import baseline, paloma

from jaxcast.data import BENCHMARKS
from jaxcast.experiment import Grid, Sweep
from jaxcast.models import PalomaPlugin

RECIPE = {"train__max_epochs": 20, "train__batch_size": 32, "train__max_validation_windows": 512}
WIDE = {"model__width": 256, "model__feed_forward": 256, "model__calendar": False}
# Changes to its ETTh1 settings, and the published mean of the bare backbone.
BACKBONES = {
    "DLinear": ({}, "0.379 / 0.416"),
    "FilterNet": ({}, ""),
    "iTransformer": (WIDE | {"train__learning_rate": 1e-3}, ""),
    "PatchTST": ({"model__dropout": 0.1, "train__learning_rate": 3e-3}, "0.280 / 0.321"),
}
HORIZONS = {"horizon": BENCHMARKS["pems08"].horizons}

grids = []
for label, (changes, published) in BACKBONES.items():
    bare = baseline(label.lower(), paloma("pems08"), **RECIPE, **changes)
    plugged = bare.override({"model": PalomaPlugin(bare.model, width=64, normalize=False)})
    grids += [
        Grid(label, bare, HORIZONS, published=published),
        Grid(f"{label} + plug-in", plugged, HORIZONS, versus=label),
    ]

sweep = Sweep(grids)

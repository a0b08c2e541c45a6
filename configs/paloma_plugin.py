"""Four backbones on PEMS08, bare and behind Paloma's plug-in, for the same number of steps."""

from recipes import baseline, paloma

from jaxcast.experiment import Grid, Sweep
from jaxcast.models import PalomaPlugin

PEMS08 = paloma("pems08")
CAPPED = {"train__max_epochs": 3, "train__max_validation_windows": 100}
# Horizons, windows in a batch, steps in an epoch, and the published mean of the bare backbone.
BACKBONES = {
    "dlinear": ([12, 24, 48, 96], 8, 700, "0.379 / 0.416"),
    "filternet": ([12], 8, 500, ""),
    "itransformer": ([12], 4, 500, ""),
    "patchtst": ([12], 2, 500, ""),
}

grids = []
for name, (horizons, batch, steps, published) in BACKBONES.items():
    bare = baseline(name, PEMS08, train__batch_size=batch, train__max_epoch_steps=steps, **CAPPED)
    if name == "itransformer":  # As its authors do on PEMS.
        bare = bare.override({"model.calendar": False})
    plugged = bare.override({"model": PalomaPlugin(bare.model, width=64, normalize=False)})
    label = type(bare.model).__name__
    grids += [
        Grid(label, bare, {"horizon": horizons}, published=published),
        Grid(f"{label} + plug-in", plugged, {"horizon": horizons}, versus=label),
    ]

sweep = Sweep(grids)

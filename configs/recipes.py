"""What the grids share: the experiments that they vary, and the usual axes."""

from pathlib import Path
from typing import Any

from jaxcast.experiment import Experiment, Grid, load_config
from jaxcast.models import NVAR

HORIZONS = [96, 192, 336, 720]
SEEDS = [0, 1, 2]
PAPER_SEEDS = [0, 1]
"""As many as Fern's paper has."""
# Dropout, batch size and learning rate.
_PUBLISHED_SETTINGS = {
    "etth1": {
        96: (0.5, 32, 5e-4),
        192: (0.5, 32, 5e-4),
        336: (0.5, 32, 7e-4),
        720: (0.5, 128, 3e-4),
    },
    "weather": {
        96: (0.3, 32, 4e-3),
        192: (0.5, 256, 7e-3),
        336: (0.5, 256, 7e-3),
        720: (0.5, 512, 1e-2),
    },
    "pems08": {12: (0.1, 32, 3e-3), 24: (0, 64, 4e-3), 48: (0, 32, 3e-3), 96: (0, 32, 3e-3)},
}


def experiment(name: str, **changes: Any) -> Experiment:
    """One of experiments/, with settings changed. Write `train__loss` for "train.loss"."""
    base = load_config(Path(__file__).parent.parent / "experiments" / f"{name}.py")
    return base.override({key.replace("__", "."): value for key, value in changes.items()})


def baseline(name: str, like: Experiment, **changes: Any) -> Experiment:
    """A model's ETTh1 recipe on another experiment's data, trained on the MSE that is scored."""
    protocol = {"data": like.data, "lookback": like.lookback, "horizon": like.horizon}
    squared = {
        "train__loss": "mse",
        "train__horizon_decay": 0,
        "train__criterion": "loss",
        "train__max_validation_windows": 512,
    }
    return experiment(f"{name}_etth1", **(protocol | squared | changes))


def nvar_grid(label: str, like: Experiment, models: list[NVAR]) -> Grid:
    """NVAR is sensitive to its settings and quick to fit, so validation chooses among several."""
    base = Experiment(NVAR(), like.data, lookback=like.lookback, horizon=like.horizon)
    return Grid(label, base, {"model": models}, select=["model"])


def paloma(data: str, **changes: Any) -> Experiment:
    """The short recipe for a benchmark. Those for sets that we have not run are untuned."""
    if data == "etth1":
        return experiment("paloma_etth1", **changes)
    recipe = {"model__dropout": 0.3, "train__learning_rate": 4e-3, "train__horizon_decay": 0.35}
    recipe |= {"train__max_epochs": 4, "train__criterion": "loss"}
    if data.startswith("ettm"):
        recipe |= {"train__batch_size": 128}
    elif data == "weather":
        recipe |= {"train__max_validation_windows": 1000, "model__normalize": False}
    elif data.startswith("pems"):  # Many small steps do more here than a wide model.
        recipe |= {"model__width": 64, "model__dropout": 0, "model__normalize": False}
        recipe |= {"train__max_epochs": 16, "train__batch_size": 4, "train__weight_decay": 0.05}
        recipe |= {"train__loss": "l1l2", "train__horizon_decay": 0.5}
        recipe |= {"train__max_validation_windows": 400}
    elif data != "etth2":
        recipe |= {"train__batch_size": 8, "train__max_validation_windows": 200}
        recipe |= {"model__dropout": 0, "model__normalize": data in ("electricity", "traffic")}
    return experiment("paloma_etth1", **({"data": data} | recipe | changes))


def paloma_published(data: str, horizon: int) -> Experiment:
    """The authors' settings, which differ by horizon."""
    dropout, batch, rate = _PUBLISHED_SETTINGS[data][horizon]
    changes = {"model__dropout": dropout, "train__batch_size": batch, "train__learning_rate": rate}
    if data == "weather":
        changes |= {"model__width": 128, "model__normalize": horizon == 96}
        changes |= {"train__max_validation_windows": 1000}
    elif data == "pems08":
        changes |= {"model__width": 512, "model__normalize": False}
    return experiment("paloma_etth1_published", data=data, horizon=horizon, **changes)

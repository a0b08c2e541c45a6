"""The flags that `forecast` and `backtest` share, as arguments for the library."""

from argparse import Namespace
from typing import Any

from jaxcast.evaluation.frames import Bands
from jaxcast.experiment.config import Experiment, find_config, run_config
from jaxcast.tables.layout import Layout

READING = tuple(vars(Layout()))
CHOOSING = (
    "horizon",
    "model",
    "period",
    "lookback",
    "steps",
    "lyapunov",
    "seed",
    "bounds",
    "holidays",
    "pretrained",
)


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def forecaster_options(arguments: Namespace) -> dict[str, Any]:
    return given(arguments, READING + CHOOSING) | _from_config(arguments)


def own_parts(arguments: Namespace) -> list[Any]:
    """The user's own model and methods, which loading needs to be given again."""
    options = _from_config(arguments)
    return [options.get("model"), *options.get("extra", ())]


def _from_config(arguments: Namespace) -> dict[str, Any]:
    """A config file sets `extra` to a list of methods, or builds an experiment, or both."""
    if arguments.config is None:
        return {}
    names = run_config(arguments.config)
    options = {"extra": names["extra"]} if isinstance(names.get("extra"), list | tuple) else {}
    if not options or any(isinstance(value, Experiment) for value in names.values()):
        options["model"] = find_config(names, Experiment, arguments.config).model
    return options


def bands(arguments: Namespace) -> dict[str, Any]:
    checked = Bands(arguments.level or [80, 95], arguments.quantiles or [])
    return {"level": checked.levels, "quantiles": checked.quantiles, "mean": arguments.mean}

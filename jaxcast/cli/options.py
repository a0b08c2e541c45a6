"""The flags that `forecast` and `backtest` share, as arguments for the library."""

from argparse import Namespace
from typing import Any

from jaxcast.data.tables.layout import Layout
from jaxcast.experiment import load_config
from jaxcast.forecaster.frames import Bands

READING = tuple(vars(Layout()))
CHOOSING = ("horizon", "model", "period", "lookback", "steps", "seed")


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def forecaster_options(arguments: Namespace) -> dict[str, Any]:
    model = own_model(arguments)
    return given(arguments, READING + CHOOSING) | ({"model": model} if model else {})


def own_model(arguments: Namespace) -> Any:
    if arguments.config is None:
        return None

    return load_config(arguments.config).model


def bands(arguments: Namespace) -> dict[str, Any]:

    checked = Bands(arguments.level or [80, 95], arguments.quantiles or [])
    return {"level": checked.levels, "quantiles": checked.quantiles}

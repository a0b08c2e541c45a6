"""The commands and their flags. Nothing here imports JAX, so that --help is instant."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from jaxcast import __version__
from jaxcast.errors import JaxcastError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        raise JaxcastError(f"{message} (see {self.prog} --help)")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def make_parser() -> tuple[Parser, dict[str, Parser]]:
    """The top-level parser and one for each command."""
    parser = Parser(prog="jaxcast", description="Long-horizon time-series forecasting in JAX.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, details: str = "") -> Parser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=details, allow_abbrev=False
        )

    forecast = command("forecast", "Forecast the series in a file, with intervals.")
    _add_table(forecast, horizon_required=False)
    forecast.add_argument(
        "--out", type=Path, metavar="FILE", help="default: CSV on standard output"
    )
    forecast.add_argument("--plot", type=Path, metavar="FILE", help=".png, .pdf or .svg")
    _add_series(forecast)
    forecast.add_argument(
        "--explain", type=Path, metavar="FILE",
        help="write the level, seasons, holidays and covariates that sum to the forecast",
    )  # fmt: skip
    forecast.add_argument(
        "--total-by", nargs="*", action="extend", metavar="COL",
        help="give totals for each value of these id columns; with none, of all series",
    )  # fmt: skip
    forecast.add_argument(
        "--total-over",
        metavar="UNIT",
        help="give totals by day, week, month, quarter, year or horizon",
    )
    forecast.add_argument("--save", type=Path, metavar="DIR", help="keep the fitted model")
    forecast.add_argument(
        "--load", type=Path, metavar="DIR",
        help="use a saved model, on FILE or else on its own history",
    )  # fmt: skip
    forecast.add_argument("--update", action="store_true", help="with --load: train on FILE too")

    backtest = command("backtest", "Forecast a file's last windows, beside seasonal naive.")
    _add_table(backtest, horizon_required=True)
    backtest.add_argument("--windows", type=count, default=1, help="back to back; default 1")
    backtest.add_argument(
        "--refit", type=count, nargs="?", const=1, default=0, metavar="N",
        help="fit again before every window, or every Nth",
    )  # fmt: skip
    _add_series(backtest)
    backtest.add_argument("--out", type=Path, metavar="DIR", help="for the tables and a plot")

    train = command(
        "train",
        "Train and score the experiment that a config file builds.",
        "Any setting can be overridden by a flag: --horizon 720 --seed 1 --train.max-epochs 2 "
        "--model.width 256. Running an interrupted command again resumes it.",
    )
    train.add_argument("--config", type=Path, required=True, metavar="FILE")
    train.add_argument("--out", type=Path, metavar="DIR", help="default: runs/<config>-<key>")
    train.add_argument("--settings", action="store_true", help="list the settings, and stop")
    hosts = train.add_argument_group("several hosts, each running this command")
    hosts.add_argument(
        "--coordinator", metavar="HOST:PORT", help="where process 0 listens; under Slurm, auto"
    )
    hosts.add_argument("--processes", type=count, default=1, metavar="N")
    hosts.add_argument("--process-id", type=int, default=0, metavar="I", help="from 0")
    hosts.add_argument("--timeout", type=count, default=60, metavar="SECONDS", help="default 60")

    evaluate = command("evaluate", "Score a run's best weights again.")
    _add_run(evaluate)
    evaluate.add_argument("--horizon", type=count, help="cut forecasts short or roll them out")
    evaluate.add_argument("--batch-size", type=count, help="windows at a time")
    evaluate.add_argument("--json", action="store_true", help="print JSON in place of a table")

    export = command("export", "Write a run's model as a jax.export artefact.")
    _add_run(export)
    export.add_argument("--out", type=Path, metavar="FILE", help="default: RUN/model.jaxexport")

    report = command("report", "Write report.html for a run, backtest, saved model or sweep.")
    _add_run(report)
    _add_series(report)
    report.add_argument("--figures", choices=("pdf", "png", "svg"), help="also save each figure")

    sweep = command(
        "sweep",
        "Run a grid of experiments and write its tables.",
        "A flag such as --train.max-epochs 1 overrides that setting in every run. Finished runs "
        "are skipped, so running an interrupted command again resumes it.",
    )
    sweep.add_argument("--config", type=Path, required=True, metavar="FILE")
    sweep.add_argument("--out", type=Path, metavar="DIR", help="default: runs/<config>")
    sweep.add_argument("--offline", action="store_true", help="skip data that needs a download")
    sweep.add_argument("--versus", metavar="ROW", help="test every row's MSE against this row's")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    simulate = command("simulate", "Write a trajectory of a chaotic system to a file.")
    simulate.add_argument("system", help="lorenz63, rossler, thomas, duffing, mackey_glass, ...")
    simulate.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv, .parquet")
    simulate.add_argument("--steps", type=count, help="rows to write")
    simulate.add_argument("--size", type=count, help="variables of lorenz96")
    simulate.add_argument("--start", type=float, nargs="+", metavar="X")
    simulate.add_argument("--parameters", nargs="+", default=[], metavar="NAME=VALUE")
    simulate.add_argument("--step-size", type=float)
    simulate.add_argument("--burn-in", type=int, help="integration steps to drop first")
    simulate.add_argument("--every", type=count, help="keep one step in this many")
    simulate.add_argument("--noise", type=float, default=0.0, help="share of each deviation")
    simulate.add_argument("--observe", nargs="+", default=[], metavar="CHANNEL")
    simulate.add_argument(
        "--shock", nargs="+", action="append", default=[], metavar=("ROW", "NAME=VALUE"),
        help="from that row on: a parameter (rho=35), a jump (jump=5,0,0) or system=NAME",
    )  # fmt: skip
    simulate.add_argument("--seed", type=int, default=0, help="of the noise")

    return parser, dict(commands.choices)


def _add_table(parser: Parser, horizon_required: bool) -> None:
    parser.add_argument(
        "file", type=Path, nargs=None if horizon_required else "?", metavar="FILE",
        help="CSV, TSV, Parquet or xlsx; wide or long",
    )  # fmt: skip
    parser.add_argument("--horizon", type=count, required=horizon_required, help="steps ahead")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("--level", type=float, **many, help="intervals; default 80 95")
    parser.add_argument("--quantiles", type=float, **many, metavar="Q", help="such as 0.1 0.9")
    parser.add_argument("--mean", action="store_true", help="add the mean, which can be summed")
    parser.add_argument("--holidays", metavar="REGION", help="a country, such as US or ES-MD")

    reading = parser.add_argument_group("reading, where the file does not settle it")
    reading.add_argument("--time", action="append", metavar="COL", help="again for a second part")
    ids = reading.add_mutually_exclusive_group()
    ids.add_argument("--id", **many, metavar="COL", help="the columns that name each row's series")
    ids.add_argument(
        "--no-id", dest="id", action="store_const", const=False, help="the table has no id column"
    )
    reading.add_argument("--target", **many, metavar="COL")
    reading.add_argument("--known", **many, metavar="COL", help="covariates known in advance")
    reading.add_argument("--timezone", metavar="ZONE", help="such as Europe/Berlin")
    reading.add_argument("--date-format", metavar="F", help="such as '%%d/%%m/%%Y %%H:%%M'")
    reading.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    reading.add_argument("--missing", **many, metavar="V", help="values that mean no reading")
    reading.add_argument("--duplicates", choices=("mean", "sum", "first", "last"))
    reading.add_argument("--absent", choices=("unknown", "zero"), help="a step without a value is")
    reading.add_argument("--per", choices=("hour", "day"), help="the step of irregular events")
    reading.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")

    choosing = parser.add_argument_group("choices, otherwise made from the data")
    choosing.add_argument("--model", help="smoothers, last_year, paloma, fern, linear, ...")
    choosing.add_argument(
        "--pretrained", metavar="NAME", help="a Chronos model for the blend: a hub name or a folder"
    )
    choosing.add_argument(
        "--bounds", nargs=2, metavar=("LOW", "HIGH"), help="each a number, auto or none"
    )
    choosing.add_argument("--period", type=count)
    choosing.add_argument("--lookback", type=count)
    choosing.add_argument("--steps", type=count, help="the most training steps")
    choosing.add_argument(
        "--lyapunov", type=float, metavar="RATE",
        help="the largest exponent of chaotic data, per unit of a numeric time or else per step",
    )  # fmt: skip
    choosing.add_argument("--seed", type=int)
    _add_own_model(choosing)


def _add_series(parser: Parser) -> None:
    parser.add_argument(
        "--series", nargs="+", action="extend", metavar="NAME",
        help="the series to draw, by unique_id; default: the largest",
    )  # fmt: skip


def _add_run(parser: Parser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the folder of a run")
    _add_own_model(parser)


def _add_own_model(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="the config file, if a model or method is your own",
    )


def parse_overrides(words: list[str]) -> dict[str, str]:
    """Turn `--train.max-epochs 2 --seed=1` into dotted setting names and their text."""
    overrides: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("--"):
            raise JaxcastError(f"unexpected argument {word!r}; settings are given as --name VALUE")
        name, has_value, value = word[2:].partition("=")
        value = value if has_value else next(remaining, "--")
        if value.startswith("--"):
            raise JaxcastError(f"--{name} is not a flag that works without a value")
        overrides[name.replace("-", "_")] = value
    return overrides

"""jaxcast simulate"""

from argparse import Namespace

import pandas as pd

from jaxcast import storage
from jaxcast.dynamics import Shock, simulate
from jaxcast.dynamics.catalogue import find_system
from jaxcast.errors import JaxcastError
from jaxcast.tables.writing import SUFFIXES, write_table

_PASSED_ON = ("steps", "start", "step_size", "burn_in", "every", "noise", "observe", "seed")


def run(arguments: Namespace) -> None:
    storage.check_file(arguments.out, SUFFIXES)
    trajectory = simulate(
        find_system(arguments.system, arguments.size),
        parameters={name: _number(text) for name, text in _pairs(arguments.parameters).items()},
        shocks=[_shock(*words) for words in arguments.shock],
        **{name: getattr(arguments, name) for name in _PASSED_ON},
    )
    table = pd.DataFrame(trajectory.values, columns=list(trajectory.names))
    table.insert(0, "time", trajectory.times.round(12))
    write_table(table, arguments.out)
    print(f"wrote {len(table):,} steps to {arguments.out}")


def _shock(row: str, *words: str) -> Shock:
    changes = _pairs(list(words))
    system, jump = changes.pop("system", None), changes.pop("jump", None)
    parameters = {name: _number(text) for name, text in changes.items()}
    jump = tuple(map(_number, jump.split(","))) if jump else ()
    return Shock(int(_number(row)), parameters, jump, system)


def _pairs(words: list[str]) -> dict[str, str]:
    for word in words:
        if "=" not in word:
            raise JaxcastError(f"expected NAME=VALUE, not {word!r}")
    return dict(word.split("=", 1) for word in words)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise JaxcastError(f"expected a number, not {text!r}") from None

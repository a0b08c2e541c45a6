"""The named systems."""

import math
from collections.abc import Sequence

import numpy as np

from jaxcast.dynamics import fields
from jaxcast.dynamics.systems import System, VectorField
from jaxcast.errors import JaxcastError, unknown_name

SETTLING_LYAPUNOV_TIMES = 20
"""After this long, a trajectory has forgotten its start."""
_STEPS_PER_PERIOD = 50

_SPROTT_BOOK = "Sprott 2003, appendix A"
_SPROTT_FLOWS = "Sprott 1994"


def _timed(
    vector_field: VectorField,
    start: Sequence[float] | np.ndarray,
    parameters: dict[str, float],
    period: float,
    exponent: float,
    source: str,
    every: int = 4,
    delay: float = 0.0,
) -> System:
    """A system that is recorded on its own time scale: the mean `period` of its oscillations."""
    step_size = period / (_STEPS_PER_PERIOD * every)
    burn_in = every * math.ceil(SETTLING_LYAPUNOV_TIMES / (exponent * step_size * every))
    return System(
        vector_field, tuple(start), parameters, step_size, burn_in=burn_in,
        lyapunov_exponent=exponent, every=every, delay=delay, source=source,
    )  # fmt: skip


def lorenz96(size: int = 6) -> System:
    if size < 4:
        raise JaxcastError(f"lorenz96 needs at least 4 variables, not {size}")
    start = (8.01, *[8.0] * (size - 1))
    return System(fields.lorenz96, start, {"forcing": 8.0}, 0.007, 55_000, source="Lorenz 1996")


_RING = 2 * np.pi * np.arange(24) / 24

# Fern's paper fixes the steps and the counts of the first four.
# fmt: off
SYSTEMS = {
    "lorenz63": System(
        fields.lorenz63, (1.0, 0.98, 1.1), {"sigma": 10.0, "rho": 28.0, "beta": 8 / 3},
        steps=36_000, lyapunov_exponent=0.906, source=f"Lorenz 1963; {_SPROTT_BOOK}",
    ),
    "rossler": System(
        fields.rossler, (1.0, 1.0, 1.0), {"a": 0.2, "b": 0.2, "c": 5.7},
        steps=36_000, lyapunov_exponent=0.071, source=f"Rössler 1976; {_SPROTT_BOOK}",
    ),
    "chua": System(
        fields.chua, (0.1, 0.0, 0.0), {"a": 15.6, "b": 28.0, "m0": -8 / 7, "m1": -5 / 7},
        step_size=0.005, steps=36_000, burn_in=1_000, source="Chua, Komuro and Matsumoto 1986",
    ),
    "lorenz96": lorenz96(),
    "chen": _timed(
        fields.chen, (-10, 0, 37), {"a": 35, "b": 3, "c": 28},
        period=0.45, exponent=2.027, source=f"Chen and Ueta 1999; {_SPROTT_BOOK}",
    ),
    "halvorsen": _timed(
        fields.halvorsen, (-5, 0, 0), {"a": 1.27},
        period=1.1, exponent=0.790, source=_SPROTT_BOOK,
    ),
    "burke_shaw": _timed(
        fields.burke_shaw, (0.6, 0, 0), {"u": 10, "v": 13},
        period=0.45, exponent=2.250, source=f"Shaw 1981; {_SPROTT_BOOK}",
    ),
    "lorenz84": _timed(
        fields.lorenz84, (0, 0, 1.3), {"a": 0.25, "b": 4, "f": 8, "g": 1},
        period=1.4, exponent=0.167, source=f"Lorenz 1984; {_SPROTT_BOOK}",
    ),
    "rabinovich_fabrikant": _timed(
        fields.rabinovich_fabrikant, (-1, 0, 0.5), {"alpha": 1.1, "gamma": 0.87},
        period=2.5, exponent=0.198, source=f"Rabinovich and Fabrikant 1979; {_SPROTT_BOOK}",
    ),
    "thomas": _timed(
        fields.thomas, (0.1, 0, 0), {"b": 0.18},
        period=28, exponent=0.035, source=f"Thomas 1999; {_SPROTT_BOOK}",
    ),
    "windmi": _timed(
        fields.windmi, (0, 0.8, 0), {"a": 0.7, "b": 2.5},
        period=6, exponent=0.076, source=f"Horton, Weigel and Sprott 2001; {_SPROTT_BOOK}",
    ),
    "sprott_b": _timed(
        fields.sprott_b, (0.05, 0.05, 0.05), {}, period=5, exponent=0.210, source=_SPROTT_FLOWS,
    ),
    "sprott_f": _timed(
        fields.sprott_f, (0.05, 0.05, 0.05), {}, period=7, exponent=0.117, source=_SPROTT_FLOWS,
    ),
    "sprott_h": _timed(
        fields.sprott_h, (0.05, 0.05, 0.05), {}, period=7, exponent=0.117, source=_SPROTT_FLOWS,
    ),
    "sprott_s": _timed(
        fields.sprott_s, (0.05, 0.05, 0.05), {}, period=3, exponent=0.188, source=_SPROTT_FLOWS,
    ),
    "duffing": _timed(
        fields.duffing, (0.2, 0), {"damping": 0.25, "drive": 0.4, "omega": 1},
        period=8, exponent=0.157, source=f"Holmes 1979; {_SPROTT_BOOK}",
    ),
    "ueda": _timed(
        fields.ueda, (2.5, 0), {"damping": 0.05, "drive": 7.5, "omega": 1},
        period=3, exponent=0.103, source=f"Ueda 1979; {_SPROTT_BOOK}",
    ),
    "van_der_pol": _timed(
        fields.van_der_pol, (-1.9, 0), {"b": 3, "drive": 5, "omega": 1.788},
        period=3, exponent=0.193, source=f"van der Pol 1926; {_SPROTT_BOOK}",
    ),
    "mackey_glass": _timed(
        fields.mackey_glass, (1.2,), {"beta": 0.2, "gamma": 0.1, "n": 10}, delay=17, every=2,
        period=43, exponent=0.0052, source="Mackey and Glass 1977; Farmer 1982",
    ),
    "hyper_lorenz": _timed(
        fields.hyper_lorenz, (1, 1, 1, 1), {"sigma": 10, "rho": 28, "beta": 8 / 3, "r": -1},
        period=1.0, exponent=0.338, source="Wang and Wang 2008",
    ),
    "kuramoto_sivashinsky": _timed(
        fields.kuramoto_sivashinsky, np.cos(_RING) * (1 + np.sin(_RING)) + np.sin(3 * _RING) / 3,
        {"length": 22}, every=32,
        period=30, exponent=0.048, source="Cvitanović, Davidchack and Siminos 2010",
    ),
}
# fmt: on


def find_system(system: str | System, size: int | None = None) -> System:
    """A system by name. Only lorenz96 comes in other sizes."""
    if system == "lorenz96" and size is not None:
        return lorenz96(size)
    if isinstance(system, str) and system not in SYSTEMS:
        raise unknown_name("system", system, SYSTEMS)
    found = SYSTEMS[system] if isinstance(system, str) else system
    if size not in (None, len(found.start)):
        raise JaxcastError(f"this system has {len(found.start)} variables, not {size}")
    return found

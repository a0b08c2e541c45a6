"""The one exception that means "your input is wrong", as opposed to a bug."""

import difflib
from collections.abc import Iterable, Sequence
from typing import SupportsInt


class JaxcastError(ValueError):
    """A problem that the user can fix. The command line prints its message and nothing else."""


class TooFewRowsError(JaxcastError):
    """A method cannot learn from so short a history, though another may."""


class TerminatedError(JaxcastError):
    """A scheduler has asked the job to stop."""


def missing_extra(feature: str, extra: str) -> JaxcastError:
    """An error for a feature whose optional libraries are not installed."""
    return JaxcastError(f'{feature} needs more libraries: install jaxcast with its "{extra}" extra')


def first_line(error: Exception) -> str:
    """Another library's error, cut to fit in one of our messages."""
    return str(error).strip().partition("\n")[0][:200]


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, for a message."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def counted(count: SupportsInt, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{int(count):,} {noun}" + "s" * (int(count) != 1)


def unknown_name(kind: str, name: object, known: Iterable[object]) -> JaxcastError:
    """An error for a name that is not among `known`, with the nearest match or the choices."""
    choices = [str(choice) for choice in known]
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.75)
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {listed}"
    return JaxcastError(f"unknown {kind} {name!r}; {hint}")

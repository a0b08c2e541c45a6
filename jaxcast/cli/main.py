"""The entry point: runs one command, and turns mistakes into one line and an exit code."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from jaxcast.cli.parser import make_parser, parse_overrides
from jaxcast.errors import JaxcastError, TerminatedError, first_line, unknown_name

_TAKES_OVERRIDES = ("train", "sweep")


def console(*command: str) -> NoReturn:
    """As a whole process."""
    # After a damaged checkpoint, Orbax's unfinished reads would print tracebacks of their own.
    sys.unraisablehook = lambda _: None
    gc.set_threshold(100_000)  # Imports and tracing make many objects, and little garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may be in any script, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    code = main([*command, *sys.argv[1:]])
    if code and "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        os._exit(code)  # JAX's exit handler would wait for the lost process, and then abort.
    gc.freeze()  # Spares the exit a last collection.
    sys.exit(code)


def main(words: Sequence[str]) -> int:
    logger, handler = logging.getLogger("jaxcast"), logging.StreamHandler()
    level, logger.propagate = logger.level, False
    handler.addFilter(_first_time_only())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # Orbax logs, at length, the failures that it also raises.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    try:
        _run(words)
    except (JaxcastError, OSError) as error:
        print(f"jaxcast: {error}", file=sys.stderr)
        return 128 + signal.SIGTERM if isinstance(error, TerminatedError) else 1
    except KeyboardInterrupt:
        print("jaxcast: interrupted", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = True
    return 0


def _first_time_only() -> Callable[[logging.LogRecord], bool]:
    """A backtest would repeat a warning at each of its windows."""
    shown: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeat = record.levelno >= logging.WARNING and record.getMessage() in shown
        shown.add(record.getMessage())
        return not is_repeat

    return is_new


def _run(words: Sequence[str]) -> None:
    parser, commands = make_parser()
    arguments, rest = parser.parse_known_args(words)
    if arguments.command in _TAKES_OVERRIDES:
        arguments.overrides = parse_overrides(rest)
    elif rest:
        raise unknown_name("flag", rest[0], commands[arguments.command]._option_string_actions)

    from jaxcast import runtime  # Only now, as it imports JAX.

    runtime.enable_compilation_cache()
    try:
        importlib.import_module(f"jaxcast.cli.{arguments.command}").run(arguments)
    except (RuntimeError, ValueError, MemoryError) as error:
        if not runtime.is_out_of_memory(error):
            raise
        raise JaxcastError(
            f"out of memory ({first_line(error)}); use a smaller batch or model, or fewer series"
        ) from None

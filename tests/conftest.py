import logging
import os

import jax
import pytest
from hypothesis import settings

# For the workers and the processes that tests start: idle BLAS threads spin, and starve the rest.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# On a GPU, the first process would otherwise take three quarters of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
jax.config.update("jax_numpy_rank_promotion", "raise")


SLOW_FILES = (
    "project",
    "updates",
    "forecaster",
    "scaling",
    "chaos",
    "odd_series",
    "model_contract",
)


def pytest_collection_modifyitems(items):
    """The slow files go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOW_FILES)


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    """No test reads the user's data or cache. Processes that tests start share one cache."""
    cache = tmp_path_factory.getbasetemp() / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("JAXCAST_DATA", raising=False)
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(cache / "jax"))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        jax.config.update("jax_compilation_cache_dir", str(cache / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        yield


@pytest.fixture
def float32():
    """For tests that call Flax or JAX themselves, where a GPU would round products' inputs."""
    with jax.default_matmul_precision("float32"):
        yield


@pytest.fixture
def read(tmp_path, caplog):
    """Reads a file's text or bytes into a panel, with the log in `caplog`."""
    from jaxcast.tables.layout import Layout
    from jaxcast.tables.panel import read_panel
    from jaxcast.tables.reading import read_table

    caplog.set_level(logging.INFO, "jaxcast")

    def run(content, **layout):
        file = tmp_path / "x.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_panel(read_table(file), Layout(**layout)).panel

    return run


@pytest.fixture
def command(capsys):
    """Runs the command line in this process. Returns its exit code, output and messages."""
    from jaxcast.cli.main import main

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def refused(command):
    """Runs a command that must fail, and returns its one-line error."""

    def run(*words):
        code, _, messages = command(*words)
        assert code == 1
        assert "Traceback" not in messages
        assert messages.splitlines()[-1].startswith("jaxcast: ")
        return messages.splitlines()[-1]

    return run

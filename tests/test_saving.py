"""Saves and caches beside other processes, and after a full disk."""

import os
import subprocess
import sys

import numpy as np

from jaxcast.training import checkpoint


def python(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_load_that_a_save_overtakes_gives_the_new_arrays(tmp_path, monkeypatch):
    checkpoint.save_checkpoint(tmp_path, {"x": np.zeros(3)}, {})
    load = checkpoint._load

    def overtaken(save):
        monkeypatch.setattr(checkpoint, "_load", load)
        checkpoint.save_checkpoint(tmp_path, {"x": np.ones(3)}, {})
        return load(save)

    monkeypatch.setattr(checkpoint, "_load", overtaken)
    assert checkpoint.load_checkpoint(tmp_path)[0]["x"].tolist() == [1, 1, 1]


def test_saving_leaves_logging_alone(tmp_path):
    code = f"""
import logging, pathlib, numpy
from jaxcast.training.checkpoint import load_checkpoint, save_checkpoint
save_checkpoint(folder := pathlib.Path({str(tmp_path)!r}), {{"x": numpy.ones(3)}}, {{}})
load_checkpoint(folder)
assert not logging.getLogger().handlers
"""
    assert python(code) == ""


def test_a_cache_entry_that_was_cut_short_is_replaced(tmp_path):
    code = f"""
import pathlib, jax
from jaxcast import runtime
runtime.enable_compilation_cache()
double = jax.jit(lambda x: 2 * x)
double(1.0)
(entry,) = pathlib.Path({str(tmp_path)!r}).rglob("*lambda*-cache")
whole = entry.stat().st_size
entry.write_bytes(entry.read_bytes()[: whole // 4])
jax.clear_caches()
assert double(1.0) == 2
assert entry.stat().st_size > whole // 2
"""
    assert python(code, XDG_CACHE_HOME=str(tmp_path)) == ""

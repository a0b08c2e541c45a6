"""Saves, caches and other output: beside other processes, after a full disk, and to URLs."""

import io
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from samples import meter, write_config

from jaxcast import Forecaster, JaxcastError, compilation_cache
from jaxcast.cli.main import main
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


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    for name, used in (("a", 3), ("b", 1), ("c", 2)):
        (entry := tmp_path / f"{name}-cache").write_bytes(bytes(100))
        os.utime(entry, (used, 0))
    compilation_cache.trim(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache"]


def test_a_job_of_several_processes_uses_only_a_cache_that_the_user_set(monkeypatch):
    usual = jax.config.jax_compilation_cache_dir
    compilation_cache.leave_own_cache()
    assert jax.config.jax_compilation_cache_dir == usual
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    compilation_cache.leave_own_cache()
    left = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", usual)
    assert left is None


def test_a_url_is_refused_and_no_folder_is_named_after_it(refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    meter(48).to_csv("x.csv", index=False)
    config = write_config(tmp_path, "experiment = TINY\nsweep = Sweep([Grid('x', TINY)])")
    for words in (
        ("train", "--config", config, "--out"),
        ("sweep", "--config", config, "--out"),
        ("simulate", "lorenz63", "--out"),
        ("backtest", "x.csv", "--horizon", 2, "--out"),
        ("forecast", "x.csv", "--horizon", 2, "--out"),
        ("forecast", "x.csv", "--horizon", 2, "--save"),
        ("forecast", "--horizon", 2),
    ):
        assert "gs://bucket/a.csv is a URL" in refused(*words, "gs://bucket/a.csv")
    with pytest.raises(JaxcastError, match="is a URL"):
        Forecaster(2, model="seasonal_naive").fit("x.csv").save("s3://bucket/model")
    assert not list(tmp_path.glob("*:"))


def test_redirected_csv_has_single_line_ends_on_windows(tmp_path, monkeypatch):
    meter(48).to_csv(file := tmp_path / "x.csv", index=False)
    monkeypatch.setattr(os, "linesep", "\r\n")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), newline="\r\n"))
    assert main(["forecast", str(file), "--horizon", "2", "--model", "seasonal_naive"]) == 0
    sys.stdout.flush()
    written = sys.stdout.buffer.getvalue()
    assert written.count(b"\r") == written.count(b"\r\n") == 5

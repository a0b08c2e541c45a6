"""Several devices, processes and Dask workers, all on loopback; precision; and export."""

import json
import os
import socket
import subprocess
import sys
import threading
import time

import distributed
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from samples import TINY, write_config

from jaxcast import JaxcastError, runtime
from jaxcast.dynamics import SYSTEMS
from jaxcast.dynamics.integrator import integrate
from jaxcast.evaluation.predict import predict
from jaxcast.experiment import Grid, Run, Sweep, run_experiment, run_sweep

UNEVEN = TINY.override({"train.batch_size": 33})


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    run_experiment(UNEVEN, folder)
    return Run.load(folder)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def start_training(folder, *words, **environment):
    command = [
        sys.executable,
        "-m",
        "jaxcast.train",
        "--config",
        folder / "config.py",
        "--out",
        folder / "run",
    ]
    environment["JAX_PLATFORMS"] = "cpu"  # Two processes cannot share one GPU in a job.
    return subprocess.Popen(
        [*command, "--train.batch-size", "33", *map(str, words)],
        env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
    )  # fmt: skip


def start_pair(folder, *words):
    job = ("--coordinator", free_address(), "--processes", 2, *words)
    return [start_training(folder, *job, "--process-id", number) for number in range(2)]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="starting weights differ by platform")
@pytest.mark.parametrize("spread", ["devices", "processes"])
def test_two_give_the_scores_of_one(alone, tmp_path, spread):
    write_config(tmp_path)
    jobs = (
        start_pair(tmp_path)
        if spread == "processes"
        else [start_training(tmp_path, JAX_NUM_CPU_DEVICES="2")]
    )
    for job in jobs:
        messages = job.communicate(timeout=90)[1]
        assert job.returncode == 0, messages
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    expected = alone.folder.read("metrics")["test"]
    assert metrics["devices"] == 2
    assert metrics["test"] == pytest.approx(expected, rel=1e-3)
    assert Run.load(tmp_path / "run").evaluate()["test"] == pytest.approx(metrics["test"], rel=1e-4)


def test_a_lost_process_ends_the_other_with_a_message(tmp_path):
    write_config(tmp_path)
    first, second = start_pair(tmp_path, "--train.max-epochs", 10_000, "--timeout", 30)
    watchdog = threading.Timer(150, first.kill)  # A hang must fail the test, not stall the suite.
    watchdog.start()
    try:
        next(line for line in first.stderr if line.startswith("epoch 2"))
        second.kill()
        messages = first.communicate(timeout=100)[1]
    finally:
        watchdog.cancel()
        for job in (first, second):
            job.kill()
            job.communicate()
    assert first.returncode == 1
    assert messages.splitlines()[-1].startswith("jaxcast: lost another process")


def test_an_unreachable_coordinator_or_scheduler_is_named(refused, tmp_path, monkeypatch):
    words = (
        "--config",
        write_config(tmp_path),
        "--processes",
        2,
        "--process-id",
        1,
        "--timeout",
        1,
    )
    assert "no coordinator answered" in refused("train", *words, "--coordinator", free_address())
    monkeypatch.setattr("jaxcast.experiment.cluster.TIMEOUT_SECONDS", 1)
    with pytest.raises(JaxcastError, match="no working Dask cluster"):
        run_sweep(Sweep([Grid("x", TINY)]), tmp_path / "sweep", scheduler=free_address())


def test_a_sweep_on_dask_survives_a_killed_worker(tmp_path):
    sweep = Sweep([Grid("x", UNEVEN, {"seed": [0, 1, 2]})])
    local = run_sweep(sweep, tmp_path / "local")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "threads_per_worker": 1,
        "n_workers": 1,
    }
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    with distributed.LocalCluster(**options) as cluster:
        victim = cluster.workers[0].pid

        def kill_once_it_is_running():
            deadline = time.monotonic() + 100
            while (
                not list(tmp_path.glob("dask/runs/*/config.json")) and time.monotonic() < deadline
            ):
                time.sleep(0.01)
            os.kill(victim, 9)

        threading.Thread(target=kill_once_it_is_running, daemon=True).start()
        remote = run_sweep(sweep, tmp_path / "dask", scheduler=cluster.scheduler_address)
        assert cluster.workers[0].pid != victim
    pd.testing.assert_frame_equal(*(x.drop(columns="train_seconds") for x in (local, remote)))


def test_bfloat16_is_recorded_and_close(alone, tmp_path):
    mse = run_experiment(UNEVEN.override({"precision": "bfloat16"}), tmp_path)["test"]["mse"]
    assert Run.load(tmp_path).problem.experiment.precision == "bfloat16"
    assert mse == pytest.approx(alone.folder.read("metrics")["test"]["mse"], rel=0.05)
    with runtime.precision("bfloat16"):  # A CPU ignores the request, so look at the program.
        forward = jax.jit(alone.problem.model.apply)
        program = forward.lower(alone.variables, alone.problem.windows("test").single(0)).as_text()
    assert program.count("lhs_precision_type = bf16") == program.count("dot_general") > 0


def test_products_are_in_float32_unless_the_caller_says_otherwise():
    def program():
        traced = []
        runtime.jit()(lambda x: traced.append(str(jax.make_jaxpr(jnp.matmul)(x, x))))(np.eye(2))
        return traced[0]

    assert "HIGHEST" in program()
    with runtime.precision("tensorfloat32"):
        assert "HIGHEST" not in program()


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_integrator_lowers_for_accelerators(name):
    system = SYSTEMS[name]
    parameters = {key: np.full(4, value, np.float32) for key, value in system.parameters.items()}
    flow = system.flow(system.step_size)
    run = jax.jit(lambda start: integrate(flow, start, parameters, system.step_size, 0, 10, 2))
    lowered = jax.export.export(run, platforms=["cuda", "tpu"])(
        np.ones((flow.remembered * flow.size, 4), np.float32)
    )
    assert lowered.out_avals[1].shape == (10, len(system.start), 4)


def test_an_exported_model_needs_only_jax_and_matches_predict(alone, command, tmp_path):
    track, windows = alone.problem.dataset.splits["test"][0], alone.problem.windows("test")
    clock = track.context - 48 + np.arange(5, dtype=np.int32)
    values = np.stack([track.values[:, start : start + 48] for start in clock]).astype(np.float32)
    scaler = alone.problem.scaler
    scored = predict(alone.problem.model, alone.variables, windows)[:5]
    expected = scored * scaler.deviation[:, None] + scaler.mean[:, None]
    np.testing.assert_allclose(alone.predict(values, clock), expected, atol=1e-4)

    assert command("export", alone.folder.path, "--out", tmp_path / "model")[0] == 0
    np.savez(tmp_path / "case.npz", values, clock, expected)
    script = """
import sys, jax, numpy as np
model = jax.export.deserialize(bytearray(open("model", "rb").read()))
values, clock, expected = np.load("case.npz").values()
for batch in (1, 5):
    forecast = model.call(values[:batch], clock[:batch])
    np.testing.assert_allclose(forecast, expected[:batch], atol=1e-4)
assert not {"jaxcast", "flax"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=200)

"""Several devices, processes and Dask workers, all on loopback; and export."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import distributed
import jax
import numpy as np
import pandas as pd
import pytest
from samples import TINY, write_config

from jaxcast import JaxcastError, hosts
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


def start_as_slurm_tasks(folder, *words):
    step = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "2", "SLURM_NODEID": "0"}
    step |= {"SLURM_STEP_TASKS_PER_NODE": "2"}
    host, port = free_address().split(":")
    step |= {"SLURM_STEP_NODELIST": host, "JAX_COORDINATOR_PORT": port}
    words = ("--coordinator", "auto", *words)
    return [start_training(folder, *words, **step, SLURM_PROCID=n, SLURM_LOCALID=n) for n in "01"]


def start_pair(folder, *words):
    job = ("--coordinator", free_address(), "--processes", 2, *words)
    return [start_training(folder, *job, "--process-id", number) for number in range(2)]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="starting weights differ by platform")
@pytest.mark.parametrize("spread", ["devices", "processes"])
def test_two_give_the_scores_of_one(alone, tmp_path, spread):
    write_config(tmp_path)
    jobs = (
        start_as_slurm_tasks(tmp_path)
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


def signal_the_second(folder, number):
    """Once a long job has trained for an epoch. Returns both exit codes, and the first's log."""
    first, second = start_pair(folder, "--train.max-epochs", 10_000, "--timeout", 30)
    watchdog = threading.Timer(150, first.kill)  # A hang must fail the test, not stall the suite.
    watchdog.start()
    try:
        lines = []
        for line in first.stderr:
            lines.append(line.strip())
            if line.startswith("epoch") and sum(x.startswith("epoch") for x in lines) == 2:
                second.send_signal(number)
        return [job.wait(timeout=60) for job in (first, second)], lines
    finally:
        watchdog.cancel()
        for job in (first, second):
            job.kill()
            job.communicate()


def test_sigterm_saves_and_stops_a_job_which_resumes_and_then_loses_a_process(tmp_path):
    write_config(tmp_path)
    codes, lines = signal_the_second(tmp_path, signal.SIGTERM)
    assert codes == [128 + signal.SIGTERM] * 2
    assert lines[-1].startswith("jaxcast: stopped by SIGTERM")
    epochs = sum(line.startswith("epoch") for line in lines)

    codes, lines = signal_the_second(tmp_path, signal.SIGKILL)
    assert next(line for line in lines if line.startswith("epoch")).startswith(
        f"epoch {epochs + 1}/"
    )
    assert codes[0] == 1
    assert lines[-1].startswith("jaxcast: lost another process")


@pytest.mark.parametrize(
    ("tasks", "visible", "more", "gpus"),
    [
        ("4(x2),2", "0,1,2,3", {}, [2, 3]),
        ("1,3(x2)", "0,1,2,3", {}, [1]),
        ("4(x3)", None, {}, [1]),
        ("2(x2),1", "0,1,2,3", {}, None),
        ("4(x3)", "3", {}, None),
        ("2(x3)", "2,3", {"SLURM_GPUS_PER_TASK": "2"}, None),
    ],
)
def test_the_second_task_of_a_slurm_node_gets_gpus_of_its_own(tasks, visible, more, gpus):
    step = {"SLURM_STEP_TASKS_PER_NODE": tasks, "SLURM_NODEID": "2", "SLURM_LOCALID": "1", **more}
    assert hosts.slurm_gpus(step | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {})) == gpus


@pytest.fixture
def cluster(monkeypatch):
    """What JAX finds around it; and the options of the job that it would then begin."""
    cluster = SimpleNamespace(found=(None, None, None, None), options=None)
    finder = "auto_detect_unset_distributed_params"
    monkeypatch.setattr(hosts.ClusterEnv, finder, lambda *_: cluster.found)
    monkeypatch.setattr(
        jax.distributed, "initialize", lambda *_, **x: setattr(cluster, "options", x)
    )
    return cluster


def test_a_tpu_pod_is_joined_unasked_at_one_address(cluster, monkeypatch):
    with pytest.raises(JaxcastError, match="found no cluster"):
        hosts.Place.find("auto", 1, 0, 1)
    cluster.found = ("127.0.0.1", 4, 0, None)
    with pytest.raises(JaxcastError, match="HOST:PORT"):
        hosts.Place.find("auto", 1, 0, 1)
    cluster.found = ("127.0.0.1:8476", 4, 0, None)
    monkeypatch.setattr(hosts.cloud_tpu_init, "running_in_cloud_tpu_vm", False)
    assert hosts.Place.find(None, 1, 0, 1) is None
    monkeypatch.setattr(hosts.cloud_tpu_init, "running_in_cloud_tpu_vm", True)
    with hosts.joined(hosts.Place.find(None, 1, 0, 1)):
        assert cluster.options["coordinator_bind_address"] == "127.0.0.1:8476"
    cluster.found = ("127.0.0.1:8476", 1, 0, None)
    assert hosts.Place.find(None, 1, 0, 1) is None


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("UNKNOWN: Gloo all-reduce failed: Connection closed by peer", "lost another process"),
        ("RESOURCE_EXHAUSTED: NCCL could not allocate 9 bytes", "out of memory"),
        ("INTERNAL: a kernel failed", None),
    ],
)
def test_only_a_lost_process_is_reported_as_one(cluster, refused, monkeypatch, failure, message):
    def fail(*_):
        raise jax.errors.JaxRuntimeError(failure)

    monkeypatch.setattr("jaxcast.cli.train._train", fail)
    words = ("train", "--config", "any.py", "--coordinator", "127.0.0.1:1", "--processes", 2)
    if message:
        assert message in refused(*words)
    else:
        with pytest.raises(jax.errors.JaxRuntimeError):
            refused(*words)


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

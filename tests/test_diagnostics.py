import base64
import re

import numpy as np
import pytest
from samples import TINY, meter

from jaxcast import Forecaster, diagnostics
from jaxcast.data import Simulation
from jaxcast.diagnostics import Probe
from jaxcast.diagnostics.phase import CONTROLS
from jaxcast.diagnostics.report import write_report
from jaxcast.dynamics import Shock, simulate
from jaxcast.experiment import Experiment, Grid, Run, Sweep, run_experiment, run_sweep
from jaxcast.models import Fern
from jaxcast.training import Recipe

STEP = np.arange(2400)
CYCLE = np.sin(2 * np.pi * STEP / 24)


@pytest.fixture(scope="module")
def fern(tmp_path_factory):
    folder, model = (
        tmp_path_factory.mktemp("fern"),
        Fern(width=24, rounds=2, reflections=2, fade=24.0),
    )
    recipe = Recipe(12, 64, learning_rate=1e-2, loss="patch_rmse", max_validation_windows=256)
    run_experiment(Experiment(model, Simulation(steps=12_000), recipe, 96, 96, rollout=48), folder)
    return Run.load(folder)


def page_of(folder):
    """The page's text, and that of its figures."""
    page = write_report(folder).read_text("utf-8")
    images = [base64.b64decode(x).decode() for x in re.findall(r'base64,([^"]+)', page)]
    assert page.count("<figure>") == page.count("<figcaption>") > 1
    assert not re.search("<script|https?://", page)
    return page, "".join(images)


def test_phase_test_fires_on_phase_dependent_variance():
    noise = np.random.default_rng(0).normal(size=2400) * (1 + 0.3 * CYCLE)
    profile = diagnostics.phase_profiles(CYCLE[5:] + noise[5:], 24, start=5)["data"]
    assert profile.p_value < 0.01
    assert np.corrcoef(profile.spread, CYCLE[:24])[0, 1] > 0.9


@pytest.mark.parametrize("control", CONTROLS)
def test_phase_test_holds_its_level(control):
    series = (CYCLE + CONTROLS[control](np.random.default_rng(seed), 2400) for seed in range(400))
    rate = np.mean(
        [diagnostics.phase_test(x, 24, draws=199, seed=n) <= 0.05 for n, x in enumerate(series)]
    )
    assert 0.02 <= rate <= 0.085


@pytest.mark.parametrize("period", [7, 37, 100])
def test_period_search_recovers_a_planted_period(period):
    random = np.random.default_rng(period)
    values = random.normal(size=period)[STEP % period] + random.normal(size=2400) + STEP / 500
    assert diagnostics.period_search(values)[1] == period


def test_ellipsoids_are_calibrated_and_track_the_error(fern):
    scores = fern.folder.read("metrics")["test"]
    assert scores["coverage_80"] == pytest.approx(0.8, abs=0.07)
    assert scores["crps"] < scores["sampled_mae"]
    assert diagnostics.read_geometry(Probe.of_run(fern)).rank_correlation().mean() > 0.2


def test_regime_score_flags_a_shock_only_once_it_has_happened(fern):
    probe = Probe.of_run(fern)
    threshold = diagnostics.regime_threshold(probe, fern.problem.dataset.splits["validation"])
    calm, shocked = (
        diagnostics.regime_score(
            probe, simulate("lorenz63", 1600, burn_in=3000, shocks=shocks).values
        )
        for shocks in ([], [Shock(800, {"rho": 45})])
    )
    np.testing.assert_allclose(
        calm.score[calm.step <= 800], shocked.score[calm.step <= 800], atol=1e-3
    )
    assert 800 < shocked.first_alarm(threshold, since=801) < 1100
    assert np.mean(calm.score > threshold) < 0.2


def test_interventions_change_what_they_name(fern):
    probe = Probe.of_run(fern)
    plain, path = diagnostics.intervene(probe, 100)
    doubled, same_path = diagnostics.intervene(probe, 100, scale=2.0)
    np.testing.assert_allclose(doubled.deviation, 2 * plain.deviation, rtol=1e-4)
    np.testing.assert_allclose(same_path, path)
    cap = np.median(plain.eigenvalues)
    clamped, _ = diagnostics.intervene(probe, 100, clamp=cap)
    np.testing.assert_allclose(clamped.eigenvalues, np.minimum(plain.eigenvalues, cap), rtol=1e-4)
    _, moved = diagnostics.intervene(probe, 100, move={1: 0.5})
    np.testing.assert_allclose(
        (moved - path)[:, :48], np.tile(np.repeat([0, 0.5], 24), (3, 1)), atol=1e-4
    )
    assert np.abs(moved - path)[:, 48:].max() > 0.05


def test_report_of_fern(fern):
    assert "Chain of ellipsoids" in page_of(fern.folder.path)[0]


def test_reports_of_a_sweep_and_of_paloma(tmp_path, refused):
    results = run_sweep(Sweep([Grid("<script>", TINY)]), tmp_path)
    assert "&lt;script&gt;" in page_of(tmp_path)[0]
    folder = tmp_path / "runs" / results["run"][0]
    assert "Learned cycle" in page_of(folder)[0]
    probe = Probe.of_run(Run.load(folder))
    cycles = diagnostics.read_cycles(probe)
    assert np.corrcoef(cycles.observed, cycles.forecast)[0, 1] > 0.95
    assert diagnostics.multiply_accumulates(probe) == 2 * (8 * 48 * 16 + 3 * 16 * 16 + 16 * 24)
    assert "not the folder of a run" in refused("report", tmp_path / "runs")


def test_names_stay_text_in_the_reports_of_forecasters(tmp_path):
    data = meter().set_axis(["time", "<script>$x^$", "水位"], axis=1)
    model = Forecaster(24, model="linear")
    model.backtest(data, 3, level=[80]).save(tmp_path / "backtest")
    model.fit(data).save(tmp_path / "model")
    for folder in ("backtest", "model"):
        _, figures = page_of(tmp_path / folder)
        assert "&lt;script&gt;$x^$" in figures
        assert "水位" in figures

"""Chaos without tuning: the evidence for it, the recipe, the filter and the Forecaster."""

import copy
import json
from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from jaxcast import Forecaster, JaxcastError
from jaxcast.chaos import filtering, scales
from jaxcast.chaos.equations import find_equations
from jaxcast.chaos.evidence import inform_each_other, is_deterministic
from jaxcast.chaos.predictability import Predictability, survival, valid_steps
from jaxcast.chaos.recipe import Plan, Tuning
from jaxcast.data import Simulation, Track, make_windows
from jaxcast.data.outliers import wild_rows
from jaxcast.data.panel import Origins
from jaxcast.diagnostics.report import write_report
from jaxcast.dynamics import SYSTEMS, System, simulate
from jaxcast.evaluation.predict import predict
from jaxcast.experiment import Experiment, Grid, Run, Sweep, run_sweep
from jaxcast.models import Analogues, ChannelModel, EchoState, Fern
from jaxcast.predictors.paths import Ensemble
from jaxcast.tables.layout import Layout
from jaxcast.tables.panel import read_panel
from jaxcast.training import Recipe
from jaxcast.training.loop import train
from jaxcast.types import Task

RANDOM = np.random.default_rng
STEPS = np.arange(3000)
NOISE = RANDOM(0).normal(size=3000)


def standardized(values):
    return scales.sampled_series([Track(np.atleast_2d(values.T))])


@pytest.mark.parametrize("period", [12, 40, 300])
def test_the_swing_of_a_sine_is_its_period_and_noise_is_measured(period):
    series = standardized(2**0.5 * np.sin(2 * np.pi * STEPS / period) + 0.02 * NOISE)
    assert scales.swing(series) == pytest.approx(period, rel=0.1)
    if period > 12:
        assert scales.roughness(series) == pytest.approx(0.02, rel=0.1)


ORDINARY = {
    "noise": NOISE,
    "a walk": NOISE.cumsum(),
    "a smooth walk": NOISE.cumsum().cumsum(),
    "a sine": np.sin(STEPS / 5.3),
    "two sines and noise": np.sin(STEPS / 5.3) + np.sin(STEPS / 3.1) + 0.05 * NOISE,
    "a saw": STEPS / 17.3 % 1 + 0.02 * NOISE,
    "a constant": np.ones(3000),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_data_is_not_called_chaos(name):
    assert not is_deterministic(standardized(ORDINARY[name]), [], together=False)


@pytest.mark.parametrize("name", ["chen", "duffing", "mackey_glass"])
def test_chaos_is_recognised_in_one_noisy_channel_unless_it_is_short_or_shuffled(name):
    values = simulate(name, 4000, noise=0.02).values[:, 0]
    gappy = np.where(RANDOM(1).random(4000) < 0.02, np.nan, values)
    assert is_deterministic(standardized(gappy), [50], together=False)
    assert not is_deterministic(standardized(values[:400]), [], together=False)
    # Random phases keep the spectrum, and so all that a linear filter can use.
    phases = np.exp(2j * np.pi * RANDOM(2).random(2001))
    surrogate = np.fft.irfft(np.fft.rfft(values) * phases)
    assert not is_deterministic(standardized(surrogate), [], together=False)


def test_channels_of_one_system_inform_each_other_and_separate_runs_do_not():
    values = simulate("chen", 12_000, noise=0.02).values
    assert inform_each_other(standardized(values[:4000]))
    assert not inform_each_other(standardized(values[:, 0].reshape(3, -1).T))


def test_a_steep_last_row_of_a_smooth_signal_is_not_set_aside():
    values = simulate("sprott_b", 12_000, noise=0.02).values[:, 1]
    panel = read_panel(pd.DataFrame({"y": values}), Layout()).panel
    steepest = np.argsort(np.where(values[1:] > 0, np.diff(values), 0))[:20] + 2
    assert not wild_rows(panel.before(Origins(0 * steepest, steepest), 0), 1).any()


class Growth(ChannelModel):
    """The next value is a multiple of the last."""

    @nn.compact
    def forecast_channel(self, window, train):
        rate = self.param("rate", lambda key: jnp.ones(()))
        return rate * window.values[-1:]


def test_the_filter_is_kalmans_for_a_linear_model():
    task, rate, noise, doubt = Task(lookback=2, horizon=1), 1.1, 0.1, 0.2
    readings = 0.2 * rate ** np.arange(22) + noise * NOISE[:22]
    readings[15] = np.nan
    trust = filtering.Trust(np.float32([noise]), doubt, leeway=100.0)
    variables, key = {"params": {"rate": rate}}, np.zeros(2, np.uint32)
    filtered = filtering.assimilate(Growth(), task, variables, readings[None], 0, trust, key)

    mean, variance = readings[1], noise**2
    for reading in readings[2:]:
        mean, variance = rate * mean, rate**2 * variance + (doubt * noise) ** 2
        if not np.isnan(reading):
            gain = variance / (variance + noise**2)
            mean, variance = mean + gain * (reading - mean), (1 - gain) * variance
    last = np.asarray(filtered.members[:, 0, -1])
    assert last.mean() == pytest.approx(mean, abs=0.1 * noise)
    assert last.std(ddof=1) == pytest.approx(variance**0.5, rel=0.15)


def test_training_through_rollouts_scores_the_fed_back_forecasts():
    values, task = 1 + NOISE[None, :43].astype(np.float32), Task(lookback=1, horizon=1)
    windows = make_windows([Track(values)], task, horizon=3)
    recipe = Recipe(max_epochs=1, batch_size=40, loss="mse", rollouts=3)
    start = {"params": {"rate": jnp.array(0.5)}, "fitted": {}}
    paths = windows.around(-1, 0) * 0.5 ** np.arange(1, 4)
    [epoch] = train(Growth(), recipe, windows, 0, start=start).history
    assert epoch.loss == pytest.approx(np.mean((paths - windows.truth(3)) ** 2), rel=1e-5)


def test_the_baselines_follow_chaos_and_analogues_equal_a_plain_search():
    values = np.stack(standardized(simulate("chen", 4000).values))
    task = Task(lookback=30, horizon=20, channels=3)
    past, later = (make_windows([Track(x)], task, 20) for x in np.split(values, [3700], axis=1))
    later = later.at_most(8)

    def forecast(model):
        return predict(model, train(model, Recipe(), past, 0).best, later)

    distances = np.square(later.around(-12, 0)[:, None] - past.around(-12, 0)).sum(axis=(2, 3))
    np.testing.assert_allclose(forecast(Analogues()), past.truth(20)[distances.argmin(axis=1)])
    assert np.abs(forecast(EchoState(units=200)) - later.truth(20)).mean() < 0.05


def test_an_ensemble_gives_its_paths_quantiles_and_back_its_paths():
    paths = RANDOM(0).gamma(2, size=(39, 2, 5))
    ensemble = Ensemble.around(np.quantile(paths, 0.4, axis=0), paths, lambda seed: paths)
    for share in (0.025, 0.1, 0.9):
        expected = np.quantile(paths, share, axis=0, method="weibull")
        np.testing.assert_allclose(ensemble.quantile(share), expected)
    np.testing.assert_allclose(ensemble.quantile(0.5), ensemble.median)
    np.testing.assert_allclose(ensemble.paths(50, RANDOM(0)), np.vstack([paths, paths[:11]]))


def test_a_valid_time_that_the_rows_cut_short_is_a_lower_bound():
    assert valid_steps(np.array([[0.1, np.nan, 0.5, 0.5, 0], [0.1, np.nan, 0.1, 0.5, 0]])) == 3
    # Of four forecasts, one fails after a step; one runs out of rows; then one of two fails.
    assert survival(np.array([1, 2, 3, 4]), np.array([4, 2, 4, 4]), 4).tolist() == pytest.approx(
        [1, 0.75, 0.75, 0.375]
    )
    assert "about 100 steps, or 2.0 Lyapunov times" in str(Predictability(900, 100, 60, 0, 0.02, 0))
    assert "at least 100 steps; " in str(Predictability(900, 100, 60, 0.3, 0.001, 0.001))


CLEAN = simulate("chen", 6000).values[:, 0]
TABLE = pd.DataFrame({"ds": np.arange(6000), "y": CLEAN + 0.16 * RANDOM(3).normal(size=6000)})
LYAPUNOV_STEPS = 1 / (2.027 * SYSTEMS["chen"].step_size * SYSTEMS["chen"].every)


@pytest.fixture(scope="module")
def fitted():
    return Forecaster(400, steps=1500).fit(TABLE[:4000])


def test_the_forecaster_follows_chaos_and_knows_for_how_long(fitted):
    valid, inside = [], []
    for origin in range(4000, 5601, 80):
        forecast = fitted.predict(TABLE[:origin], level=[80])
        errors = (forecast["jaxcast"] - CLEAN[origin : origin + 400]) / CLEAN.std()
        valid.append(valid_steps(errors.to_numpy()[None]))
        truth = TABLE["y"][origin : origin + 400].reset_index(drop=True)
        inside.append(truth.between(forecast["jaxcast-lo-80"], forecast["jaxcast-hi-80"]).mean())
    assert np.mean(valid) > 2.2 * LYAPUNOV_STEPS
    # The widths and the valid time rest on 800 held-out rows, or about five whole forecasts.
    assert 0.68 < np.mean(inside) < 0.95
    assert 0.5 < fitted.predictability.valid_steps / np.mean(valid) < 2
    assert 1 / fitted.predictability.exponent == pytest.approx(LYAPUNOV_STEPS, rel=0.3)


def test_its_paths_stay_on_the_attractor_while_its_forecast_settles(fitted):
    paths = fitted.sample(50)["jaxcast"].to_numpy().reshape(50, -1)[:, 300:]
    assert ks_2samp(paths.ravel(), CLEAN).statistic < 0.1
    assert np.abs(np.diff(paths)).mean() < 1.5 * TABLE["y"].diff().abs().mean()
    late = [fitted.predict(TABLE[:stop])["jaxcast"][350:].std() for stop in range(4000, 5601, 200)]
    assert np.median(late) < 0.6 * CLEAN.std()


def test_it_is_saved_updated_and_reported(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = Forecaster.load(tmp_path / "model").update(TABLE[4000:4200], train=False)
    in_two = copy.copy(fitted).update(TABLE[4000:4070], False).update(TABLE[4070:4200], False)
    pd.testing.assert_frame_equal(loaded.predict(level=[80]), in_two.predict(level=[80]))
    assert f"Forecasts are {fitted.predictability}" in write_report(tmp_path / "model").read_text()


def test_rows_off_the_attractor_get_a_message_and_a_finite_forecast(fitted, caplog):
    shifted = TABLE[:4300].assign(y=lambda rows: rows["y"] + 500 * (rows["ds"] >= 4000))
    forecast = fitted.predict(shifted, level=[80])
    assert "its rollout diverged" in caplog.text
    assert np.isfinite(forecast.filter(like="jaxcast")).all(axis=None)
    assert forecast["jaxcast"][0] > 400


def test_a_clean_system_gets_nvar_whatever_its_series_and_updates(caplog):
    """With a short horizon, a late series, and channels that arrive apart."""
    table = pd.DataFrame(simulate("sprott_f", 2600).values, columns=[*"xyz"])
    rows = table.assign(late=table["x"][1900:] * 0 + NOISE[1900:2600], ds=range(2600)).melt(
        "ds", var_name="unique_id", value_name="value"
    )
    rows = rows.dropna().rename(columns={"value": "y"})
    model = Forecaster(10, steps=100, lyapunov=0.02).fit(rows[rows["ds"] < 2300])
    assert "NVAR" in repr(model)
    assert model.predictability.lyapunov_times == 0.02 * model.predictability.valid_steps

    new = rows[rows["ds"].between(2300, 2399)]
    apart = copy.copy(model).update(new[new["unique_id"] == "x"], train=False)
    apart.predict()
    assert "lacks most of its latest rows" in caplog.text
    apart.update(new[new["unique_id"] != "x"], train=False)
    together = copy.copy(model).update(new, train=False).predict(level=[80])
    pd.testing.assert_frame_equal(apart.predict(level=[80]), together)
    for name, forecast in (("", together), ("trained", apart.update(new).predict())):
        found = forecast[forecast["unique_id"] == "z"]["jaxcast"]
        np.testing.assert_allclose(found, table["z"][2400:2410], atol=0.05, err_msg=name)


def test_the_equations_of_a_noisy_polynomial_system_are_found_and_no_others():
    def flow_of(name, channels):
        values = np.stack(standardized(simulate(name, 5000, noise=0.02).values))
        tracks = [Track(row[None], 0, number) for number, row in enumerate(values[:channels])]
        tuning = Tuning([t.until(4200) for t in tracks], [t.targets_from(4200) for t in tracks])
        return find_equations(tuning.scaled(Plan(Fern())), tuning), tracks

    assert flow_of("thomas", 3)[0] is None
    assert flow_of("halvorsen", 2)[0] is None
    flow, tracks = flow_of("halvorsen", 3)
    # Standardising keeps a field's divergence, which here is -3a everywhere.
    system, linear_terms = SYSTEMS["halvorsen"], flow.variables["fitted"]["weights"][1:4]
    divergence = np.trace(linear_terms) / (system.step_size * system.every)
    assert divergence == pytest.approx(-3 * 1.27, rel=0.02)
    clean = np.stack(standardized(simulate("halvorsen", 5000).values))
    assert np.std(flow.denoised(tracks)[0].values[:, 200:] - clean[:, 200:]) < 0.004


def spiral(state, a):
    x, y, z = state
    return jnp.stack([y + z, a * y - x, x**2 - z])


def test_a_users_own_system_is_tuned_swept_and_opened_without_its_code(tmp_path):
    system = System(spiral, (0.05, 0.05, 0.05), {"a": 0.5}, 0.2, steps=3000, burn_in=500)
    experiment = Experiment.for_chaos(Simulation(system, noise=0.02, observe=("x",)), horizon=40)
    small = Fern(width=16, rounds=1, reflections=0, koopman=False, components=6)
    experiment = replace(experiment, model=small).override(
        {"model.components": 6, "train.max_epochs": 10, "train.optimizer": "adam"}
    )
    results = run_sweep(Sweep([Grid("own", experiment)], ["ept"]), tmp_path)
    assert results["data"].tolist() == ["spiral"]
    assert "| >" in (tmp_path / "table.md").read_text()

    folder = tmp_path / "runs" / experiment.key()
    run, test = Run.load(folder), json.loads((folder / "metrics.json").read_text())["test"]
    tuned = run.problem.experiment
    assert 40 < tuned.lookback < 100
    assert (tuned.model.components, tuned.model.patch) == (6, tuned.rollout)
    assert test["ept_lyapunov"] == pytest.approx(test["ept"] * 0.2 * 0.117, rel=0.1)
    assert run.evaluate()["test"]["mse"] == pytest.approx(test["mse"])
    with pytest.raises(JaxcastError, match="not its code"):
        tuned.data.load()
    edited = replace(system, vector_field=lambda state, a: 1.01 * spiral(state, a))
    edited.vector_field.__name__ = "spiral"
    assert experiment.override({"data.system": edited}).key() != experiment.key()

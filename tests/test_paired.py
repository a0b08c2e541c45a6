from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import TINY, meter, write_config
from scipy.stats import ttest_1samp, ttest_rel

from jaxcast.data import File
from jaxcast.evaluation.paired import paired_test
from jaxcast.experiment import Grid, Sweep, run_sweep
from jaxcast.models import SeasonalNaive
from jaxcast.types import Task

TRIALS = 1000


def errors_of_equals(random, windows, horizon, seeds, seed_noise):
    """Two equally good models. A window's error is the mean over steps that its neighbours share,
    some stretches are hard for both, and a seed shifts all its windows."""
    steps = windows + horizon - 1
    difficulty = np.exp(0.3 * np.sin(np.arange(steps) / 200 + random.uniform(0, 7)))
    for count in seeds:
        sums = np.cumsum([0, *(difficulty * random.normal(size=steps)) ** 2])
        by_window = (sums[horizon:] - sums[:-horizon]) / horizon
        yield by_window[None] + random.normal(0, seed_noise, (count, 1))


@pytest.mark.parametrize(
    ("windows", "horizon", "seeds", "seed_noise"),
    [
        (2785, 96, (1, 1), 0),
        (2161, 336, (1, 1), 0),
        (400, 1, (1, 1), 0),
        (2785, 96, (3, 3), 0.05),
        (2785, 96, (5, 3), 0.3),
    ],
)
def test_about_one_true_null_in_twenty_is_rejected(windows, horizon, seeds, seed_noise):
    random = np.random.default_rng(0)
    trials = (errors_of_equals(random, windows, horizon, seeds, seed_noise) for _ in range(TRIALS))
    p_values = np.array([paired_test(*x, Task(horizon, horizon)).p_value for x in trials])
    assert 0.03 <= np.mean(p_values < 0.05) <= 0.07


def test_it_finds_a_real_difference_where_a_plain_test_finds_false_ones():
    random = np.random.default_rng(1)
    trials = [tuple(errors_of_equals(random, 2785, 96, (1, 1), 0)) for _ in range(100)]
    assert np.mean([ttest_rel(a[0], b[0]).pvalue < 0.05 for a, b in trials]) > 0.6
    assert np.mean([paired_test(a + 0.2, b, Task(96, 96)).p_value < 0.05 for a, b in trials]) > 0.9


def test_noise_of_seeds_alone_gives_students_test():
    shifts = np.array([0.3, 0.1, 0.25, -0.05])
    result = paired_test(np.tile(shifts[:, None], 500), np.zeros((4, 500)), Task(8, 8))
    assert result == pytest.approx((shifts.mean(), ttest_1samp(shifts, 0).pvalue))


def test_equal_errors_and_too_few_windows():
    errors = np.random.default_rng(0).random((2, 100))
    assert paired_test(errors, errors, Task(8, 8)) == (0, 1)
    assert np.isnan(paired_test(errors, 2 * errors, Task(96, 8)).p_value)


def test_a_sweeps_table_says_what_is_more_than_noise(command, refused, tmp_path):
    grids = """
base = TINY.override({"model": "linear", "data.steps": 4000})
naive, longer = base.override({"model": "seasonal_naive"}), base.override({"lookback": 49})
sweep = Sweep([Grid("ridge", base), Grid("naive", naive), Grid("longer", longer)])"""
    words = ("sweep", "--config", write_config(tmp_path, grids), "--out", tmp_path / "out")
    assert "did you mean 'ridge'" in refused(*words, "--versus", "rigde")
    _, table, _ = command(*words, "--versus", "ridge")
    rows = {line.split()[1]: line for line in table.splitlines() if line.startswith("|")}
    assert "(worse, p" in rows["naive"]
    assert "(within noise, p" in rows["longer"]
    assert "(" not in rows["ridge"]
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="row")
    mse = results["test_mse"]
    assert results["difference"]["naive"] == pytest.approx(mse["naive"] - mse["ridge"], 1e-4)


def test_a_panels_rows_are_paired_only_on_the_same_windows(tmp_path, caplog):
    table = meter(800)
    table.loc[:660, "pond"] = np.nan  # It starts within the test rows, later for a long lookback.
    table.melt("time").dropna().to_csv(tmp_path / "x.csv", index=False)
    base = replace(TINY, model=SeasonalNaive(), data=File(str(tmp_path / "x.csv")), lookback=24)
    changes = {"base": {}, "last value": {"model.period": 1}, "longer": {"lookback": 60}}
    sweep = Sweep([Grid(label, base.override(change)) for label, change in changes.items()])
    results = run_sweep(sweep.versus("base"), tmp_path / "out").set_index("row")
    mse, difference = results["test_mse"], results["difference"]
    assert difference["last value"] == pytest.approx(mse["last value"] - mse["base"], 1e-4)
    assert np.isnan(difference["longer"])
    assert "longer is not tested" in caplog.text

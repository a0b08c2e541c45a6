import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import norm

from jaxcast import metrics
from jaxcast.losses import point_loss
from jaxcast.types import Target

pytestmark = pytest.mark.usefixtures("float32")


def cheapest_matching(one, other):
    cost = (one[:, None] - other[None]) ** 2
    return cost[linear_sum_assignment(cost)].mean()


@settings(max_examples=12)
@given(st.integers(1, 100), st.integers(0, 1000))
def test_swd_is_the_cheapest_matching_of_observed_steps(length, seed):
    random = np.random.default_rng(seed)
    forecast, truth = random.normal(size=(2, length)).round(1)
    observed = (random.random(length) < 0.8) | (np.arange(length) == 0)
    distance = jax.jit(metrics.swd)(forecast, truth, observed)
    assert distance == pytest.approx(
        cheapest_matching(forecast[observed], truth[observed]), abs=1e-5
    )


def test_sliced_wasserstein_of_a_shift_is_its_squared_length_over_the_dimension():
    truth = np.random.default_rng(0).normal(size=(3, 50))
    shift = np.array([[1.0], [2.0], [2.0]])
    distance = metrics.sliced_wasserstein(truth + shift, truth, jax.random.key(0), 4000)
    assert distance == pytest.approx(9 / 3, rel=0.05)


def test_crps_agrees_with_its_definition_and_the_gaussian_closed_form():
    samples, truth = np.random.default_rng(0).normal(size=(1500, 2)), np.array([0.0, 1.5])
    pairs = np.abs(samples[:, None] - samples[None]).sum(axis=(0, 1)) / (1500 * 1499)
    score = metrics.crps(samples, truth)
    np.testing.assert_allclose(score, np.abs(samples - truth).mean(axis=0) - pairs / 2, rtol=1e-4)
    closed = truth * (2 * norm.cdf(truth) - 1) + 2 * norm.pdf(truth) - np.pi**-0.5
    np.testing.assert_allclose(score, closed, atol=0.04)


def test_ept_counts_the_steps_before_the_first_large_error():
    errors = np.array([[0, 0.5, 2, 0], [0, 0, 0, 0], [3, 0, 0, 0], [0, np.nan, 0, 0]])
    assert metrics.ept(errors, np.zeros((4, 4)), 1.0).tolist() == [2, 4, 0, 1]
    assert metrics.lyapunov_times(200, 0.906, 0.01) == pytest.approx(1.812)


def test_masked_means_and_coverage():
    truth, observed = np.array([1.0, -3, 100]), np.array([True, True, False])
    assert metrics.mse(np.zeros(3), truth, observed) == 5
    assert metrics.mae(np.zeros(3), truth, observed) == 2
    assert metrics.coverage(-np.ones(3), np.ones(3), truth, observed) == 0.5


@pytest.mark.parametrize(
    ("name", "by_step"),
    [("l1", [0.5, 2]), ("mse", [0.25, 4]), ("l1l2", [0.75, 6]), ("huber", [0.125, 1.5])],
)
def test_losses_weigh_steps_and_skip_gaps(name, by_step):
    target = Target(np.array([0.5, -2, 99]), np.array([True, True, False]))
    expected = (by_step[0] + by_step[1] * 2**-0.5) / 2
    assert point_loss(np.zeros(3), target, name, decay=0.5) == pytest.approx(expected)

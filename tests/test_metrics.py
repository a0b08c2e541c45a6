import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import norm

from jaxcast import metrics
from jaxcast.losses import point_loss
from jaxcast.training.recipe import Recipe, make_optimizer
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


def test_patch_rmse_is_the_mean_over_steps_of_their_patchs_rmse():
    error = np.random.default_rng(0).normal(size=(2, 48)).astype(np.float32)
    target = Target(np.zeros((2, 48)), np.ones((2, 48), bool))
    by_patch = np.sqrt(np.square(error).reshape(4, 24).mean(axis=1))
    assert point_loss(error, target, "patch_rmse") == pytest.approx(by_patch.mean(), rel=1e-5)
    # A short last patch is padded with zeros: 6 steps of 2 have the RMSE 1.
    short = Target(np.zeros((1, 30)), np.ones((1, 30), bool))
    expected = (24 * 2 + 6 * 1) / 30
    assert point_loss(np.full((1, 30), 2.0), short, "patch_rmse") == pytest.approx(expected)


def test_muon_steps_along_the_gradients_singular_vectors_at_nearly_one_length():
    random = np.random.default_rng(0)
    params = {"kernel": random.normal(size=(12, 5)), "bias": random.normal(size=5)}
    left, _, right = np.linalg.svd(random.normal(size=(12, 5)), full_matrices=False)
    gradients = {"kernel": left * [[30, 10, 5, 2, 1]] @ right, "bias": random.normal(size=5)}
    optimizer = make_optimizer(Recipe(optimizer="muon", weight_decay=0.1))
    updates, _ = jax.jit(lambda g, p: optimizer.update(g, optimizer.init(p), p))(gradients, params)

    # Five Newton-Schulz steps with Jordan's coefficients, on the singular values alone.
    lengths = np.array([30, 10, 5, 2, 1]) / np.linalg.norm(gradients["kernel"])
    for _ in range(5):
        lengths = 3.4445 * lengths - 4.7750 * lengths**3 + 2.0315 * lengths**5
    assert 0.65 < lengths.min() < lengths.max() < 1.25
    expected = -0.2 * np.sqrt(12) * (left * lengths[None]) @ right - 0.1 * params["kernel"]
    np.testing.assert_allclose(updates["kernel"], expected, atol=1e-3)
    assert (np.sign(updates["bias"]) == -np.sign(gradients["bias"])).all()  # These take Adam's.

import jax
import numpy as np
import pytest
from samples import dense, in_float64, random_variables, random_window
from scipy.linalg import block_diag
from scipy.special import log_expit
from scipy.stats import multivariate_normal

from jaxcast.evaluation.rollout import roll_out
from jaxcast.models import DLinear, Fern
from jaxcast.types import Task

pytestmark = pytest.mark.usefixtures("float32")


def forecast_of(horizon, **switches):
    model = Fern(
        **{"width": 8, "rounds": 1, "patch": 6, "reflections": 3, "components": None} | switches
    )
    window = random_window(Task(12, horizon))
    variables = random_variables(model, window, size=0.15)
    spread = jax.jit(model.apply)(variables, window).spread
    return jax.tree.map(lambda x: x[0], spread), variables["params"]


def jacobian(ellipsoids):
    source = np.zeros(ellipsoids.horizon, np.float32)
    return np.asarray(jax.jit(jax.jacobian(ellipsoids.transport))(source), float)


@pytest.mark.parametrize(
    ("horizon", "switches"),
    [(12, {}), (15, {}), (13, {"patch": 5}), (7, {"patch": None}), (8, {"cosine_basis": False})],
)
def test_transport_is_symmetric_and_has_the_reported_eigensystem(horizon, switches):
    ellipsoids, _ = forecast_of(horizon, **switches)
    matrix, lengths, axes = (
        jacobian(ellipsoids),
        *map(np.asarray, (ellipsoids.eigenvalues, ellipsoids.axes)),
    )
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-5)
    assert np.linalg.eigvalsh(matrix).min() >= 0
    np.testing.assert_allclose(np.linalg.eigvalsh(matrix), np.sort(lengths[lengths > 0]), atol=1e-5)
    rebuilt = block_diag(*(q.T * scale @ q for q, scale in zip(axes, lengths, strict=True)))
    np.testing.assert_allclose(rebuilt[:horizon, :horizon], matrix, atol=1e-5)

    error = np.random.default_rng(0).normal(0, 0.1, horizon).astype(np.float32)
    dense = -multivariate_normal(cov=matrix @ matrix).logpdf(error)
    likelihood = jax.jit(ellipsoids.negative_log_likelihood)(error, np.ones(horizon, bool))
    assert likelihood == pytest.approx(dense, rel=1e-3, abs=1e-3)


def test_transport_equals_the_papers_product():
    ellipsoids, params = forecast_of(6, cosine_basis=False, likelihood=False, floor=0.0)
    pairs = np.asarray(params["ellipsoids"]["koopman"]).reshape(3, 2) + np.array([[1, 0]])
    k = block_diag(*([[a, -b], [b, a]] for a, b in pairs))
    u = np.linalg.multi_dot(
        [np.eye(6) - 2 * np.outer(v, v) for v in np.asarray(ellipsoids.reflections[0])]
    )
    scales = np.asarray(ellipsoids.eigenvalues[0]) / np.repeat((pairs**2).sum(axis=1), 2)
    np.testing.assert_allclose(jacobian(ellipsoids), u @ k @ np.diag(scales) @ k.T @ u.T, atol=1e-6)


def published_in_numpy(params, x, horizon, patch, reflections):
    """The paper's model for one channel, in float64, with z and y starting at zero."""

    def elu(u):
        return np.where(u > 0, u, np.expm1(np.minimum(u, 0)))

    def network(layers, u, *activations):
        for number, activation in enumerate(activations):
            u = activation(dense(layers[f"Dense_{number}"], u))
        return u

    def bound(u, low, high):
        return (
            u - 0.9 * (np.logaddexp(0, 0.8 * (u - high)) - np.logaddexp(0, 0.8 * (low - u))) / 0.8
        )

    def trunk(name, u):
        return network(encoder[f"{name}_trunk"], u, np.array, elu, elu, log_expit, elu)

    def three_layers(layers, h, limit):
        return bound(network(layers, h, elu, elu, np.array), -limit, limit)

    def scale(layers, h):
        return bound(network(layers, h, elu, elu), -1, 4.5)

    def couple(name, moved, h, as_complex=False):
        heads = encoder[name]
        if as_complex:
            factor = 1 + three_layers(heads["scale"], h, 4.5).view(complex)
            return (factor * moved.view(complex)).view(float) + three_layers(heads["shift"], h, 15)
        return (1 + scale(heads["scale"], h)) * moved + three_layers(heads["shift"], h, 15)

    encoder, z, y = params["encoder"], np.zeros(8), np.zeros(horizon)
    for n in range(5):
        z = couple(f"latent_{n}", z, trunk("window", x))
        x = couple(f"window_{n}", x, trunk("latent", z), n in (1, 3)) if n < 4 else None
    for n in (5, 6):
        z = couple(f"latent_{n}", z, trunk("source", y))
        y = y + three_layers(encoder[f"source_{n}"], trunk("latent", z), 15)

    h, head = trunk("latent", z), params["ellipsoids"]
    directions = np.maximum(dense(head["reflections"], h), 0).reshape(-1, reflections, patch)
    blocks = []
    for vectors, scales in zip(
        directions, scale(head["scales"], h).reshape(-1, patch), strict=True
    ):
        u = np.eye(patch)
        for v in vectors:
            u = (np.eye(patch) - 2 * np.outer(v, v) / (v @ v + 1e-12)) @ u
        blocks.append(u.T @ np.diag(scales) @ u)
    return block_diag(*blocks) @ (y + three_layers(params["shift"], h, 15))


def test_the_published_model_equals_its_description():
    model, window = Fern.published(width=8, patch=6, reflections=3), random_window(Task(10, 12))
    variables = random_variables(model, window)
    x = np.asarray(window.values[0], float)
    expected = published_in_numpy(in_float64(variables["params"]), x, 12, 6, 3)
    forecast = jax.jit(model.apply)(variables, window)
    np.testing.assert_allclose(forecast.point[0], expected, atol=1e-4 * np.abs(expected).max())
    assert forecast.spread.eigenvalues.min() >= 0

    whole = jax.eval_shape(Fern.published().init, jax.random.key(0), random_window(Task(336, 336)))
    assert sum(x.size for x in jax.tree.leaves(whole["params"])) == 4_103_424


def test_samples_have_the_covariance_a_squared():
    ellipsoids, _ = forecast_of(12)
    samples = jax.jit(jax.vmap(ellipsoids.sample))(jax.random.split(jax.random.key(0), 40_000))
    covariance = jacobian(ellipsoids) @ jacobian(ellipsoids)
    np.testing.assert_allclose(np.cov(samples.T), covariance, atol=0.03 * covariance.max())
    np.testing.assert_allclose(ellipsoids.deviation, np.sqrt(np.diag(covariance)), rtol=1e-4)


def test_rollout_equals_feeding_back_by_hand_and_flags_divergence():
    model, window = DLinear(span=3), random_window(Task(8, 3, channels=2))
    variables = random_variables(model, window)
    pieces, past = [], window
    for _ in range(4):
        pieces.append(model.apply(variables, past).point)
        past = past.followed_by(pieces[-1])
    far = window.replace(covariates=np.zeros((8 + 11, 0)))
    np.testing.assert_allclose(
        roll_out(model, variables, far, 11), np.hstack(pieces)[:, :11], atol=1e-5
    )
    exploding = jax.tree.map(lambda x: 20 * x, variables)
    assert np.isnan(roll_out(model, exploding, far, 11)[:, -1]).all()

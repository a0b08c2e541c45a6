import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from jaxcast import JaxcastError
from jaxcast.data import Simulation
from jaxcast.dynamics import SYSTEMS, Shock, System, lorenz96, lyapunov_exponents, simulate


def chua(t, s):
    diode = -5 / 7 * s[0] + (-8 / 7 + 5 / 7) * (abs(s[0] + 1) - abs(s[0] - 1)) / 2
    return [15.6 * (s[1] - s[0] - diode), s[0] - s[1] + s[2], -28 * s[1]]


FIELDS = {
    "lorenz63": lambda t, s: [
        10 * (s[1] - s[0]),
        s[0] * (28 - s[2]) - s[1],
        s[0] * s[1] - 8 / 3 * s[2],
    ],
    "rossler": lambda t, s: [-s[1] - s[2], s[0] + 0.2 * s[1], 0.2 + s[2] * (s[0] - 5.7)],
    "chua": chua,
    "lorenz96": lambda t, s: [(s[(i + 1) % 6] - s[i - 2]) * s[i - 1] - s[i] + 8 for i in range(6)],
}


@pytest.mark.parametrize("name", FIELDS)
def test_agrees_with_scipy(name):
    ours = simulate(name, 101, step_size=0.001, every=10, burn_in=0)
    reference = solve_ivp(
        FIELDS[name], (0, 1), SYSTEMS[name].start, t_eval=ours.times, rtol=1e-11, atol=1e-11
    )
    np.testing.assert_allclose(ours.values, reference.y.T, atol=1e-5)


def test_converges_at_fourth_order_on_a_users_own_field():
    logistic = System(lambda x, rate: rate * x * (1 - x), start=(0.1,), parameters={"rate": 2.0})
    exact = 1 / (1 + 9 * np.exp(-4))
    errors = [
        abs(simulate(logistic, 2, step_size=2 / n, every=n).values[1, 0] - exact) for n in (40, 80)
    ]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(4, abs=0.15)


def test_lyapunov_exponents():
    spectrum = lyapunov_exponents("lorenz63")
    assert spectrum[0] == pytest.approx(0.906, rel=0.03)
    assert spectrum.sum() == pytest.approx(-(10 + 1 + 8 / 3), rel=1e-3)
    assert lyapunov_exponents("rossler")[0] == pytest.approx(0.071, rel=0.1)


@pytest.mark.parametrize("name", [name for name in SYSTEMS if name not in FIELDS])
def test_a_named_system_has_its_published_exponent(name):
    system = SYSTEMS[name]
    [exponent] = lyapunov_exponents(name, 300_000, count=1)
    assert exponent == pytest.approx(system.lyapunov_exponent, rel=0.2)
    assert system.burn_in * system.step_size * system.lyapunov_exponent >= 20


def test_a_hyperchaotic_system_stretches_in_two_directions():
    assert lyapunov_exponents("hyper_lorenz")[1] == pytest.approx(0.159, rel=0.2)


def test_a_forced_field_gets_the_time_through_burn_in_and_shocks():
    driven = System(lambda x, t, gain: gain * jnp.cos(t) + 0 * x, (0.0,), {"gain": 1.0})
    run = simulate(driven, 100, burn_in=70, every=3, shocks=[Shock(40, jump=(2,))])
    jumped = 2 * (np.arange(100) >= 40)
    np.testing.assert_allclose(run.values[:, 0], np.sin(run.times) + jumped, atol=1e-9)


@pytest.mark.parametrize("step_size", [0.01, 0.013])
def test_a_delay_equation_follows_the_method_of_steps(step_size):
    system = System(lambda x, delayed: -delayed, (1.0,), step_size=step_size, delay=1.0)
    run = simulate(system, 220)
    late = [np.maximum(run.times - n, 0) for n in (1, 2)]
    exact = 1 - run.times + late[0] ** 2 / 2 - late[1] ** 3 / 6
    np.testing.assert_allclose(run.values[:, 0], exact, atol=5e-5)


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (System(lambda x, rate: rate * x, (1.0,)), "missing 1 required"),
        (System(lambda x: x, (1.0,), {"rate": 1}), r"called as lambda\(state, rate\)"),
        (System(lambda t, x: x, (1.0,)), "takes the state first"),
        (System(lambda x: np.sin(x), (1.0,)), "jax.numpy"),
        (System(lambda x: x[:1], (1.0, 2.0)), r"shape \(1,\), and the state has 2"),
        (System(lambda x, delayed: x, (1.0,), delay=0.01), "step size of half"),
    ],
)
def test_a_wrong_field_is_explained(system, message):
    with pytest.raises(JaxcastError, match=message):
        simulate(system, 5)


def test_fresh_trajectories_have_left_the_training_one():
    def closest(**settings):
        """How near the nearest fresh run stays to the rows of the same times, in deviations."""
        splits = Simulation("rossler", **settings).load().splits
        burn_in = settings.get("fresh_burn_in", int(np.ceil(20 / 0.071 / 0.01)))
        main = simulate("rossler", 2500, burn_in=burn_in).values.T
        gaps = [np.std(track.values[0] - main[0]) / main[0].std() for track in splits["test"]]
        return np.median(gaps)

    assert closest(fresh_burn_in=5000) < 0.2 < 0.5 < closest()


def test_the_exponent_is_computed_where_there_is_chaos():
    per_step = Simulation(steps=900, parameters={"rho": 45.92, "sigma": 16, "beta": 4})
    assert per_step.load().lyapunov_per_step == pytest.approx(0.015, rel=0.05)  # Wolf et al. 1985.
    assert Simulation(steps=900, parameters={"rho": 160}).load().lyapunov_per_step is None


def test_a_batch_equals_its_members():
    starts = np.array([[[1.0, 1, 1]], [[2.0, 0, 5]]])
    batch = simulate("lorenz63", 50, start=starts, parameters={"rho": [20, 28, 35]})
    alone = simulate("lorenz63", 50, start=[2, 0, 5], parameters={"rho": 35})
    assert batch.values.shape == (2, 3, 50, 3)
    np.testing.assert_allclose(batch.values[1, 2], alone.values, rtol=1e-12)
    assert simulate(lorenz96(40), 3).values.shape == (3, 40)


def test_recording_options():
    whole = simulate("lorenz63", 3000).values
    part = simulate("lorenz63", 50, burn_in=10, every=3, observe=["z"])
    np.testing.assert_allclose(part.values[:, 0], whole[10:160:3, 2], rtol=1e-9)
    noise = simulate("lorenz63", 3000, noise=0.05).values - whole
    np.testing.assert_allclose(noise.std(axis=0), 0.05 * whole.std(axis=0), rtol=0.05)


@pytest.mark.parametrize(
    ("shock", "system", "parameters"),
    [
        (Shock(50, {"rho": 35}), "lorenz63", {"rho": 35}),
        (Shock(50, jump=(5, 0, 0)), "lorenz63", {}),
        (Shock(50, system="rossler"), "rossler", {}),
    ],
)
def test_a_shock_continues_from_the_state_that_it_finds(shock, system, parameters):
    calm, shocked = (
        simulate("lorenz63", 51).values,
        simulate("lorenz63", 100, shocks=[shock]).values,
    )
    after = simulate(system, 50, start=calm[50] + (shock.jump or 0), parameters=parameters)
    np.testing.assert_allclose(shocked, np.vstack([calm[:50], after.values]), rtol=1e-9)


def test_command_writes_the_trajectory(command, tmp_path):
    out = tmp_path / "x.csv"
    assert (
        command("simulate", "lorenz63", "--steps", 100, "--out", out, "--shock", 50, "rho=35")[0]
        == 0
    )
    expected = simulate("lorenz63", 100, shocks=[Shock(50, {"rho": 35})]).values
    np.testing.assert_allclose(pd.read_csv(out)[["x", "y", "z"]], expected)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["lorenz64"], "did you mean"),
        (["lorenz63", "--parameters", "gamma=1"], "unknown parameter 'gamma'"),
        (["lorenz63", "--start", 1, 2], "2 values"),
        (["lorenz63", "--step-size", 0.5, "--burn-in", 1000], "blew up at time 2"),
    ],
)
def test_bad_input(refused, tmp_path, words, message):
    assert message in refused("simulate", *words, "--out", tmp_path / "x.csv")
    assert not list(tmp_path.iterdir())

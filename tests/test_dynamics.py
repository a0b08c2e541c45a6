import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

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


@pytest.mark.parametrize("name", SYSTEMS)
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

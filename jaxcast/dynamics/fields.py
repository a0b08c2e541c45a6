"""The equations of the named systems. `catalogue` gives their parameters and sources."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxcast.dynamics.systems import State


def lorenz63(state: State, sigma: Array, rho: Array, beta: Array) -> State:
    x, y, z = state
    return jnp.stack([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


def rossler(state: State, a: Array, b: Array, c: Array) -> State:
    x, y, z = state
    return jnp.stack([-y - z, x + a * y, b + z * (x - c)])


def chua(state: State, a: Array, b: Array, m0: Array, m1: Array) -> State:
    x, y, z = state
    diode = m1 * x + (m0 - m1) * (jnp.abs(x + 1) - jnp.abs(x - 1)) / 2
    return jnp.stack([a * (y - x - diode), x - y + z, -b * y])


def lorenz96(state: State, forcing: Array) -> State:
    return (jnp.roll(state, -1) - jnp.roll(state, 2)) * jnp.roll(state, 1) - state + forcing


def chen(state: State, a: Array, b: Array, c: Array) -> State:
    x, y, z = state
    return jnp.stack([a * (y - x), (c - a - z) * x + c * y, x * y - b * z])


def halvorsen(state: State, a: Array) -> State:
    following = jnp.roll(state, -1)
    return -a * state - 4 * following - 4 * jnp.roll(state, -2) - following**2


def burke_shaw(state: State, u: Array, v: Array) -> State:
    x, y, z = state
    return jnp.stack([-u * (x + y), -u * x * z - y, u * x * y + v])


def lorenz84(state: State, a: Array, b: Array, f: Array, g: Array) -> State:
    x, y, z = state
    return jnp.stack([a * (f - x) - y**2 - z**2, x * (y - b * z) - y + g, x * (b * y + z) - z])


def rabinovich_fabrikant(state: State, alpha: Array, gamma: Array) -> State:
    x, y, z = state
    return jnp.stack(
        [
            y * (z - 1 + x**2) + gamma * x,
            x * (3 * z + 1 - x**2) + gamma * y,
            -2 * z * (alpha + x * y),
        ]
    )


def thomas(state: State, b: Array) -> State:
    return jnp.sin(jnp.roll(state, -1)) - b * state


def windmi(state: State, a: Array, b: Array) -> State:
    x, y, z = state
    return jnp.stack([y, z, -a * z - y + b - jnp.exp(x)])


def sprott_b(state: State) -> State:
    x, y, z = state
    return jnp.stack([y * z, x - y, 1 - x * y])


def sprott_f(state: State) -> State:
    x, y, z = state
    return jnp.stack([y + z, y / 2 - x, x**2 - z])


def sprott_h(state: State) -> State:
    x, y, z = state
    return jnp.stack([z**2 - y, x + y / 2, x - z])


def sprott_s(state: State) -> State:
    x, y, z = state
    return jnp.stack([-x - 4 * y, x + z**2, 1 + x])


def duffing(state: State, time: Array, damping: Array, drive: Array, omega: Array) -> State:
    x, y = state
    return jnp.stack([y, x - x**3 - damping * y + drive * jnp.sin(omega * time)])


def ueda(state: State, time: Array, damping: Array, drive: Array, omega: Array) -> State:
    x, y = state
    return jnp.stack([y, -(x**3) - damping * y + drive * jnp.sin(omega * time)])


def van_der_pol(state: State, time: Array, b: Array, drive: Array, omega: Array) -> State:
    x, y = state
    return jnp.stack([y, b * (1 - x**2) * y - x + drive * jnp.sin(omega * time)])


def mackey_glass(state: State, delayed: State, beta: Array, gamma: Array, n: Array) -> State:
    return beta * delayed / (1 + jnp.abs(delayed) ** n) - gamma * state


def hyper_lorenz(state: State, sigma: Array, rho: Array, beta: Array, r: Array) -> State:
    x, y, z, w = state
    return jnp.stack([sigma * (y - x) + w, x * (rho - z) - y, x * y - beta * z, r * w - y * z])


def kuramoto_sivashinsky(state: State, length: Array) -> State:
    """u_t = -u u_x - u_xx - u_xxxx on a ring, with spectral derivatives."""
    size, wave = len(state), 2 * np.pi / length
    numbers = np.fft.fftfreq(size, 1 / size)

    def derivative(order: int, values: State) -> State:
        spectral = (1j * numbers[:, None]) ** order * np.fft.fft(np.eye(size), axis=0)
        return wave**order * (np.fft.ifft(spectral, axis=0).real @ values)

    return -derivative(1, state**2) / 2 - derivative(2, state) - derivative(4, state)

"""Each neural baseline beside its definition, written out in float64 NumPy."""

import jax
import numpy as np
import pytest
from samples import dense, gelu, in_float64, random_variables, random_window
from scipy.special import softmax

from jaxcast import models
from jaxcast.types import Task

pytestmark = pytest.mark.usefixtures("float32")

LOOKBACK, HORIZON, PERIOD, CLOCK = 24, 7, 5, 3
TIME_OF_CYCLE = (CLOCK + np.arange(LOOKBACK)) % PERIOD / (PERIOD - 1) - 0.5


def normalize(x):
    mean, deviation = x.mean(), np.sqrt(x.var(ddof=1) + 1e-5)
    return (x - mean) / deviation, lambda forecast: forecast * deviation + mean


def mlp(p, x, activation=gelu):
    return dense(p["output"], activation(dense(p["hidden"], x)))


def layer_norm(p, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * p["scale"][None] + p["bias"][None]


def moving_average(x, span):
    return np.convolve(np.pad(x, span // 2, mode="edge"), np.ones(span) / span, "valid")


def cycle(p, channel, steps):
    return p["CycleTable_0"]["table"][channel, (CLOCK + np.arange(steps)) % PERIOD]


def encoder(p, tokens, model, carry_scores):
    previous = np.zeros((model.heads, len(tokens), len(tokens)))
    for layer in range(model.layers):
        attention, heads = p[f"SelfAttention_{layer}"], []
        parts = (dense(attention[name], tokens) for name in ("query", "key", "value"))
        by_head = zip(*(np.hsplit(part, model.heads) for part in parts), strict=True)
        for head, (query, key, value) in enumerate(by_head):
            scores = query @ key.T / np.sqrt(key.shape[1]) + carry_scores * previous[head]
            previous[head] = scores
            heads.append(softmax(scores, axis=1) @ value)
        tokens = tokens + dense(attention["output"], np.hstack(heads))
        tokens = layer_norm(p[f"LayerNorm_{2 * layer}"], tokens)
        tokens = tokens + mlp(p[f"FeedForward_{layer}"], tokens)
        tokens = layer_norm(p[f"LayerNorm_{2 * layer + 1}"], tokens)
    return tokens


def dlinear(p, x, channel, model):
    trend = moving_average(x, model.span)
    return dense(p["seasonal"], x - trend) + dense(p["trend"], trend)


def cyclenet(p, x, channel, model):
    x, restore = normalize(x)
    table = cycle(p, 0 if model.shared_tables else channel, LOOKBACK + HORIZON)
    residual = x - table[:LOOKBACK]
    if model.width:
        forecast = mlp(p["FeedForward_0"], residual, lambda h: np.maximum(h, 0))
    else:
        forecast = dense(p["Dense_0"], residual)
    return restore(forecast + table[LOOKBACK:])


def gtr(p, x, channel, model):
    x, restore = normalize(x)
    rows = x, dense(p["cycle"], cycle(p, channel, LOOKBACK))
    convolved = sum(np.correlate(r, k, "same") for r, k in zip(rows, p["kernel"], strict=True))
    embedded = dense(p["embed"], x + convolved)
    return restore(dense(p["head"], embedded + gelu(mlp(p["FeedForward_0"], embedded))))


def filternet(p, x, channel, model):
    x, restore = normalize(x)
    gain, offset = p["gain"][channel], p["offset"][channel]
    x = x * gain + offset
    circular = sum(tap * np.roll(x, lag) for lag, tap in enumerate(p["kernel"]))
    filtered = circular / np.sqrt(LOOKBACK)  # What the orthonormal transforms leave.
    forecast = mlp(p["FeedForward_0"], filtered, lambda h: np.where(h > 0, h, 0.01 * h))
    return restore((forecast - offset) / gain)


def patchtst(p, x, channel, model):
    x, restore = normalize(x)
    padded = np.concatenate([x, np.full(model.stride, x[-1])])
    patches = np.lib.stride_tricks.sliding_window_view(padded, model.patch)[:: model.stride]
    tokens = encoder(p["Encoder_0"], dense(p["embed"], patches) + p["positions"], model, True)
    return restore(dense(p["head"], tokens.ravel()))


def itransformer(p, values, model):
    rows, restores = zip(*map(normalize, values), strict=True)
    tokens = dense(p["embed"], np.array([*rows, TIME_OF_CYCLE]))
    tokens = layer_norm(p["norm"], encoder(p["Encoder_0"], tokens, model, False))
    return [restore(dense(p["head"], tokens[n])) for n, restore in enumerate(restores)]


def timemixer(p, x, channel, model):
    count, scales, restores = model.halvings + 1, [], []
    for n in range(count):
        pooled, restore = normalize(x.reshape(-1, 2**n).mean(axis=1))
        pooled = pooled * p[f"gain_{n}"][channel] + p[f"offset_{n}"][channel]
        wrapped = np.pad(pooled, 1, mode="wrap")
        inputs = np.column_stack([wrapped[:-2], pooled, wrapped[2:], TIME_OF_CYCLE[:: 2**n]])
        scales.append(dense(p["embed"], inputs))
        restores.append(restore)

    layers = (p[f"FeedForward_{n}"] for n in range(100))  # In the order of their use.
    for _ in range(model.blocks):
        trends = [np.apply_along_axis(moving_average, 0, x, model.span) for x in scales]
        seasons = [x - trend for x, trend in zip(scales, trends, strict=True)]
        for n in range(1, count):
            seasons[n] += mlp(next(layers), seasons[n - 1].T).T
        for n in reversed(range(count - 1)):
            trends[n] += mlp(next(layers), trends[n + 1].T).T
        across = next(layers)
        scales = [x + mlp(across, seasons[n] + trends[n]) for n, x in enumerate(scales)]

    # The authors' order, in time first. Ours differs by constants that the biases absorb.
    weights, bias = p["project"]["kernel"][:, 0], p["project"]["bias"][0]
    forecast = 0
    for n, x in enumerate(scales):
        predictor = p[f"Dense_{n}"]
        constant = predictor["bias"] + bias * predictor["kernel"].sum(axis=0)
        forecast += weights @ (x.T @ predictor["kernel"]) + constant
    return restores[0]((forecast - p["offset_0"][channel]) / p["gain_0"][channel])


DEFINITIONS = [
    (models.DLinear(span=5), dlinear),
    (models.CycleNet(width=6), cyclenet),
    (models.CycleNet(width=None, shared_tables=True), cyclenet),
    (models.GTR(width=6, span=5), gtr),
    (models.FilterNet(width=6), filternet),
    (models.PatchTST(patch=8, stride=4, width=6, heads=2, layers=3, feed_forward=5), patchtst),
    (models.ITransformer(width=6, heads=2, feed_forward=5), itransformer),
    (models.TimeMixer(width=3, feed_forward=5, halvings=2, span=5), timemixer),
]


@pytest.mark.parametrize(("model", "define"), DEFINITIONS, ids=lambda x: getattr(x, "__name__", ""))
def test_forward_pass_equals_the_definition(model, define):
    window = random_window(Task(LOOKBACK, HORIZON, PERIOD, channels=3), clock=CLOCK)
    variables = random_variables(model, window, size=0.5)
    params, values = in_float64(variables["params"]), np.asarray(window.values, float)
    if model.mixes_channels:
        expected = define(params, values, model)
    else:
        expected = [define(params, x, channel, model) for channel, x in enumerate(values)]
    forecast = jax.jit(model.apply)(variables, window).point
    np.testing.assert_allclose(forecast, expected, atol=2e-5 * np.abs(expected).max())

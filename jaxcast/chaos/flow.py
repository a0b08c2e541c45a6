"""A learned flow: a trained model with its filter, which forecasts, denoises and learns further."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.ndimage import maximum_filter1d

from jaxcast import runtime
from jaxcast.chaos import filtering, scales
from jaxcast.chaos.filtering import Trust
from jaxcast.chaos.recipe import Plan, Trial, Tuning, typical_error
from jaxcast.data.dataset import Track
from jaxcast.evaluation.predict import predict
from jaxcast.evaluation.review import even_sample
from jaxcast.models import Model, PolynomialFlow
from jaxcast.types import Task, Variables

VALID_ERROR = 0.4
"""In deviations: the root mean square error over channels at which a forecast has failed."""

_DOUBTS, _UNFILTERED_HANDICAP = {0.1: 1.0, 0.3: 1.1}, 1.25
"""The filters to choose among. Each choice has a handicap on its error, since the model that they
are tried with goes on to improve, and more so the more it is trusted."""
_LEEWAY = 3.0
_EXACT_DOUBT = 0.008
"""For a model that may have found the equations themselves."""
_LEAST_NOISE = 1e-6
"""Below this, float32 could not tell the members apart."""
_JUDGED_ORIGINS = 24
_SETTLING_ROLLOUTS = 4
"""At each end of a filtered stretch, these have too few rows on one side."""
_JITTER = 0.25
"""Of the noise. It is put back on denoised rows, so that the model learns to return to them."""
_RELEARNING_RATE = 0.5
_STILL_HOLDING = 0.06
"""Once fewer of the paths have stayed with the best guess, it gives way to their median."""
_EXPONENT_ROLLOUTS, _EXPONENT_BLOCKS = 2_000, 10

Values = Float[np.ndarray, "channel step"]


class Outlook(NamedTuple):
    """What follows one origin, in the model's units."""

    best: Values
    """The rollout from the filtered state."""
    paths: Float[np.ndarray, "member channel step"]

    @property
    def point(self) -> Values:
        """The best guess for as long as it may well hold, and the climate's middle after that."""
        is_near = np.square(self.paths - self.best).mean(axis=1) <= VALID_ERROR**2
        holding = np.cumprod(is_near, axis=-1).mean(axis=0)
        share = np.minimum(holding / _STILL_HOLDING, 1)
        return share * self.best + (1 - share) * np.median(self.paths, axis=0)


@dataclass(frozen=True, eq=False)
class LearnedFlow:
    """It takes and gives standardised values, by groups of channels as its model reads them."""

    plan: Plan
    variables: Variables
    noise: Float[np.ndarray, " channel"]
    """Of the readings or, if they are clean, the error of a forecast's first step."""
    doubt: float
    leeway: float
    widening: float = 1.0
    """Of the paths' start and of their model errors."""

    @classmethod
    def of_trial(cls, trial: Trial, tuning: Tuning) -> Self:
        """With the filter that forecasts the validation rows best."""
        assert trial.variables is not None
        windows = trial.plan.windows(tuning.validation, trial.plan.rollout).at_most(1024)
        errors = predict(trial.plan.model, trial.variables, windows)[..., 0]
        errors = np.abs(errors - windows.truth(1)[..., 0])
        noise = np.ones(windows.task.channels, np.float32)
        for channel in np.unique(windows.channel_ids[np.isfinite(errors)]):
            # The median size of a Gaussian is 0.6745 deviations.
            noise[channel] = np.nanmedian(errors[windows.channel_ids == channel]) / 0.6745
        tracks = trial.plan.grouped(tuning.training)
        rough = np.array([scales.roughness([row]) for track in tracks for row in track.values])
        # Where noise is most of that error, the rows themselves measure it better.
        is_noisy = rough > noise / 2
        noise = np.where(is_noisy, np.minimum(rough, noise), noise)
        noise = noise.clip(_LEAST_NOISE).astype(np.float32)
        unfiltered = cls(trial.plan, trial.variables, noise, doubt=1.0, leeway=0.0)
        if unfiltered.has_equations:
            return replace(unfiltered, doubt=_EXACT_DOUBT, leeway=_LEEWAY)
        if is_noisy.mean() < 0.5:  # A filter would put the model's errors in place of the signal.
            return unfiltered
        handicaps = {replace(unfiltered, doubt=d, leeway=_LEEWAY): h for d, h in _DOUBTS.items()}
        handicaps[unfiltered] = _UNFILTERED_HANDICAP
        return min(handicaps, key=lambda flow: handicaps[flow] * flow.error(tuning))

    def error(self, tuning: Tuning) -> float:
        """Of its best guesses, on the validation rows."""
        cases = self.replay(tuning.validation, tuning.judged_steps)
        return typical_error(np.stack([outlook.best - truth for outlook, truth in cases]))

    @property
    def has_equations(self) -> bool:
        return isinstance(self.plan.model, PolynomialFlow)

    @property
    def task(self) -> Task:
        return self.plan.task(len(self.noise))

    def outlook(self, past: Values, first_channel: int, steps: int, seed: int = 0) -> Outlook:
        """The next `steps` after `past`, which may have gaps and any length."""
        model, task, variables = self.plan.model, self.task, self._on_device
        trust = self._trust(first_channel, len(past))
        # Separate series get separate draws.
        seed = int(np.random.SeedSequence([seed, first_channel]).generate_state(1)[0])
        members: Any = np.asarray(self._assimilate(past, first_channel, seed).members)
        mean = members.mean(axis=0, keepdims=True)
        members = np.concatenate([mean, mean + np.float32(self.widening) * (members - mean)])
        trust, pieces = trust._replace(doubt=self.widening * trust.doubt), []
        for done in range(0, steps, filtering.ROLLOUTS_AT_ONCE * task.horizon):
            key = _key(seed, done + 1)
            members, paths = filtering.carry_on(
                model, task, variables, members, first_channel, trust, key
            )
            pieces.append(paths)
        paths = np.concatenate(pieces, axis=-1, dtype=float)[..., :steps]
        readings = trust.noise[:, None] * np.random.default_rng(seed).normal(size=paths[1:].shape)
        return Outlook(paths[0], paths[1:] + readings)

    def replay(self, tracks: Sequence[Track], steps: int) -> list[tuple[Outlook, Values]]:
        """Outlooks from some origins after each track's context, each with what then happened.

        That has `steps` steps, and ends in gaps where the track ends sooner.
        """
        origins = [
            (track, origin)
            for track in self.plan.grouped(tracks)
            for origin in range(max(track.context, self.plan.lookback), track.steps - steps // 4)
        ]
        cases = []
        for track, origin in (origins[n] for n in even_sample(len(origins), _JUDGED_ORIGINS)):
            past, truth = track.values[:, :origin], track.values[:, origin : origin + steps]
            truth = np.pad(truth, [(0, 0), (0, steps - truth.shape[1])], constant_values=np.nan)
            if np.isfinite(truth).any():
                cases.append((self.outlook(past, track.first_channel, steps, origin), truth))
        return cases

    def relearned(self, tracks: Sequence[Track], steps: int, seed: int) -> Self:
        """Trained further on the rows as its filter sees them: a step of expectation-maximisation.

        Noise in a window blurs what can be learned from it, so each such round sharpens the flow.
        """
        random, jittered = np.random.default_rng(seed), []
        for track in self.denoised(tracks):
            jitter = _JITTER * self.noise[track.channel_ids, None] * (self.leeway > 0)
            values = track.values + jitter * random.normal(size=track.values.shape)
            jittered.append(replace(track, values=values))
        rate = _RELEARNING_RATE * self.plan.train.learning_rate
        plan = replace(self.plan, train=replace(self.plan.train, learning_rate=rate))
        return replace(self, variables=plan.trained(jittered, steps, seed, self.variables))

    def denoised(self, tracks: Sequence[Track]) -> list[Track]:
        """Grouped, with the noise taken out and short gaps filled."""
        return [replace(t, values=self._denoise(t)) for t in self.plan.grouped(tracks)]

    def exponent(self, tracks: Sequence[Track]) -> tuple[float, float]:
        """The largest Lyapunov exponent per step, along these rows, and its standard error."""
        track = max(self.plan.grouped(tracks), key=lambda track: track.steps)
        lookback, rollout = self.plan.lookback, self.plan.rollout
        track = track.since(track.stop - lookback - _EXPONENT_ROLLOUTS * rollout)
        origins = np.arange(lookback, track.steps, rollout)
        windows = self._denoise(track)[:, origins[:, None] + np.arange(-lookback, 0)].swapaxes(0, 1)
        windows = windows[np.isfinite(windows).all(axis=(1, 2))].astype(np.float32)
        if len(windows) < 2 * _EXPONENT_BLOCKS:
            return np.nan, np.nan
        run = (self.plan.model, self.task, self._on_device, windows, track.first_channel)
        rates = np.asarray(_log_growth(*run))[_EXPONENT_BLOCKS:] / rollout
        blocks = [block.mean() for block in np.array_split(rates, _EXPONENT_BLOCKS)]
        return float(rates.mean()), float(np.std(blocks, ddof=1) / np.sqrt(_EXPONENT_BLOCKS))

    @property
    def _on_device(self) -> Variables:
        return runtime.replicate(self.variables)

    def _trust(self, first_channel: int, channels: int) -> Trust:
        return Trust(self.noise[first_channel : first_channel + channels], self.doubt, self.leeway)

    def _assimilate(self, past: Values, first_channel: int, seed: int) -> filtering.Filtered:
        length = filtering.stretch_length(self.task)
        past = past[:, -length:].astype(np.float32)
        past = np.pad(past, [(0, 0), (length - past.shape[1], 0)], constant_values=np.nan)
        trust = self._trust(first_channel, len(past))
        return filtering.assimilate(
            self.plan.model, self.task, self._on_device, past, first_channel, trust, _key(seed, 0)
        )

    def _denoise(self, track: Track) -> Values:
        if not self.leeway:
            return track.values
        settling = _SETTLING_ROLLOUTS * self.plan.rollout
        length = filtering.stretch_length(self.task)
        kept = filtering.FILTERED_ROLLOUTS * self.plan.rollout - settling
        values = track.values.copy()
        # Stretches overlap, and each overwrites the unsettled end of the one before.
        for stop in reversed(range(track.steps, 0, settling - kept)):
            filtered = self._assimilate(track.values[:, :stop], track.first_channel, seed=stop)
            first = max(stop - kept, 0)
            values[:, first:stop] = np.asarray(filtered.values)[:, length - (stop - first) :]
        is_near_reading = maximum_filter1d(np.isfinite(track.values), 2 * self.plan.rollout + 1)
        return np.where(is_near_reading, values, np.nan)


def _key(seed: int, number: int) -> Any:
    """A raw key, which unlike `jax.random.key` costs no call to the device."""
    return np.array([seed, number], np.uint32)


@runtime.jit(0, 1)
def _log_growth(
    model: Model, task: Task, variables: Variables, windows: Any, first_channel: int
) -> Float[Array, " rollout"]:
    """How much each rollout stretches a disturbance that the earlier ones have passed on."""

    def advance(values: Array) -> Array:
        window = filtering.window_of(task, values, first_channel)
        forecast: Any = model.apply(variables, window)
        return window.followed_by(forecast.point).values

    def stretch(direction: Array, values: Array) -> tuple[Array, Array]:
        _, direction = jax.jvp(advance, (values,), (direction,))
        length = jnp.linalg.norm(direction) + 1e-30
        return direction / length, jnp.log(length)

    return jax.lax.scan(stretch, jnp.ones(windows.shape[1:]), windows)[1]

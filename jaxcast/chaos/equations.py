"""Looking for a noisy record's own equations, which forecast better than any learned flow."""

from dataclasses import replace

import numpy as np

from jaxcast.chaos import scales
from jaxcast.chaos.flow import LearnedFlow
from jaxcast.chaos.recipe import Plan, Tuning
from jaxcast.data.dataset import share_a_grid
from jaxcast.models import PolynomialFlow
from jaxcast.models.polynomial_flow import weak_fit

_DEGREES = (2, 3)
_LONGER = 2
"""Than Fern's lookback. Over a long stretch, chaos magnifies any error in the equations."""
_MOST_MISFIT = 2.0
"""In units of the noise. With more, the series are not all the variables of a polynomial field."""
_GAIN_OF_DEGREE = 0.8
"""If one more degree cuts the misfit to this share, the field is not of the lower one."""
_MOST_ERROR, _SOME_DOUBT = 1.6, 0.1
"""In units of the noise."""
_CHANCE = 1.03
"""Errors of two filters on the same rows differ by about this factor without a cause."""


def find_equations(plan: Plan, tuning: Tuning) -> LearnedFlow | None:
    """A polynomial flow, if one forecasts the validation rows about as well as the noise allows.

    Most records are turned down by the weak form alone, which compiles nothing.
    """
    # Between its spikes a channel is lost in the noise, and its equation magnifies that.
    if not share_a_grid(tuning.training) or scales.is_spiky(tuning.series):
        return None
    noise, channels = scales.roughness(tuning.series), len(tuning.training)
    longest = max(track.steps - track.context for track in tuning.validation)
    plan = replace(plan, lookback=max(min(_LONGER * plan.lookback, longest), plan.lookback))
    for degree in _DEGREES:
        plan = replace(plan, model=PolynomialFlow(degree))
        if not plan.is_possible(channels):
            break
        windows = plan.windows(tuning.training, plan.rollout)
        misfit, next_misfit = (weak_fit(windows, degree + more).misfit for more in (0, 1))
        if misfit > _MOST_MISFIT * noise or next_misfit < _GAIN_OF_DEGREE * misfit:
            continue
        if not (trial := tuning.trial(plan, steps=1)).variables:
            break
        flow = LearnedFlow.of_trial(trial, tuning)
        error = flow.error(tuning)
        # The true equations gain from a filter that trusts them, and near misses lose.
        is_exact = error < _CHANCE * replace(flow, doubt=_SOME_DOUBT).error(tuning)
        return flow if is_exact and error < _MOST_ERROR * np.mean(flow.noise) else None
    return None

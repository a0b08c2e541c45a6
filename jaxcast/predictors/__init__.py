"""Methods and combiners, one to a file, all behind the protocol of `jaxcast.protocol`."""

from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors import (
    along_paths,
    attractor,
    auto,
    blend,
    bounded,
    calibrated,
    clock,
    counts,
    effects,
    holiday_days,
    holidays,
    last_year,
    naive,
    network,
    pretrained,
    record,
    regression,
    screened,
    smoothers,
    weights,
)
from jaxcast.predictors.attractor import Attractor
from jaxcast.predictors.base import LocalMethod
from jaxcast.predictors.counts import SparseCounts
from jaxcast.predictors.last_year import LastYear
from jaxcast.predictors.network import Network
from jaxcast.predictors.pretrained import Pretrained
from jaxcast.predictors.regression import Regression
from jaxcast.predictors.smoothers import Smoothers
from jaxcast.protocol import Distribution, Method, Predictor

STORED_CLASSES = (
    *(auto.Auto, blend.FittedBlend, blend.Member, record.Record, weights.Weights),
    *(screened.FittedScreened, bounded.FittedBounded, clock.FittedOnTheClock),
    *(
        counts.FittedUnlessSparse,
        calibrated.FittedCalibrated,
        effects.FittedEffects,
        effects.Slopes,
    ),
    *(holidays.FittedHolidays, holidays.CountedEffects, holiday_days.DayEffects),
    *(Smoothers, smoothers.FittedSmoothers, LastYear, last_year.FittedLastYear),
    *(Regression, regression.FittedRegression, SparseCounts, counts.FittedSparseCounts),
    *(naive.Naive, naive.FittedNaive, Network, network.FittedNetwork),
    *(Attractor, attractor.FittedAttractor, along_paths.FittedAlongPaths),
    *(Pretrained, pretrained.FittedPretrained),
)
"""Those that a saved forecaster may hold. Their names and fields are part of its format."""

__all__ = [
    "Attractor",
    "Distribution",
    "LastYear",
    "LocalMethod",
    "Method",
    "Network",
    "Origins",
    "Panel",
    "Predictor",
    "Pretrained",
    "Regression",
    "Smoothers",
    "SparseCounts",
]

"""Data sets, their splits and scaling, and the windows that models see."""

from jaxcast.data.benchmarks import BENCHMARKS, Benchmark
from jaxcast.data.dataset import Dataset, Scaler, Source, Track
from jaxcast.data.seasonal import Seasonal
from jaxcast.data.windows import Windows, make_windows

SOURCES = (Benchmark, Seasonal)

__all__ = [
    "BENCHMARKS",
    "SOURCES",
    "Benchmark",
    "Dataset",
    "Scaler",
    "Seasonal",
    "Source",
    "Track",
    "Windows",
    "make_windows",
]

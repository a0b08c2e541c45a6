"""Data sets, their splits and scaling, and the windows that models see."""

from jaxcast.data.arrays import Arrays
from jaxcast.data.benchmarks import BENCHMARKS, Benchmark
from jaxcast.data.dataset import Dataset, Scaler, Source, Track
from jaxcast.data.file import File
from jaxcast.data.seasonal import Seasonal
from jaxcast.data.simulated import Simulation
from jaxcast.data.windows import Windows, make_windows
from jaxcast.dynamics import SYSTEMS
from jaxcast.errors import unknown_name

SOURCES = (Arrays, Benchmark, File, Seasonal, Simulation)


def find_source(name: str) -> Source:
    """A benchmark or a chaotic system with its default settings."""
    if (name := name.lower()) not in {*BENCHMARKS, *SYSTEMS}:
        raise unknown_name("data set", name, [*BENCHMARKS, *SYSTEMS])
    return Simulation(name) if name in SYSTEMS else Benchmark(name)


__all__ = [
    "BENCHMARKS",
    "SOURCES",
    "Arrays",
    "Benchmark",
    "Dataset",
    "File",
    "Scaler",
    "Seasonal",
    "Simulation",
    "Source",
    "Track",
    "Windows",
    "find_source",
    "make_windows",
]

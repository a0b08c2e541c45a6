"""The twelve public long-horizon data sets: where they live and how they are split."""

import csv
import gzip
import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from jaxcast import __version__
from jaxcast.data.dataset import Dataset, Scale, Track, borders_by_share, split_in_time
from jaxcast.errors import JaxcastError, first_line, unknown_name
from jaxcast.settings import Count, Share


class DataUnavailableError(JaxcastError):
    """A benchmark is neither on this machine nor downloadable."""


@dataclass(frozen=True)
class Listing:
    """The published facts about one data set."""

    url: str
    checksum: str
    shape: tuple[int, int]
    step_minutes: int
    period: int
    borders: tuple[int, int, int]
    horizons: tuple[int, ...] = (96, 192, 336, 720)

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2].partition("?")[0]


_GITHUB = "https://raw.githubusercontent.com"
_ETT = f"{_GITHUB}/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small"
_LAI = f"{_GITHUB}/laiguokun/multivariate-time-series-data/7f402f185cc2435b5e66aed13a3b560ed142e023"
_TSLIB = (
    "https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/"
    "2b66e59ee19dac8f6f19fb5d4997f289fdfea357"
)


def _ett(name: str, per_hour: int, sha256: str) -> Listing:
    borders = (8640 * per_hour, 11520 * per_hour, 14400 * per_hour)
    shape = (17420 * per_hour, 7)
    return Listing(f"{_ETT}/{name}.csv", sha256, shape, 60 // per_hour, 24 * per_hour, borders)


def _long(url: str, shape: tuple[int, int], minutes: int, period: int, sha256: str) -> Listing:
    return Listing(url, sha256, shape, minutes, period, borders_by_share(shape[0], 0.7, 0.2))


def _pems(name: str, shape: tuple[int, int], md5: str) -> Listing:
    url = f"https://zenodo.org/records/7816008/files/{name}.npz?download=1"
    borders = borders_by_share(shape[0], 0.6, 0.2)
    return Listing(url, f"md5:{md5}", shape, 5, 288, borders, horizons=(12, 24, 48, 96))


BENCHMARKS = {
    "etth1": _ett("ETTh1", 1, "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066"),
    "etth2": _ett("ETTh2", 1, "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b"),
    "ettm1": _ett("ETTm1", 4, "6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e"),
    "ettm2": _ett("ETTm2", 4, "db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd"),
    "weather": _long(
        f"{_TSLIB}/weather/weather.csv", (52696, 21), 10, 144,
        "34ee981d07313e51da2a50bb600072c8ae4a69cb4b0651f4cb93a069d7a2ba63",
    ),
    "electricity": _long(
        f"{_TSLIB}/electricity/electricity.csv", (26304, 321), 60, 168,
        "7e45845d54c5219bad0ae6bc1b5316cf8ff9cead5d33fa998a5a51c2e4a497ad",
    ),
    "traffic": _long(
        f"{_TSLIB}/traffic/traffic.csv", (17544, 862), 60, 168,
        "cb06463d56fa17d87f47027cd9389ceae82a69eddee51cdb61480e120dab0b16",
    ),
    "solar": _long(
        f"{_LAI}/solar-energy/solar_AL.txt.gz", (52560, 137), 10, 144,
        "1ae9329c3e1032acbb8dd080bfc397c44507006812a715d2788f172820489a1c",
    ),
    "pems03": _pems("PEMS03", (26208, 358), "651add9bb9eaf7f5eda2f2ee8778a182"),
    "pems04": _pems("PEMS04", (16992, 307), "5238832691101da85fcac772a32051da"),
    "pems07": _pems("PEMS07", (28224, 883), "978d3d9b85fe640a446983a34271a48d"),
    "pems08": _pems("PEMS08", (17856, 170), "2a528d169c0d90294c9e24288a430132"),
}  # fmt: skip


@dataclass(frozen=True)
class Benchmark:
    """A public data set, by default under the long-horizon protocol.

    Rows are taken as they stand and phase is the row number, as in the published figures.
    """

    name: str = "etth1"
    period: Count | None = None
    """In place of the data set's own."""
    shares: tuple[Share, ...] = ()
    """Training and test shares of all rows, in place of the standard borders."""
    isolated: bool = False
    """Keep each window, lookback included, wholly inside its split."""
    scale: Scale = "standardized"

    def __post_init__(self) -> None:
        if self.name not in BENCHMARKS:
            raise unknown_name("data set", self.name, BENCHMARKS)
        if self.shares and (len(self.shares) != 2 or sum(self.shares) >= 1):
            raise JaxcastError("data.shares needs a training and a test share, less than 1 in sum")

    @property
    def is_at_hand(self) -> bool:
        """Whether loading needs no download."""
        listing = BENCHMARKS[self.name]
        return bool(_find(listing)) or (_cache() / listing.filename).is_file()

    def load(self) -> Dataset:
        listing = BENCHMARKS[self.name]
        path = _find(listing) or _download(listing)
        try:
            values, names, start = _parse(path)
        except (
            OSError,
            ValueError,
            LookupError,
            EOFError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise JaxcastError(f"{path} is damaged ({error}); replace it") from None
        if values.shape != listing.shape or not np.isfinite(values).all():
            raise JaxcastError(
                f"{path} is damaged: {self.name} has {listing.shape} rows and channels, all "
                f"numbers, and this file has {values.shape}; replace it"
            )
        borders = borders_by_share(len(values), *self.shares) if self.shares else listing.borders
        return Dataset(
            names=tuple(names or map(str, range(values.shape[1]))),
            period=self.period or listing.period,
            splits=split_in_time([Track(np.ascontiguousarray(values.T))], borders, self.isolated),
            scale=self.scale,
            clock_face=None
            if start is None
            else (start, np.timedelta64(listing.step_minutes, "m")),
            is_generated=False,
        )


def _find(listing: Listing) -> Path | None:
    if folder := os.environ.get("JAXCAST_DATA"):
        plain = listing.filename.removesuffix(".gz")
        for path in (Path(folder, plain), Path(folder, plain + ".gz")):
            if path.is_file():
                return path
    return None


def _cache() -> Path:
    return platformdirs.user_cache_path("jaxcast") / "data"


def _download(listing: Listing) -> Path:
    import pooch  # Slow to import, and most runs never download.

    advice = (
        f"put {listing.filename} from {listing.url} in "
        f"{os.environ.get('JAXCAST_DATA') or 'a folder, and set JAXCAST_DATA to that folder'}"
    )
    pooch.get_logger().setLevel("WARNING")
    # Zenodo refuses the default user agent.
    downloader: Any = pooch.HTTPDownloader(headers={"User-Agent": f"jaxcast/{__version__}"})
    source = (listing.url, listing.checksum, listing.filename)
    try:
        return Path(pooch.retrieve(*source, _cache(), downloader=downloader))
    except OSError as error:
        raise DataUnavailableError(
            f"could not download {listing.filename} ({first_line(error)}); {advice}"
        ) from None
    except ValueError:
        raise JaxcastError(
            f"the download of {listing.filename} has the wrong checksum; try again, or {advice}"
        ) from None


def _parse(path: Path) -> tuple[np.ndarray, list[str], np.datetime64 | None]:
    """Values, channel names and the first timestamp. NumPy spares a run the import of pandas."""
    if path.suffix == ".npz":
        with np.load(path) as archive:
            return np.atleast_3d(archive["data"])[:, :, 0].astype(np.float64), [], None
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", errors="replace") as file:
        lines = file.readlines()
    if ".csv" not in path.suffixes:
        return np.loadtxt(lines, delimiter=",", ndmin=2), [], None
    header, first_row = csv.reader(lines[:2])
    values = np.loadtxt(lines[1:], delimiter=",", usecols=range(1, len(header)), ndmin=2)
    return values, header[1:], np.datetime64(first_row[0])

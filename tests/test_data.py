import functools
import gzip
import hashlib
import http.server
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import meter

from jaxcast import JaxcastError
from jaxcast.data import BENCHMARKS, Benchmark, Track, make_windows
from jaxcast.data.benchmarks import Listing
from jaxcast.data.dataset import split_in_time
from jaxcast.data.gaps import fill_from_past
from jaxcast.data.seasonality import find_periods
from jaxcast.data.windows import every_origin
from jaxcast.dynamics import simulate
from jaxcast.evaluation.predict import predict
from jaxcast.models import Differenced, Linear
from jaxcast.types import Task

CSV = b"date,a,b\n" + b"".join(b"2020-01-01 %02d:00:00,%d,1.5\n" % (n, n) for n in range(20))


class ChoosyHandler(http.server.SimpleHTTPRequestHandler):
    """Like Zenodo, it turns libraries' default user agents away."""

    def do_GET(self):
        if self.headers["User-Agent"].startswith("jaxcast/"):
            return super().do_GET()
        return self.send_error(403)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A benchmark named toy that a loopback server offers. Yields the served file."""
    (tmp_path / "site").mkdir()
    handler = functools.partial(ChoosyHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/toy.csv"
        listing = Listing(url, hashlib.sha256(CSV).hexdigest(), (20, 2), 60, 4, (10, 15, 20))
        monkeypatch.setitem(BENCHMARKS, "toy", listing)
        monkeypatch.setattr("jaxcast.data.benchmarks._cache", lambda: tmp_path / "cache")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield tmp_path / "site" / "toy.csv"
        server.shutdown()


def test_a_download_is_checked_and_cached(toy):
    with pytest.raises(JaxcastError, match=r"404.*put toy\.csv .* JAXCAST_DATA"):
        Benchmark("toy").load()
    toy.write_bytes(CSV[:-9])
    with pytest.raises(JaxcastError, match="checksum"):
        Benchmark("toy").load()
    toy.write_bytes(CSV)
    first = Benchmark("toy").load()
    toy.unlink()
    assert Benchmark("toy").load().checksum() == first.checksum()
    assert first.splits["train"][0].values[0].tolist() == list(range(10))


def test_a_local_copy_may_be_compressed_but_not_cut_short(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXCAST_DATA", str(tmp_path))
    (tmp_path / "toy.csv.gz").write_bytes(gzip.compress(CSV))
    assert Benchmark("toy").load().names == ("a", "b")
    for damaged in (gzip.compress(CSV)[:-20], gzip.compress(CSV[:200])):
        (tmp_path / "toy.csv.gz").write_bytes(damaged)
        with pytest.raises(JaxcastError, match="damaged"):
            Benchmark("toy").load()


def test_etth1_has_the_protocols_window_counts():
    splits = split_in_time([Track(np.zeros((1, 17420)))], BENCHMARKS["etth1"].borders)
    assert [len(every_origin(track, 96, 96)) for (track,) in splits.values()] == [8449, 2785, 2785]
    assert len(BENCHMARKS) == 12


def test_windows_of_a_panel_stay_inside_their_series():
    tracks = [
        Track(np.arange(10.0)[None], 3),
        Track(100 + np.arange(7.0)[None], 50, first_channel=1),
    ]
    task = Task(4, 2, period=5, channels=2)
    windows = make_windows(tracks, task, 2)
    past, target = windows.tape.gather(windows.origins, task, 2)
    whole = np.concatenate([past.values, target.values], axis=-1)[:, 0]
    assert whole[:, 0].tolist() == [0, 1, 2, 3, 4, 100, 101]
    assert (np.diff(whole) == 1).all()
    assert past.channel[:, 0].tolist() == [0] * 5 + [1] * 2
    assert past.clock.tolist() == [3, 4, 0, 1, 2, 0, 1]


@given(st.integers(0, 10_000), st.integers(1, 7), st.integers(7, 40))
def test_gaps_are_never_filled_from_the_future(seed, period, cut):
    random = np.random.default_rng(seed)
    values = np.where(random.random((2, 40)) < 0.4, np.nan, random.normal(size=(2, 40)))
    values[:, 0] = 1
    filled = fill_from_past(values, period, padding=9)
    np.testing.assert_array_equal(filled[:, : 9 + cut], fill_from_past(values[:, :cut], period, 9))
    np.testing.assert_array_equal(filled[:, 9:][np.isfinite(values)], values[np.isfinite(values)])


def test_periods_are_found_only_where_there_is_a_cycle():
    random, step = np.random.default_rng(0), np.arange(4000)
    daily = Track((np.sin(2 * np.pi * step / 24) + 0.3 * random.normal(size=4000))[None])
    weekly = replace(daily, values=daily.values + (step % 168 > 120))
    assert find_periods([daily], [24, 168]) == [24]
    assert find_periods([weekly], [24, 168]) == [24, 168]
    assert find_periods([Track((step % 37 < 3) + 0.1 * random.normal(size=(1, 4000)))], [24]) == [
        37
    ]
    assert find_periods([Track(random.normal(size=(1, 4000)).cumsum(axis=1))], [24, 168]) == [1]
    assert find_periods([Track(simulate("lorenz63", 8000, every=5).values.T[:1])], []) == [1]


def solved(model, values, task):
    windows = make_windows([Track(values[None])], task, task.horizon)
    return windows, {"params": {}, "fitted": model.solve(windows)}


def test_linear_learns_no_persistence_from_filled_gaps():
    random = np.random.default_rng(0)
    values = np.where(np.repeat(random.random(200) < 0.5, 20), np.nan, random.normal(size=4000))
    weights = solved(Linear(), values, Task(32, 12))[1]["fitted"]["weights"]
    assert abs(weights[-1].mean()) < 0.07


def test_a_differenced_linear_is_solved_on_differences():
    values = meter(1000)["mill"].to_numpy()
    windows, variables = solved(Differenced(Linear(1e-6)), values, Task(48, 24))
    stretches = np.lib.stride_tricks.sliding_window_view(values, 72)
    repeated = np.tile(stretches[:, 24:48], 3)
    past, future = np.split(stretches - repeated, [48], axis=1)
    mean = past.mean(axis=1, keepdims=True)
    expected = (past - mean) @ np.linalg.lstsq(past - mean, future - mean)[0] + mean
    found = predict(Differenced(Linear(1e-6)), variables, windows)[:, 0]
    np.testing.assert_allclose(found, expected + repeated[:, 48:], atol=0.01)

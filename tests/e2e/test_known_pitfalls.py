"""Faults that other loaders have had, each with its right value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robocached import Normalizer
from support.c_client import Client, Fault, Status, ids
from support.daemon import Daemon
from support.files import write, write_demos

EPOCH_NS = 1_700_000_000_000_000_000 + np.arange(10) * 10_000_000


def test_epoch_nanoseconds_lose_nothing(tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"x": np.arange(10.0), "t": EPOCH_NS})
    output = {"from": "x", "steps": [3], "hz": 200}
    got = read_epoch({"data": path, "time": {"path": "t", "unit": "ns"}, "outputs": {"x": output}})
    assert got["x"][0, 0] == 1.5
    assert_allclose(got["timestamp"], np.arange(10) / 100, rtol=0, atol=1e-15)


def test_float32_epoch_seconds_are_refused(tmp_path, connect):
    path = write(tmp_path / "a.h5", {"x": np.arange(10.0), "t": (EPOCH_NS / 1e9).astype("f4")})
    with pytest.raises(Fault, match=r"a\.h5: t: .* row 1, because float32 .* give `hz`") as fault:
        connect({"data": path, "time": "t", "outputs": {"x": {"from": "x"}}})
    assert fault.value.status == Status.DATA


@pytest.mark.parametrize("clock", [{"hz": 1000}, {"time": {"path": "t", "unit": "ms"}}])
def test_an_hour_at_a_kilohertz_keeps_its_fractions(tmp_path, connect, clock):
    rows = np.arange(3_600_000)
    path = write(tmp_path / "a.h5", {"x": (rows % 2).astype("f4"), "t": rows})
    outputs = {"x": {"from": "x", "steps": [1], "hz": 4000}}
    with connect({"data": path, "outputs": outputs} | clock) as client:
        got = client.get([(0, row) for row in rows[-9:-1]])
    assert_allclose(got["x"][:, 0], [0.75, 0.25] * 4, rtol=0, atol=1e-4)


@pytest.mark.parametrize("clock", [{"hz": 100}, {"time": "t"}, {"time": "narrow"}])
def test_rounding_picks_no_neighbour(tmp_path, read_epoch, clock):
    stamps = np.cumsum([0] + [0.01] * 99)
    path = write(
        tmp_path / "a.h5", {"x": np.arange(100.0), "t": stamps, "narrow": stamps.astype("f4")}
    )
    spec = {"streams": {"x": {"interp": "previous"}}, "outputs": {"x": {"from": "x"}}}
    got = read_epoch({"data": path, "anchors": {"hz": 100}} | spec | clock)
    assert_array_equal(got["x"], np.arange(100))


def test_episodes_come_in_natural_order(tmp_path, connect):
    order = np.random.default_rng(0).permutation(12)
    path = write(tmp_path / "a.h5", {f"data/demo_{e}/x": [float(e)] for e in order})
    with connect({"data": path, "outputs": {"x": {"from": "x"}}}) as client:
        assert client.episode_names() == [f"demo_{e}" for e in range(12)]
        got = client.epoch()
    assert_array_equal(got["x"], np.arange(12))
    assert_array_equal(got["episode_index"], np.arange(12))


@pytest.mark.parametrize("select", [[1], ["demo_1"]])
def test_a_subset_shifts_no_window(tmp_path, read_epoch, select):
    arrays = {f"data/demo_{e}/x": 100.0 * e + np.arange(3 + e) for e in range(3)}
    data = [{"path": write(tmp_path / "a.h5", arrays), "select": select}]
    got = read_epoch({"data": data, "outputs": {"x": {"from": "x", "steps": [-1, 0, 1]}}})
    assert_array_equal(got["x"][[0, -1]], [[100, 100, 101], [102, 103, 103]])
    assert_array_equal(got["x_is_pad"][[0, -1]], [[1, 0, 0], [0, 0, 1]])
    assert len(got["x"]) == 4


@pytest.mark.parametrize("clock", [{}, {"hz": 30}])
def test_one_more_observation_than_actions(tmp_path, read_epoch, clock):
    path = write(tmp_path / "a.h5", {"obs": [0.0, 1, 3, 6], "act": [1.0, 2, 3]})
    outputs = {"obs": {"from": "obs", "steps": [0, 1]}, "act": {"from": "act"}}
    got = read_epoch({"data": path, "outputs": outputs} | clock)
    assert_array_equal(got["obs"], [[0, 1], [1, 3], [3, 6]])
    assert_array_equal(got["act"], [1, 2, 3])
    assert not got["obs_is_pad"].any()
    assert ("timestamp" in got) == bool(clock)


def test_ranks_do_not_overlap(tmp_path, connect):
    spec, seen = write_demos(tmp_path / "a.h5", [13, 13]), []
    for rank in range(3):
        with connect(spec, 2, rank=rank, world=3, drop_last=True, shuffle=True) as client:
            batches = client.batches()
            assert len(batches) == client.ask("num_batches") == 4
        seen += [sample for batch in batches for sample in ids(batch)]
    assert len(set(seen)) == len(seen) == 24


@pytest.mark.parametrize(
    ("rows", "halfway"),
    [
        ([[1, 0, 0, 0], [-0.98481, 0, 0, -0.17365]], [0.99619, 0, 0, 0.08716]),
        ([[0.5, -0.5, 0.1, 0.7], [-0.5, 0.5, -0.1, -0.7]], [0.5, -0.5, 0.1, 0.7]),
    ],
)
def test_a_quaternions_sign_does_not_turn_it(tmp_path, read_epoch, rows, halfway):
    spec = {"data": write(tmp_path / "a.h5", {"q": np.array(rows, "f4")}), "hz": 1}
    spec["streams"] = {"q": {"kinds": {"0:4": "quat_wxyz"}}}
    got = read_epoch(spec | {"outputs": {"q": {"from": "q", "steps": [1], "hz": 2}}})
    assert_allclose(got["q"][0, 0], halfway, atol=1e-5)


@pytest.mark.parametrize("mode", ["mean_std", "min_max", "quantile"])
def test_a_constant_column_is_only_centred(tmp_path, connect, mode):
    rows = np.stack([np.arange(50), np.full(50, 0.25)], 1).astype("f4")
    outputs = {"x": {"from": "x", "normalize": mode}}
    with connect({"data": write(tmp_path / "a.h5", {"x": rows}), "outputs": outputs}) as client:
        got, normalizer = client.epoch()["x"], Normalizer(client.stats())
        assert client.warnings == ["column 1 of 'x' is constant, or nearly so, and only centred"]
    assert_array_equal(got[:, 1], 0)
    assert_array_equal(normalizer.invert("x", got)[:, 1], 0.25)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_large_values_do_not_cancel(tmp_path, backend_flags, device, threads):
    rows = (65536 + np.arange(400_000) % 2).astype("f4")
    spec = {"data": write(tmp_path / "a.h5", {"x": rows})}
    spec["outputs"] = {"x": {"from": "x", "normalize": "mean_std"}}
    with (
        Daemon(*backend_flags, "--threads", threads) as daemon,
        Client(spec, endpoint=daemon.endpoint, device=device) as client,
    ):
        assert client.stats()["outputs"]["x"]["std"] == [0.5]
        assert_array_equal(client.next()["x"], [-1, 1] * 4)

"""Streams share clocks, and specs share cached rows, a saved index and saved statistics. Two that
differ in one key must each get their own."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.c_client import Fault
from support.files import write

X = np.array([0.0, 10, 30, 70])
ARRAYS = {
    "x": X,
    "y": -X[:3],
    "ends": [2, 4],
    "table": np.array([(x, -x) for x in X], [("a", "f8"), ("b", "f8")]),
    "t": np.arange(4.0),
    "two_clocks": np.arange(4.0)[:, None] * [1, 2],
    "first_repeats": [0.0, 0, 1, 2],
    "last_repeats": [0.0, 1, 2, 2],
    "backwards": np.arange(4.0)[::-1],
    "sec": np.arange(4),
    "zero_ns": np.zeros(4, int),
    "late_ns": np.array([0, 1, 0, 1]) * 500_000_000,
}


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "a.h5", ARRAYS)


def clock(path, **keys):
    return {"time": {"path": path} | keys}


# The keys of two streams of X, and the second's values at the rows of the first.
CLOCKS = {
    "latency": (clock("t"), clock("t") | {"latency": 0.5}, [5, 20, 50, 70]),
    "column": (clock("two_clocks", column=0), clock("two_clocks", column=1), [0, 5, 10, 20]),
    "unit": (clock("sec", unit="s"), clock("sec", unit="ms"), [0, 70, 70, 70]),
    "nanos": (
        clock("sec", unit="s", nanos="zero_ns"),
        clock("sec", unit="s", nanos="late_ns"),
        [0, 10 / 1.5, 30, 30 + 40 / 1.5],
    ),
}


@pytest.mark.parametrize("key", CLOCKS)
def test_streams_that_read_the_same_stamps_keep_their_own_clocks(path, connect_cpu, key):
    first, second, wanted = CLOCKS[key]
    spec = {"data": path, "layout": "file", "anchors": {"stream": "a"}}
    spec["outputs"] = {name: {"from": name, "mask": False} for name in "ab"}
    # The two specs differ in that key too, so the second must not take the first one's index.
    for keys, values in ((first, X), (second, wanted)):
        streams = {"a": {"path": "x"} | first, "b": {"path": "x"} | keys}
        with connect_cpu(spec | {"streams": streams}) as client:
            got = client.epoch()
        assert_array_equal(got["a"], X)
        assert_allclose(got["b"], values, atol=1e-5)


def stream(**keys):
    return {"streams": {"s": {"path": "x"} | keys}}


# Two specs, each with the values that it gives.
NEIGHBOURS = {
    "episode": [
        ({"layout": {"ends": "ends"}, "select": [0]}, X[:2]),
        ({"layout": {"ends": "ends"}, "select": [1]}, X[2:]),
    ],
    "rows that count": [
        (stream(time="first_repeats"), X[[1, 2, 3]]),
        (stream(time="last_repeats"), X[[0, 1, 3]]),
    ],
    "field": [
        (stream(path="table", fields=["a"]), X),
        (stream(path="table", fields=["b"]), -X),
    ],
    "constant": [
        (stream(constant="first") | {"anchors": {"stream": "y"}}, X[[0, 0, 0]]),
        (stream(constant="last") | {"anchors": {"stream": "y"}}, X[[3, 3, 3]]),
    ],
}


@pytest.mark.parametrize("difference", NEIGHBOURS)
def test_a_spec_gets_neither_the_rows_nor_the_statistics_of_another(path, connect_cpu, difference):
    for keys, wanted in NEIGHBOURS[difference]:
        spec = {"layout": "file", "outputs": {"s": {"from": "s"}}} | stream() | keys
        spec["data"] = [{"path": path, "select": spec.pop("select", [0])}]
        with connect_cpu(spec) as client:
            assert_array_equal(client.epoch()["s"].ravel(), wanted)
            assert_allclose(client.stats()["outputs"]["s"]["mean"], [wanted.mean()])


def test_a_saved_index_keeps_no_other_anchors(path, connect_cpu):
    spec = {"data": path, "layout": "file", "outputs": {name: {"from": name} for name in "xy"}}
    for name in "xy":
        with connect_cpu(spec | {"anchors": {"stream": name}}) as client:
            assert len(client.epoch()["x"]) == len(ARRAYS[name])


def test_a_saved_index_sorts_nothing_for_a_spec_that_does_not_ask(path, connect_cpu):
    spec = {"data": path, "layout": "file", "time": "backwards", "outputs": {"s": {"from": "s"}}}
    with connect_cpu(spec | stream(unsorted="sort")) as client:
        assert_array_equal(client.epoch()["s"], X[::-1])
    with pytest.raises(Fault, match="backwards: the clock runs backwards at row 1"):
        connect_cpu(spec | stream())


def moves(path, **keys):
    """A spec whose statistics are of windows, and so depend on the anchors and the clocks."""
    output = {"from": "x", "steps": [1], "hz": 1, "relative": {"to": "x"}}
    return {"data": path, "layout": "file", "outputs": {"x": output}} | keys


def test_saved_statistics_follow_the_anchors(path, connect_cpu):
    for anchors, wanted in ({"skip_last": 1}, [10, 20, 40]), ({"skip_first": 1}, [20, 40, 0]):
        with connect_cpu(moves(path, hz=1, anchors=anchors)) as client:
            assert_allclose(client.stats()["outputs"]["x"]["mean"], [np.mean(wanted)])


def test_saved_statistics_follow_stamps_in_a_linked_file(path, tmp_path, connect_cpu):
    with h5py.File(path, "a") as file:
        file["linked"] = h5py.ExternalLink("stamps.data", "t")
    for stamps, wanted in ([0.0, 1, 2, 3], [10, 20]), ([0.0, 1, 2.5, 3], [10, 40 / 3]):
        write(tmp_path / "stamps.data", {"t": stamps})
        with connect_cpu(moves(path, time="linked", anchors={"hz": 1, "skip_last": 2})) as client:
            assert_allclose(client.stats()["outputs"]["x"]["mean"], [np.mean(wanted)])

"""Each rule of clocks, anchors and windows, on inputs small enough to work out by hand."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.c_client import Fault
from support.files import write

NAN = np.nan


@pytest.fixture
def serve(tmp_path, read_epoch):
    def read(arrays, output=None, attributes=None, **spec):
        outputs = spec.pop("outputs", {"x": {"from": "x"} | (output or {})})
        path = write(tmp_path / "a.h5", arrays, attributes)
        return read_epoch({"data": path, "outputs": outputs} | spec)

    return read


@pytest.mark.parametrize(
    ("spec", "hz"),
    [({}, 20), ({"hz": 10}, 10), ({"hz": 10, "streams": {"x": {"hz": 5}}}, 5)],
)
def test_own_clock_then_the_specs_then_the_files(serve, spec, hz):
    stated = json.dumps({"env_kwargs": {"control_freq": 20, "limit": float("inf")}})
    got = serve({"data/demo_0/x": [1.0, 2, 3]}, attributes={"data": {"env_args": stated}}, **spec)
    assert_allclose(got["timestamp"], np.arange(3) / hz)


def test_a_rate_starts_at_the_earliest_recorded_stamp(serve):
    arrays = {"x": np.arange(30.0), "a": [0.0, 0], "ta": [101.0, 102], "b": [0.0], "tb": [100.5]}
    streams = {"x": {"hz": 10}, "a": {"time": "ta"}, "b": {"time": "tb", "latency": 0.3}}
    outputs = {"x": {"from": "x"}, "b": {"from": "b", "mask": False}}
    got = serve(arrays, streams=streams, outputs=outputs, anchors={"stream": "a"})
    assert_array_equal(got["x"], [5, 15])
    assert_array_equal(got["timestamp"], [0, 1])


def test_latency_is_subtracted(serve):
    arrays = {"x": np.arange(10.0), "cam": [0.0, 0, 0], "t": [0.0, 0.25, 0.5]}
    streams = {"x": {"hz": 10}, "cam": {"time": "t", "latency": 0.05}}
    got = serve(arrays, {"mask": True}, streams=streams, anchors={"stream": "cam"})
    assert_allclose(got["x"], [0, 2, 4.5])
    assert_array_equal(got["x_is_pad"], [1, 0, 0])


def test_clocks_of_different_units_align_to_the_nanosecond(serve):
    second = 1_700_000_000
    arrays = {
        "x": [0.0, 1000],
        "sec": np.array([second, second + 1], "i4"),
        "nsec": np.array([999_999_900, 900], "i4"),
        "a": [0.0],
        "ms": [(second + 1) * 1000],
    }
    streams = {
        "x": {"time": {"path": "sec", "unit": "s", "nanos": "nsec"}, "tolerance": 0},
        "a": {"time": {"path": "ms", "unit": "ms"}},
    }
    assert_allclose(serve(arrays, streams=streams, anchors={"stream": "a"})["x"], [100], atol=1e-3)


@pytest.mark.parametrize(
    ("seconds", "nanos", "message"),
    [
        ([7.0, 7.5], [0, 5 * 10**8], "sec: row 1 is 7.5, but the first half of a clock is a whole"),
        ([7, 8], [7 * 10**9, 8 * 10**9], "nsec: row 0 is 7000000000 ns, more than the first"),
    ],
)
def test_a_whole_clock_is_refused_as_a_half(serve, seconds, nanos, message):
    time = {"path": "sec", "unit": "s", "nanos": "nsec"}
    with pytest.raises(Fault, match=rf"a\.h5: {message}"):
        serve({"x": [0.0, 1], "sec": seconds, "nsec": nanos}, time=time)


def test_of_equal_stamps_the_last_counts(serve):
    arrays = {"x": np.arange(7.0), "t": [0.0, 0, 1, 2, 2, 2, 3]}
    outputs = {"x": {"from": "x", "steps": [1]}, "half": {"from": "x", "steps": [1], "hz": 2}}
    got = serve(arrays, outputs=outputs, time="t")
    assert_array_equal(got["frame_index"], [1, 2, 5, 6])
    assert_array_equal(got["x"][:, 0], [2, 5, 6, 6])
    assert_array_equal(got["half"][:, 0], [1.5, 3.5, 5.5, 6])


def test_unsorted_stamps_can_be_sorted(serve):
    streams = {"x": {"time": "t", "unsorted": "sort"}}
    got = serve({"x": [0.0, 1, 2, 3], "t": [5.0, 3, 5, 4]}, streams=streams)
    assert_array_equal(got["x"], [1, 3, 2])
    assert_array_equal(got["frame_index"], [1, 3, 2])
    assert_array_equal(got["timestamp"], [0, 1, 2])


def test_trailing_nan_rows_lie_outside_their_stream(serve):
    got = serve({"x": [[1.0, 2], [3, NAN], [NAN, NAN], [NAN, NAN]]}, {"steps": [1]})
    assert_array_equal(got["x"][:, 0], [[3, NAN], [3, NAN]])
    assert_array_equal(got["x_is_pad"][:, 0], [0, 1])


def test_nan_reaches_only_targets_that_give_it_weight(serve):
    got = serve({"x": [0.0, 2, NAN, 6, 8]}, hz=10, anchors={"hz": 20})
    assert_array_equal(got["x"], [0, 1, 2, NAN, NAN, NAN, 6, 7, 8])


@pytest.mark.parametrize(
    ("interp", "wanted"),
    [
        ("linear", [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
        ("previous", [0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12]),
        ("nearest", [0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12]),
    ],
)
def test_interpolations(serve, interp, wanted):
    streams = {"x": {"interp": interp}}
    got = serve({"x": [0.0, 4, 8, 12]}, hz=10, anchors={"hz": 40}, streams=streams)
    assert_allclose(got["x"], wanted, atol=1e-6)


def test_defaults_keep_integers_bools_and_images_exact(serve):
    big = np.array([2**62 + 1, -(2**62) - 1])
    images = np.arange(24, dtype="u1").reshape(2, 2, 2, 3)
    outputs = {name: {"from": name} for name in ("count", "flag", "image")}
    outputs["bytes"] = {"from": "flag", "dtype": "uint8"}
    arrays = {"count": big, "flag": [True, False], "image": images}
    got = serve(arrays, outputs=outputs, hz=1, anchors={"hz": 4})
    assert_array_equal(got["count"], big[[0, 0, 0, 0, 1]], strict=True)
    assert_array_equal(got["flag"], [True, True, True, True, False], strict=True)
    assert_array_equal(got["bytes"], np.array([1, 1, 1, 1, 0], "u1"), strict=True)
    assert_array_equal(got["image"], images[[0, 0, 0, 1, 1]], strict=True)


def test_a_target_within_the_tolerance_is_the_row_bit_for_bit(serve):
    x = np.random.default_rng(0).normal(size=(5, 3))
    arrays = {"x": x, "t": np.arange(5) + np.array([0, 9e-7, -9e-7, 0, -9e-7])}
    got = serve(arrays, {"dtype": "float64", "mask": True}, time="t", anchors={"hz": 1})
    assert got["x"].tobytes() == x.tobytes()
    assert not got["x_is_pad"].any()


def test_a_gap_holds_the_row_before_it_and_is_padding(serve):
    arrays = {"x": [1.0, 2, 5, 6], "t": [0.0, 1, 4, 5]}
    output = {"mask": True, "pad": "zero"}
    got = serve(arrays, output, time="t", anchors={"hz": 1}, streams={"x": {"max_gap": 2}})
    assert_array_equal(got["x"], [1, 2, 2, 2, 5, 6])
    assert_array_equal(got["x_is_pad"], [0, 0, 1, 1, 0, 0])


@pytest.mark.parametrize(("clock", "value", "is_pad"), [({"hz": 1}, 2, 0), ({"time": "ta"}, 1, 1)])
def test_steps_run_on_past_a_rate_but_not_past_stamps(serve, clock, value, is_pad):
    arrays = {"x": np.arange(5.0), "t": np.arange(5.0), "a": [0.0, 0], "ta": [0.0, 1]}
    streams = {"x": {"time": "t"}, "a": clock}
    got = serve(arrays, {"steps": [1]}, streams=streams, anchors={"stream": "a"})
    assert (got["x"][1, 0], got["x_is_pad"][1, 0]) == (value, is_pad)


def test_ticks_cover_the_span_that_all_streams_share(serve):
    arrays = {"x": [0.0, 10], "t": [0.0, 10], "y": [0.0, 0], "ty": [2.5, 5.5]}
    streams = {"x": {"time": "t"}, "y": {"time": "ty"}}
    outputs = {"x": {"from": "x"}, "y": {"from": "y"}}
    got = serve(arrays, streams=streams, outputs=outputs, anchors={"hz": 1})
    assert_array_equal(got["x"], [2.5, 3.5, 4.5, 5.5])
    assert_array_equal(got["timestamp"], [0, 1, 2, 3])


def test_windows_reach_skipped_rows_and_pad_with_zeros(serve):
    output = {"steps": {"start": -2, "count": 3, "stride": 2}, "pad": "zero"}
    got = serve({"x": [1.0, 2, 3, 4, 5]}, output, anchors={"skip_first": 1, "skip_last": 2})
    assert_array_equal(got["frame_index"], [1, 2])
    assert_array_equal(got["x"], [[0, 2, 4], [1, 3, 5]])
    assert_array_equal(got["x_is_pad"], [[1, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "clock", [{"hz": 20}, {"time": {"path": "ms", "unit": "ms"}}, {"time": "t"}]
)
def test_a_spacing_of_exactly_max_gap_is_no_gap(serve, clock):
    arrays = {"x": np.arange(200.0), "ms": 50 * np.arange(200), "t": 1.7e9 + np.arange(200) / 20}
    streams = {"x": {"max_gap": 0.05}}
    got = serve(arrays, {"mask": True}, streams=streams, anchors={"hz": 40}, **clock)
    assert_allclose(got["x"], np.arange(399) / 2, rtol=0, atol=1e-4)
    assert not got["x_is_pad"].any()


def test_a_wide_tolerance_adds_no_ticks_past_the_end(serve):
    got = serve(
        {"x": np.arange(5.0)}, hz=10, anchors={"hz": 100}, streams={"x": {"tolerance": 0.04}}
    )
    assert len(got["x"]) == 41


TICKS = 100_000 * np.arange(9)


@pytest.mark.parametrize(
    ("second", "doubt"),
    [
        ({"t": 30 * TICKS}, None),
        ({"t": TICKS // 1000}, r"demo_1/x has a row every 0.0001 s, but .*demo_0/x every 0.1 s"),
        ({"t": TICKS / 1e6}, "demo_1/x has a row every 1e-07 s"),
        ({"t": 17 * 10**17 + TICKS}, r"demo_1/t starts at 1.7e\+12 s"),
        ({"x": np.arange(9, dtype="u2")}, "demo_1/x is uint16, but .*demo_0/x is float64"),
    ],
)
def test_an_episode_in_another_unit_is_warned_of(tmp_path, connect_cpu, second, doubt):
    first = {"x": np.arange(9.0), "t": TICKS}
    arrays = {
        f"demo_{number}/{name}": values
        for number, episode in enumerate([first, first | second, first | second])
        for name, values in episode.items()
    }
    spec = {"data": write(tmp_path / "a.h5", arrays), "time": {"path": "t", "unit": "us"}}
    with connect_cpu(spec | {"outputs": {"x": {"from": "x"}}}) as client:
        assert [bool(re.search(doubt, each)) for each in client.warnings] == [True] * bool(doubt)

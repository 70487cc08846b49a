"""Gaps, streams that are short or latched, and the anchors that they cost."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import reference
from support.c_client import Fault, Status
from support.files import write

CAMERA = np.arange(300) / 30
DROPOUT = np.r_[0:100, 900:1000] / 100
FIRST_SECOND = np.arange(100) / 100


def recording(folder, joint_times, name="a.h5"):
    arrays = {"tick": CAMERA, "joints": np.sin(joint_times), "t": joint_times}
    return write(folder / name, arrays)


def spec_of(data, joints=(), output=(), **more):
    return {
        "data": data,
        "streams": {"tick": {"time": "tick"}, "joints": {"time": "t", **dict(joints)}},
        "anchors": {"stream": "tick"},
        "outputs": {"joints": {"from": "joints", **dict(output)}},
    } | more


def refusal(connect, spec):
    with pytest.raises(Fault) as fault:
        connect(spec)
    assert fault.value.status == Status.DATA
    return str(fault.value)


def test_a_dropout_is_held_and_masked(tmp_path, read_epoch):
    data = recording(tmp_path, DROPOUT)
    got = read_epoch(spec_of(data, output={"mask": True}, anchors={"hz": 100}))
    inside = (np.arange(1000) >= 100) & (np.arange(1000) < 900)
    assert_array_equal(got["joints_is_pad"], inside)
    assert_allclose(got["joints"], np.sin(np.where(inside, 0.99, np.arange(1000) / 100)), atol=1e-6)


@pytest.mark.parametrize(
    ("hz", "hole", "is_gap"),
    [(10, 0.5, False), (10, 0.51, True), (1000, 0.1, False), (1000, 0.102, True), (0.5, 9, False)],
)
def test_a_gap_is_over_five_steps_and_a_tenth_of_a_second(hz, hole, is_gap, tmp_path, read_epoch):
    times = np.r_[np.arange(20) / hz, 19 / hz + hole + np.arange(20) / hz]
    data = recording(tmp_path, times)
    spec = spec_of(data, output={"mask": True}, anchors={"hz": 7 * hz})
    got = read_epoch(spec)
    assert got["joints_is_pad"].any() == is_gap
    reference.assert_matches(got, reference.epoch(data, ["/"], spec), spec)


def test_each_episode_has_its_own_usual_step(tmp_path, read_epoch):
    recording(tmp_path, np.arange(11.0), "slow.h5")
    recording(tmp_path, np.r_[0:500, 600:1001] / 100, "quick.h5")
    got = read_epoch(spec_of(tmp_path, output={"mask": True}))
    padded = got["joints_is_pad"]
    assert set(got["episode_index"][padded]) == {0} and padded.sum() == 30


@pytest.mark.parametrize("joints", [{"max_gap": "unlimited"}, {"max_gap": 9}])
def test_a_longer_max_gap_bridges_it(joints, tmp_path, read_epoch):
    got = read_epoch(spec_of(recording(tmp_path, DROPOUT), joints))
    assert_allclose(got["joints"], np.interp(CAMERA, DROPOUT, np.sin(DROPOUT)), atol=1e-6)


def test_a_previous_stream_has_no_gaps_by_default(tmp_path, read_epoch):
    data = recording(tmp_path, DROPOUT)
    for joints, padded in [({}, 0), ({"max_gap": 1}, 240)]:
        got = read_epoch(spec_of(data, joints | {"interp": "previous"}, {"mask": True}))
        assert got["joints_is_pad"].sum() == padded


@pytest.mark.parametrize(
    ("times", "place"),
    [
        (DROPOUT, "has a gap of 8.01 s after row 99"),
        (FIRST_SECOND, "ends 8.98 s before an anchor, with row 99"),
        (np.arange(50, 1000) / 100, "starts 0.5 s after an anchor, with row 0"),
    ],
)
def test_padding_that_no_mask_shows_is_refused(times, place, tmp_path, connect_cpu):
    data = recording(tmp_path, times)
    message = refusal(connect_cpu, spec_of(data))
    assert message.startswith(f"{data}: joints {place}")
    assert message.index("`anchors: {complete: [joints]}`") < message.index("[hidden_padding]`")

    def read(spec):
        with connect_cpu(spec, 64) as client:
            return client.epoch()

    shown = read(spec_of(data, output={"mask": True}))
    for accepting in [
        spec_of(data, output={"mask": False}),
        spec_of(data, {"accept": ["hidden_padding"]}),
        spec_of(data, accept="hidden_padding"),
    ]:
        assert_array_equal(read(accepting)["joints"], shown["joints"])
    whole = read(spec_of(data, anchors={"stream": "tick", "complete": ["joints"]}))
    for name in ("joints", "frame_index", "timestamp"):
        assert_array_equal(whole[name], shown[name][~shown["joints_is_pad"]])


def test_a_sensor_that_starts_a_moment_late_is_no_doubt(tmp_path, connect_cpu):
    with connect_cpu(spec_of(recording(tmp_path, np.arange(9, 990) / 100))) as client:
        assert client.ask("num_samples") == 300 and not client.warnings


def test_a_base_in_a_gap_is_hidden_padding_too(tmp_path, connect_cpu):
    outputs = {"x": {"from": "tick", "relative": {"to": "joints"}}}
    message = refusal(connect_cpu, spec_of(recording(tmp_path, DROPOUT), outputs=outputs))
    assert "joints has a gap" in message and "'x' has no mask" in message


def test_skip_leaves_a_doubtful_episode_out(tmp_path, connect_cpu):
    recording(tmp_path, DROPOUT, "a.h5")
    recording(tmp_path, np.arange(1000) / 100, "b.h5")
    for _ in ("indexed", "from the saved index"):
        with connect_cpu(spec_of(tmp_path, bad_episodes="skip")) as client:
            assert client.episode_names() == ["b"]
            assert "skipped a" in client.warnings[0] and "hidden_padding" in client.warnings[0]


@pytest.mark.parametrize("seed", range(8))
def test_complete_keeps_just_the_anchors_without_padding(seed, tmp_path, read_epoch):
    rng, arrays = np.random.default_rng(seed), {}
    groups = [f"demo_{e}" for e in range(3)]
    for group in groups:
        for name, hz in [("a", 30), ("b", 100)]:
            steps = rng.choice([1, 20], 4 * hz, p=[1 - seed % 2 / 100, seed % 2 / 100])
            arrays[f"{group}/{name}_t"] = np.cumsum(steps * rng.uniform(0.8, 1.2, 4 * hz)) / hz
            arrays[f"{group}/{name}"] = rng.normal(size=(4 * hz, 2))
    spec = {
        "data": write(tmp_path / "a.h5", arrays),
        "accept": "short_stream",
        "streams": {name: {"time": f"{name}_t"} for name in "ab"},
        "anchors": [{"stream": "a"}, {"hz": 25}][seed // 2 % 2] | {"skip_first": 1},
        "outputs": {
            "a": {"from": "a", "steps": [0, -3, 2]},
            "b": {"from": "b", "steps": {"count": 8}, "hz": 40},
        },
    }
    wanted = reference.epoch(spec["data"], groups, spec)
    listed = ["b"] if seed < 4 else ["a", "b"]
    kept = ~np.any([wanted[f"{name}_is_pad"].any(1) for name in listed], axis=0)
    assert 0 < kept.sum() < len(kept)
    spec["anchors"]["complete"] = listed if seed < 4 else True
    reference.assert_matches(read_epoch(spec), {k: v[kept] for k, v in wanted.items()}, spec)


def test_complete_that_leaves_nothing_or_names_no_output(tmp_path, connect_cpu):
    spec = spec_of(recording(tmp_path, FIRST_SECOND), output={"steps": [400]})
    with pytest.raises(Fault, match="`complete` leaves no sample in any episode"):
        connect_cpu(spec | {"anchors": {"stream": "tick", "complete": True}})
    with pytest.raises(Fault, match="complete lists 'tick', which is no output"):
        connect_cpu(spec | {"anchors": {"stream": "tick", "complete": ["tick"]}})


def test_complete_names_a_short_stream(tmp_path, connect_cpu):
    spec = spec_of(recording(tmp_path, FIRST_SECOND), anchors={"stream": "tick", "complete": True})
    with connect_cpu(spec) as client:
        assert client.ask("num_samples") == 30
        assert "joints misses 8.97 s of its episode's 9.97 s" in client.warnings[0]


def both_at_30_hz(data, joints=()):
    outputs = {name: {"from": name} for name in ("joints", "tick")}
    return spec_of(data, joints, outputs=outputs, anchors={"hz": 30})


@pytest.mark.parametrize(
    ("times", "place"),
    [(FIRST_SECOND, "ends 8.98 s early"), (FIRST_SECOND + 8.98, "starts 8.98 s late")],
)
def test_a_stream_that_cuts_away_most_anchors_is_refused(times, place, tmp_path, connect_cpu):
    data = recording(tmp_path, times)
    message = refusal(connect_cpu, both_at_30_hz(data))
    assert message.startswith(f"{data}: joints {place}, which cuts away 90%")
    assert message.index("`anchors: {stream: tick}`") < message.index("[short_stream]`")
    with connect_cpu(both_at_30_hz(data, {"accept": "short_stream"})) as client:
        assert client.ask("num_samples") == 30 and not client.warnings


@pytest.mark.parametrize(("rows", "warnings"), [(950, 0), (850, 1), (520, 1)])
def test_over_a_tenth_is_a_warning(rows, warnings, tmp_path, connect_cpu):
    with connect_cpu(both_at_30_hz(recording(tmp_path, np.arange(rows) / 100))) as client:
        assert ["early, which cuts away" in text for text in client.warnings] == [True] * warnings


@pytest.mark.parametrize("anchors", [None, {"stream": "force"}])
def test_a_stream_that_trails_off_in_nan_is_refused(anchors, tmp_path, connect_cpu):
    force = np.where(np.arange(100) < 40, 1.0, np.nan)
    spec = {
        "data": write(tmp_path / "a.h5", {"actions": np.arange(100.0), "force": force}),
        "anchors": anchors,
        "outputs": {"action": {"from": "actions", "steps": [0]}, "force": {"from": "force"}},
    }
    assert "force is NaN from row 40 on, which cuts away 60%" in refusal(connect_cpu, spec)


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_episodes_padded_alike_and_a_last_observation_are_not_short(rows, tmp_path, connect_cpu):
    arrays = {
        name: np.where(np.arange(100) < rows + more, 1.0, np.nan)
        for name, more in [("actions", 0), ("obs", 1)]
    }
    spec = {"data": write(tmp_path / "a.h5", arrays), "outputs": {n: {"from": n} for n in arrays}}
    with connect_cpu(spec) as client:
        assert client.ask("num_samples") == rows and not client.warnings


@pytest.mark.parametrize("anchors", [{"stream": "tick"}, {"hz": 30}])
def test_a_latched_stream_lasts_to_the_episodes_end(anchors, tmp_path, read_epoch):
    times = np.array([-50, 0.51, 2.01])
    spec = both_at_30_hz(recording(tmp_path, times), {"latched": True, "interp": "previous"})
    spec["outputs"]["ahead"] = {"from": "joints", "steps": [0, 1], "hz": 30, "pad": "zero"}
    got = read_epoch(spec | {"anchors": anchors})
    wanted = np.sin(times[np.searchsorted(times, CAMERA) - 1]).astype("f4")
    assert_array_equal(got["joints"], wanted)
    assert_array_equal(got["ahead"], np.stack([wanted, np.r_[wanted[1:], 0]], 1))
    assert_array_equal(np.argwhere(got["ahead_is_pad"]), [[299, 1]])


def test_a_resampled_files_marks_are_padding(tmp_path, connect, read_epoch):
    marks = np.isin(np.arange(10), [4, 5])
    arrays = {"x": np.arange(10.0), "x_is_pad": marks}
    data = write(tmp_path / "a.h5", arrays, {"/": {"hz": 10}})
    spec = {"data": data, "outputs": {"x": {"from": "x", "mask": True}}}
    assert not read_epoch(spec)["x_is_pad"].any()
    with h5py.File(data, "a") as file:
        file.attrs["robocached_resample"] = '{"version": 2, "hz": 10}'
    got = read_epoch(spec)
    assert_array_equal(got["x"], arrays["x"])
    assert_array_equal(got["x_is_pad"], marks)
    between = read_epoch(spec | {"anchors": {"hz": 20}})
    assert_array_equal(np.flatnonzero(between["x_is_pad"]), range(7, 12))
    spec["outputs"]["x"].pop("mask")
    assert "x is marked as padding at or after row 4" in refusal(connect, spec)
    assert_array_equal(read_epoch(spec | {"anchors": {"complete": True}})["x"], arrays["x"][~marks])

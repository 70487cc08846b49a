"""What `robocached init` takes, and what it says that each stream is."""

import re

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from support import families, recorders
from support.commands import init, save, succeed
from support.files import write

ROWS = 120


def wave(times, columns=3):
    return np.sin(np.asarray(times)[:, None] + np.arange(columns))


def strict_spec(folder, path, *flags):
    text = init(path, *flags)
    succeed("check", save(folder, text), "--strict")
    return yaml.safe_load(text)


def sources(spec):
    return [output["from"] for output in spec["outputs"].values()]


def test_what_is_recognised_is_declared(tmp_path):
    rng = np.random.default_rng(0)
    time = np.arange(ROWS) / 20
    turns = recorders.turning(rng, ROWS, Rotation.random(random_state=0), 0.2)
    poses = recorders.in_every_row(ROWS, np.eye(4))
    poses[:, :3, :3], poses[:, :3, 3] = turns.as_matrix(), wave(time)
    heading = (time + np.pi) % (2 * np.pi) - np.pi
    arrays = {
        "actions": np.c_[wave(time, 6), np.where(time < 2, -1, 1)],
        "obs/object": np.c_[wave(time), turns.as_quat(), heading, np.degrees(heading)],
        "obs/matrix": turns.as_matrix(),
        "obs/flat": np.c_[wave(time, 2), turns.as_matrix().reshape(ROWS, 9)],
        "obs/pose": poses,
        "obs/top_rows": poses[:, :3],
        "obs/joints": wave(time, 7),
        "obs/contacts": np.c_[wave(time), wave(time, 40) > 0],
        "obs/front_depth": rng.random((ROWS, 16, 24), "f4"),
        "obs/labels": rng.integers(0, 9, (ROWS, 16, 24), "u1"),
        "obs/planes": rng.integers(0, 256, (ROWS, 3, 16, 24), "u1"),
        "obs/floats": rng.random((ROWS, 16, 24, 3), "f4"),
        "obs/camera": families.frames(rng, ROWS),
        "obs/scan": rng.random((ROWS, 100, 3), "f4"),
        "rewards": (time > 5).astype("f8"),
    }
    spec = strict_spec(tmp_path, write(tmp_path / "a.h5", arrays))
    assert sorted(sources(spec)) == sorted(arrays)
    assert spec["streams"] == {
        "actions": {"kinds": {"6": "discrete"}},
        "obs/object": {"kinds": {"3:7": "quat", "7": "angle", "8": "angle_deg"}},
        "obs/contacts": {"kinds": {"3:43": "discrete"}},
        "obs/matrix": {"kinds": {"0:9": "matrix"}},
        "obs/flat": {"kinds": {"2:11": "matrix"}},
        "obs/pose": {"kinds": {"0:16": "pose_matrix"}},
        "obs/top_rows": {"interp": "nearest"},
        "obs/front_depth": {"image": "depth"},
        "obs/labels": {"image": "grey"},
        "obs/planes": {"image": "chw"},
        "obs/floats": {"image": "hwc"},
        "obs/scan": {"interp": "nearest"},
        "rewards": {"kinds": {"0": "increment"}},
    }
    succeed("check", save(tmp_path, spec | {"hz": 20, "anchors": {"hz": 30}}), "--strict")


@pytest.mark.parametrize(("version", "kind"), [(1, "quat_xyzw"), (None, "quat")])
def test_an_order_is_written_only_where_the_file_states_it(version, kind, tmp_path):
    families.make("Isaac Lab", tmp_path, format_version=version)
    assert strict_spec(tmp_path, tmp_path)["streams"]["obs/eef_quat"] == {"kinds": {"0:4": kind}}


def test_the_actions_keep_their_name(tmp_path):
    families.make("Isaac Lab", tmp_path)
    outputs = yaml.safe_load(init(tmp_path))["outputs"]
    assert (outputs["actions"]["from"], outputs["obs_actions"]["from"]) == (
        "actions",
        "obs/actions",
    )


def test_files_that_state_different_orders_state_none(tmp_path):
    families.make("Isaac Lab", tmp_path / "a")
    families.make("Isaac Lab", tmp_path / "b", format_version=None)
    assert strict_spec(tmp_path, tmp_path)["streams"]["obs/eef_quat"] == {"kinds": {"0:4": "quat"}}


def two_clocks(folder, times, values, name="sensor/x"):
    """Ten seconds of actions at 50 Hz, and another stream."""
    ticks = np.arange(500) / 50
    arrays = {"arm/action": wave(ticks), "arm/time": ticks, name: values, "sensor/time": times}
    return write(folder / "a.h5", arrays)


@pytest.mark.parametrize("width", [1, 5])
def test_a_gripper_keeps_its_two_values(width, tmp_path, read_epoch):
    times = np.arange(301) / 30
    values = np.c_[wave(times, width - 1), np.sign(np.sin(5 * times + 1))]
    spec = strict_spec(tmp_path, two_clocks(tmp_path, times, values))
    assert set(read_epoch(spec)["sensor_x"][:, -1]) == {-1, 1}


@pytest.mark.parametrize(("hz", "shakes"), [(1000, 49), (400, 101)])
def test_a_vibration_is_averaged(hz, shakes, tmp_path, read_epoch):
    times = np.arange(10 * hz) / hz
    spec = strict_spec(tmp_path, two_clocks(tmp_path, times, np.sin(2 * np.pi * shakes * times)))
    assert spec["streams"]["sensor/x"]["interp"] == "mean"
    # Single rows would give a wave of 1 Hz, of the whole amplitude.
    assert abs(read_epoch(spec)["sensor_x"][1:]).max() < 0.03
    assert "\n    interp" not in init(two_clocks(tmp_path, times, wave(times)))


def test_a_vibration_with_no_slower_clock_gets_an_offer(tmp_path):
    times = np.arange(2000) / 1000
    text = init(write(tmp_path / "a.h5", {"x": np.sin(2 * np.pi * 49 * times), "time": times}))
    assert "    # interp: mean" in text


@pytest.mark.parametrize("lost", [np.s_[300:380], np.s_[:60], np.s_[950:]])
def test_anchors_with_hidden_padding_are_left_out(lost, tmp_path, read_epoch):
    times = np.delete(np.arange(1000) / 100, lost)
    path = two_clocks(tmp_path, times, wave(times))
    spec = strict_spec(tmp_path, path)
    assert spec["anchors"] == {"stream": "arm/action", "complete": ["sensor_x"]}
    assert "at which sensor_x would be padding" in succeed("init", path).stderr
    batch = read_epoch(spec)
    assert_array_equal(batch["frame_index"], np.intersect1d(np.arange(500), (times * 50).round(3)))
    assert_allclose(batch["sensor_x"], wave(batch["frame_index"] / 50), atol=1e-6)

    spec = strict_spec(tmp_path, path, "--accept", "hidden_padding", "--accept", "short_stream")
    assert spec["accept"] == ["hidden_padding", "short_stream"]
    assert len(read_epoch(spec)["sensor_x"]) == 500


def test_the_padding_that_a_resampled_file_marks_is_left_out(tmp_path, read_epoch):
    times = np.delete(np.arange(1000) / 100, np.s_[300:500])
    recorded = init(write(tmp_path / "a.h5", {"x": wave(times), "time": times}))
    succeed("resample", save(tmp_path, recorded), "--hz", 20, "-o", tmp_path / "b.h5")
    batch = read_epoch(strict_spec(tmp_path, tmp_path / "b.h5"))
    assert_allclose(batch["x"], wave(np.r_[0:60, 100:200] / 20), atol=1e-6)


def test_large_values_with_small_steps_stay_float64(tmp_path, read_epoch):
    time = np.arange(ROWS) / 20
    arrays = {"utm": np.array([448_251, 5_411_932]) + wave(time, 2), "speed": wave(time)}
    batch = read_epoch(strict_spec(tmp_path, write(tmp_path / "a.h5", arrays)))
    assert_array_equal(batch["utm"], arrays["utm"])
    assert batch["speed"].dtype == "f4"


def enable(text, key):
    """The offer takes the place of any line with that key."""
    return re.sub(rf"^( +){key}: .*\n", "", text, flags=re.M).replace(f"# {key}: ", f"{key}: ")


def test_a_rotation_in_doubt_is_only_offered(tmp_path):
    times = np.arange(301) / 30
    axes = np.c_[np.cos(times / 9), np.sin(times / 9), times / 1e3]
    path = two_clocks(
        tmp_path, times, Rotation.from_rotvec((2.7 + times[:, None] / 9) * axes).as_rotvec()
    )
    result = succeed("init", path, status=1)
    assert "undeclared_rotation" in result.stderr and '# kinds: {"0:3": rotvec}' in result.stdout
    succeed("check", save(tmp_path, enable(result.stdout, "kinds")), "--strict")
    assert "accept: [undeclared_rotation]" in init(path, "--accept", "undeclared_rotation")


def test_changes_per_step_are_only_offered(tmp_path):
    families.make("Isaac Lab", tmp_path)
    text = init(tmp_path)
    assert '# kinds: {"0:6": increment, "6": discrete}  # instead' in text
    assert '# kinds: {"0:6": increment, "6:8": discrete}  # instead' in text  # processed_actions
    slower = yaml.safe_load(text) | {"anchors": {"hz": 10}}
    assert "undeclared_increment" in succeed("check", save(tmp_path, slower), status=1).stdout


def test_a_stream_that_trails_off(tmp_path):
    def demos(spoilt):
        arrays = {
            f"demo_{e}/{name}": wave(range(100)) for e in range(12) for name in ("actions", "x")
        }
        for e in range(spoilt):
            arrays[f"demo_{e}/x"][40:] = np.nan
        return write(tmp_path / "a.h5", arrays)

    result = succeed("init", demos(12), status=1)
    assert re.search("x:? is NaN from row 40 on", result.stderr)
    assert (
        "1,200 samples" in succeed("check", save(tmp_path, enable(result.stdout, "latched"))).stdout
    )
    report = succeed("check", save(tmp_path, init(demos(1)))).stdout
    assert "1,100 samples" in report and re.search("skipped: .*demo_0/x:? is NaN", report)


@pytest.mark.parametrize("episodes", ["lab/success/0/*.h5", ""])
def test_droid_has_its_gripper_and_no_calibration(episodes, tmp_path):
    families.make("DROID", tmp_path)
    taken = sources(strict_spec(tmp_path, tmp_path / episodes))
    wanted = {
        *(f"observation/robot_state/{name}" for name in ("cartesian_position", "joint_positions")),
        *(f"action/{name}" for name in ("cartesian_position", "cartesian_velocity")),
        *(f"{group}/gripper_position" for group in ("action", "observation/robot_state")),
    }
    assert wanted <= set(taken) and "/control/step_start, unit: ms}" in init(tmp_path / episodes)
    assert not [path for path in taken if re.search("camera|action/robot_state|latency", path)]


def test_egodex_has_poses_of_both_hands_and_no_confidences(tmp_path):
    families.make("EgoDex", tmp_path)
    spec = strict_spec(tmp_path, tmp_path)
    assert {"transforms/leftHand", "transforms/rightHand"} <= set(sources(spec))
    assert [spec["streams"][path] for path in sources(spec)] == [
        {"kinds": {"0:16": "pose_matrix"}}
    ] * 24


def test_values_decide_where_names_tell_nothing(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {f"a/{name}": recorders.in_every_row(ROWS, rng.random(6)) for name in "bcdefgh"}
    arrays |= {f"b/s{i}x": rng.random(ROWS) for i in range(40)}
    best = {
        "x/p": np.c_[wave(np.arange(ROWS) / 20), families.quaternions(rng, ROWS)],
        "y/q": (np.arange(ROWS) > 50).astype("f4"),
        "z/r": wave(np.arange(ROWS) / 20),
    }
    taken = sources(strict_spec(tmp_path, write(tmp_path / "a.h5", arrays | best)))
    assert taken[:3] == list(best) and not [path for path in taken if path.startswith("a/")]

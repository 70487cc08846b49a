"""What a file's attributes state: its rate, its quaternions' order and its kind of actions."""

import json

import h5py
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

from support import families, recorders
from support.c_client import Fault
from support.commands import init, succeed
from support.files import write

X = {"outputs": {"x": {"from": "x"}}}


def write_stating(path, attributes, rows=61):
    return write(path, {"data/demo_0/x": np.arange(float(rows))}, attributes)


def attributes_of(path, group):
    with h5py.File(path) as file:
        return dict(file[group].attrs)


@pytest.fixture
def times(connect_cpu):
    def of(path, **spec):
        with connect_cpu({"data": path} | X | spec, 999) as client:
            return client.epoch()["timestamp"]

    return of


@pytest.mark.parametrize(
    "name", ["FPS", "Hz", "control_hz", "control_freq", "frame_rate", "FrameRate", "Control Freq"]
)
@pytest.mark.parametrize("group", ["/", "data/demo_0"])
def test_a_rate_is_read_and_restated_under_any_usual_name(name, group, tmp_path, times):
    path = write_stating(tmp_path / "a.h5", {group: {name: 30}})
    assert_allclose(times(path), np.arange(61) / 30)
    succeed("resample", path, "-o", tmp_path / "b.h5", "--hz", 12, "--cpu")
    assert attributes_of(tmp_path / "b.h5", group)[name] == 12
    assert_allclose(times(tmp_path / "b.h5"), np.arange(25) / 12)


@pytest.mark.parametrize(
    ("attributes", "hz"),
    [
        ({"fps": 30, "control_hz": 30.0}, 30),
        ({"fps": 30, "hz": 50}, 50),
        ({"fps": 30, "control_hz": 50}, None),
        ({"fps": 30, "control_hz": 50, "frame_rate": 30}, None),
        ({"dt": 0.002}, None),
        ({"sample_rate": 48000, "fps": 30}, 30),
        ({"control_hz": 50, "robocached_resample": json.dumps({"version": 1, "hz": 10})}, 10),
    ],
)
def test_a_rate_is_not_guessed(attributes, hz, tmp_path, times):
    path = write_stating(tmp_path / "a.h5", {"/": attributes})
    if hz:
        assert_allclose(times(path), np.arange(61) / hz)
    else:
        with pytest.raises(Fault, match="rate"):
            times(path, anchors={"hz": 5})


@pytest.mark.parametrize(
    ("dt", "decimation", "hz", "restated"),
    [
        (0.01, 5, 10, (0.01, 10)),
        (0.01, 5, 100, (0.01, 1)),
        (0.01, 5, 8, (0.025, 5)),
        (1 / 60, 2, 15, (1 / 60, 4)),
        (1 / 120, 4, 200, (1 / 800, 4)),
    ],
)
def test_isaac_labs_rate(dt, decimation, hz, restated, tmp_path, times):
    def arguments(dt, decimation):
        simulation = recorders.ISAAC_LAB_SIMULATION | {"dt": dt, "decimation": decimation}
        return recorders.isaac_lab_arguments(sensor={"dt": 0.5}, sim_args=simulation)

    path = write_stating(tmp_path / "a.h5", {"data": {"env_args": arguments(dt, decimation)}})
    assert_allclose(times(path), np.arange(61) * dt * decimation)
    succeed("resample", path, "-o", tmp_path / "b.h5", "--hz", hz, "--cpu")
    assert attributes_of(tmp_path / "b.h5", "data")["env_args"] == arguments(*restated)
    assert_allclose(np.diff(times(tmp_path / "b.h5")), 1 / hz)


def test_the_oldest_isaac_lab_files_state_no_rate(tmp_path, times):
    families.make("Isaac Lab", tmp_path, format_version=None, states_rate=False)
    with pytest.raises(Fault, match="rate"):
        times(tmp_path, outputs={"x": {"from": "obs/joint_pos"}}, anchors={"hz": 5})


@pytest.mark.parametrize(
    ("root", "data", "kind"),
    [
        ({"format_version": 1}, {"env_args": recorders.isaac_lab_arguments()}, "quat_xyzw"),
        ({"format_version": 2}, {"env_args": recorders.isaac_lab_arguments()}, "quat"),
        ({"format_version": 1}, {"env_args": json.dumps({"type": 1, "env_kwargs": {}})}, "quat"),
        ({"format_version": 1}, {}, "quat"),
        ({"quat_order": "WXYZ"}, {}, "quat_wxyz"),
        ({"quat_order": "scalar last?"}, {}, "quat"),
    ],
)
def test_a_quaternions_order_is_only_what_the_file_states(root, data, kind, tmp_path):
    rng = np.random.default_rng(0)
    arrays = {"actions": families.numbers(rng, 50, 3), "obs/q": families.quaternions(rng, 50)}
    path = write(
        tmp_path / "a.h5", recorders.below("data/demo_0", arrays), {"/": root, "data": data}
    )
    assert yaml.safe_load(init(path))["streams"]["obs/q"]["kinds"] == {"0:4": kind}


def controlled_by(configs):
    arguments = {"control_freq": 20, "controller_configs": configs}
    return {"env_args": json.dumps({"type": 1, "env_kwargs": arguments})}


def composite(**arm):
    parts = {"right": {"type": "OSC_POSE"} | arm, "torso": {"type": "JOINT_POSITION"}}
    return controlled_by({"type": "BASIC", "body_parts": parts})


@pytest.mark.parametrize(
    ("attributes", "are_deltas"),
    [
        (controlled_by({"type": "OSC_POSE", "control_delta": True}), True),
        (controlled_by({"type": "OSC_POSE", "control_delta": False}), False),
        (controlled_by([{"type": "JOINT_VELOCITY"}, {"type": "JOINT_POSITION"}]), True),
        (controlled_by({"type": "JOINT_VELOCITY"}), False),
        (composite(input_type="delta"), True),
        (composite(), True),
        (composite(input_type="absolute", control_delta=True), False),
        ({"env_info": json.dumps({"controller_configs": {"control_delta": True}})}, True),
        ({"env_args": recorders.isaac_lab_arguments()}, True),
        ({"env_args": recorders.isaac_lab_arguments(env_name="Isaac-Lift-IK-Abs-v0")}, False),
        ({"control_mode": "pd_ee_delta_pose"}, True),
        ({"control_mode": "pd_joint_pos"}, False),
    ],
)
def test_actions_that_are_stated_to_be_deltas(attributes, are_deltas, tmp_path, times):
    actions = np.random.default_rng(0).normal(size=(21, 7))
    path = write(tmp_path / "a.h5", {"data/demo_0/actions": actions}, {"data": attributes})
    spec = {"hz": 20, "anchors": {"hz": 10}, "outputs": {"x": {"from": "actions"}}}
    if are_deltas:
        with pytest.raises(Fault, match="undeclared_increment"):
            times(path, **spec)
    else:
        assert_allclose(times(path, **spec), np.arange(11) / 10)


@pytest.mark.parametrize("in_episodes", [False, True])
def test_maniskill_states_its_deltas_beside_the_file(in_episodes, tmp_path, times):
    def describe(mode):
        own, default = ({"control_mode": mode}, {}) if in_episodes else ({}, {"control_mode": mode})
        sidecar = {"env_info": {"env_kwargs": default}, "episodes": [{"episode_id": 0} | own]}
        path.with_suffix(".json").write_text(json.dumps(sidecar))

    actions = np.random.default_rng(0).normal(size=(21, 7))
    path = write(tmp_path / "trajectory.state.h5", {"traj_0/actions": actions})
    spec = {"hz": 20, "anchors": {"hz": 10}, "outputs": {"x": {"from": "actions"}}}
    assert len(times(path, **spec)) == 11
    describe("pd_ee_delta_pose")
    with pytest.raises(Fault, match="undeclared_increment"):
        times(path, **spec)
    command = ("resample", path, "-o", tmp_path / "b.h5", "--from-hz=20", "--hz=10", "--cpu")
    assert "undeclared_increment" in succeed(*command, status=1).stderr
    assert "increment" in succeed("init", path).stdout
    describe("pd_joint_pos")
    assert_allclose(times(path, **spec), np.arange(11) / 10)

"""Real files and the demo's dataset: every sample against NumPy."""

import re

import h5py
import numpy as np
import pytest

from support import BUILD, reference
from support.c_client import Client
from support.daemon import Daemon, run

WINDOW = {"from": "actions", "steps": {"count": 16}}
FILES = {
    "robosuite/v1_0_lift_panda.hdf5": (
        ["data/demo_1"],
        {
            "time": {"path": "states", "column": 0},
            "anchors": {"hz": 50},
            "accept": "undeclared_increment",
            "outputs": {"action": WINDOW, "state": {"from": "states"}},
        },
    ),
    "robosuite/v0_1_baxter_peg.hdf5": (
        ["data/demo_1", "data/demo_2"],
        {
            "time": {"path": "states", "column": 0},
            "outputs": {"state": {"from": "states", "steps": [-1, 0, 1]}},
        },
    ),
    "robohive/random_policy_trace.h5": (
        [f"Trial{i}" for i in range(10)],
        {
            "time": "time",
            "anchors": {"hz": 30},
            "outputs": {
                "action": WINDOW,
                "state": {"from": "env_infos/obs_dict/qp_robot", "steps": [-1, 0]},
                "done": {"from": "done"},
            },
        },
    ),
    "maniskill/ms3_rl_boilerplate.h5": (
        None,
        {
            "outputs": {
                "action": WINDOW,
                "obs": {"from": "obs", "steps": [0, 1]},
                "extra": {"from": ["env_states/actors/table-workspace", "rewards", "success"]},
            }
        },
    ),
    "sensorlog/imu_geneactiv.h5": (
        ["/"],
        {
            "time": "Truth/time",
            "streams": {"Truth/accel": {"max_gap": 0.1}},
            "anchors": {"hz": 37},
            "outputs": {"a": {"from": "Truth/accel", "mask": True}, "l": {"from": "Truth/light"}},
        },
    ),
}
DEMO = {
    "streams": {
        "arm/joints": {"time": {"path": "arm/stamp_us", "unit": "us"}},
        "wrist/wrench": {"time": {"path": "wrist/stamp_ns", "unit": "ns"}},
        "teleop/command": {"time": "teleop/time"},
    },
    "anchors": {"hz": 20},
    "outputs": {
        "state": {"from": "arm/joints", "steps": [-1, 0], "hz": 20},
        "force": {"from": "wrist/wrench", "steps": {"start": -31, "count": 32}, "hz": 200},
        "action": {"from": "teleop/command", "steps": {"count": 16}, "hz": 20},
    },
}


@pytest.fixture
def serve(backend_flags, device):
    """An epoch from a daemon with default flags, which must use the cache and the fast kernel."""

    def read(spec):
        with Daemon(*backend_flags) as daemon:
            with Client(spec, 64, endpoint=daemon.endpoint, device=device) as client:
                samples = client.epoch()
            assert daemon.cache_use(1)[1] > 0
            if device == 0:
                assert "chose the optimized kernel" in daemon.log
            return samples

    return read


@pytest.mark.parametrize("name", FILES)
def test_real_file_equals_numpy(name, sample_data, serve):
    groups, spec = FILES[name]
    with h5py.File(sample_data / name) as file:
        groups = groups or sorted(file, key=lambda group: int(group.split("_")[1]))
    got = serve(spec | {"data": sample_data / name})
    if "lift" in name:  # MuJoCo's state holds the cube's pose, which only the reference is told
        spec = spec | {"streams": {"states": {"kinds": {"13:17": "quat_wxyz"}}}}
    reference.assert_matches(got, reference.epoch(sample_data / name, groups, spec), spec)
    assert all(np.isfinite(tensor).all() for tensor in got.values())


def test_demo_dataset_equals_numpy(demo, serve):
    wanted = reference.epoch(demo / "demo.hdf5", [f"data/demo_{i}" for i in range(24)], DEMO)
    reference.assert_matches(serve(demo / "spec.yaml"), wanted, DEMO)


def test_demo_checks_itself(backend_flags):
    result = run("demo", *backend_flags)
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"within (\S+) of the signal", result.stdout)[1]) < 2.5e-3
    assert "ready" in result.stderr and "ready" not in result.stdout


def test_demo_overwrites_nothing(demo):
    before = (demo / "demo.hdf5").read_bytes()
    result = run("demo", "--cpu", "--output", demo)
    assert result.returncode == 1 and "File exists" in result.stderr
    assert (demo / "demo.hdf5").read_bytes() == before


def test_example_trainer_learns(demo, daemon):
    result = run(demo / "spec.yaml", daemon.endpoint, program=BUILD / "client/examples/train")
    assert result.returncode == 0, result.stderr
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", result.stdout)]
    assert len(losses) == 5 and losses == sorted(losses, reverse=True)
    assert losses[-1] < 0.7 * losses[0]

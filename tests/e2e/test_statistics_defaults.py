"""A statistics file is compared with a spec only in what was declared.

robocached 0.1 wrote undeclared.json for undeclared.yaml, whose targets fall between the rows of
quaternions, poses, an angle, rewards and frames, and into a gap.
"""

import json

import h5py
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

from robocached import Normalizer
from support import ROOT
from support.c_client import Client, Fault
from support.daemon import Daemon
from support.files import write

GOLDEN = ROOT / "tests/golden/statistics/v1"
FILE = GOLDEN / "undeclared.json"
ENTRIES = json.loads(FILE.read_text())["outputs"]

RECOGNISED = {
    "object": {"kinds": {"3:7": "quat"}},
    "pose": {"kinds": {"0:16": "pose_matrix"}},
    "heading": {"kinds": {"0": "angle"}},
    "gripper": {"kinds": {"0": "discrete"}},
    "reward": {"kinds": {"0": "increment"}},
    "depth": {"image": "depth", "interp": "nearest"},
    "image": {"image": "chw", "interp": "nearest"},
}
AS_BEFORE = {
    name: {"kinds": {":": "plain"}, "max_gap": "unlimited"}
    for name in RECOGNISED
    if name != "image"
}
# These subtract a rotation's columns as plain numbers.
SUBTRACTING = ("differences", "pose_moves")


def golden_spec(streams, leave_out=()):
    spec = yaml.safe_load((GOLDEN / "undeclared.yaml").read_text())
    outputs = {
        k: v | {"dtype": "float64"} for k, v in spec["outputs"].items() if k not in leave_out
    }
    return spec | {"data": GOLDEN / spec["data"], "streams": streams, "outputs": outputs}


def test_the_golden_numbers_are_by_column():
    with h5py.File(GOLDEN / "undeclared.h5") as file:
        for name in ("pose", "depth", "image"):
            rows = np.float64(file[name]).reshape(-1, file[name].shape[-1])
            assert_allclose(ENTRIES[name]["mean"], rows.mean(0), atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*has no stage")
@pytest.mark.parametrize(
    ("streams", "keys", "leave_out"),
    [
        ({}, {"accept": ["undeclared_rotation"]}, ()),
        (AS_BEFORE, {}, ()),
        (RECOGNISED, {}, SUBTRACTING),
        ({"object": {"kinds": {"3:7": "quat_wxyz"}}}, {}, SUBTRACTING),
    ],
)
def test_an_old_file_opens_and_means_the_same(streams, keys, leave_out, connect):
    spec = golden_spec(streams, leave_out) | keys
    outputs, bare = spec["outputs"], {"normalize": None}
    with connect(spec | {"outputs": {k: v | bare for k, v in outputs.items()}}) as client:
        raw = client.epoch()
    with connect(spec | {"stats": FILE}) as client:
        assert client.warnings == []
        got, rewritten = client.epoch(), client.stats()
    for name, output in outputs.items():
        mean, std = (np.array(ENTRIES[name][key]) for key in ("mean", "std"))
        if name == "pose_moves":
            mean[:3], std[:3] = 0, 1
        wanted = (raw[name] - mean) / std if "normalize" in output else raw[name]
        assert_allclose(got[name], wanted, atol=1e-9, err_msg=name)
        if "normalize" in output and "relative" not in output:
            for stats in (FILE, rewritten):
                assert_allclose(Normalizer(stats).apply(name, raw[name]), wanted, atol=1e-9)


def test_declaring_what_was_the_default_measures_the_old_numbers(connect_cpu):
    with connect_cpu(golden_spec(AS_BEFORE)) as client:
        got = client.stats()["outputs"]
    for name in ("object", "moves", "differences", "pose", "pose_moves", "heading", "reward"):
        assert got[name]["stages"] == ENTRIES[name]["stages"]
        assert_allclose(got[name]["std"], ENTRIES[name]["std"], atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("streams", "key"),
    [
        ({"object": {"kinds": {"3:7": "quat_xyzw"}}}, "kinds"),
        ({"object": {"kinds": {"0": "angle", "3:7": "plain"}}}, "kinds"),
        ({"object": {"kinds": {"3:7": "plain"}, "max_gap": 0.2}}, "clocks"),
        ({"depth": {"interp": "previous"}}, "window"),
        ({"heading": {"kinds": {"0": "increment"}}}, "tick"),
        ({"reward": {"interp": "mean"}}, "tick"),
    ],
)
def test_a_declaration_that_changes_the_numbers_refuses_it(streams, key, connect_cpu):
    with pytest.raises(Fault, match=f"made after other stages: there '{key}' is"):
        connect_cpu(golden_spec(AS_BEFORE | streams) | {"stats": FILE})


def steps_spec(data, hz, **stream):
    outputs = {"x": {"from": "x", "normalize": "mean_std"}}
    spec = {"data": data, "hz": 20, "streams": {"x": stream}, "outputs": outputs}
    return spec | ({"anchors": {"hz": hz}} if hz else {})


def test_rewards_on_their_rows_are_measured_by_rows(tmp_path, connect_cpu):
    rows = np.random.default_rng(0).random(12)
    spec = steps_spec(write(tmp_path / "a.h5", {"reward": rows}), None, path="reward")
    spec["outputs"]["x"]["steps"] = {"count": 8}
    with connect_cpu(spec) as client:
        entry = client.stats()["outputs"]["x"]
    assert_allclose(entry["mean"] + entry["std"], [rows.mean(), rows.std()])
    assert "tick" not in entry["stages"]


def test_statistics_of_ticks_suit_only_that_tick(tmp_path, connect_cpu):
    rows, file = np.random.default_rng(0).random(40), tmp_path / "s.json"
    path = write(tmp_path / "a.h5", {"reward": rows})
    reward, increment = {"path": "reward"}, {"path": "reward", "kinds": {"0": "increment"}}
    plain, mean = reward | {"kinds": {"0": "plain"}}, reward | {"interp": "mean"}
    for written, suits, others in [
        ((5, reward), [(5, increment)], [(10, reward), (None, reward), (5, plain), (5, mean)]),
        ((5, mean), [(5, mean)], [(10, mean), (5, plain), (5, increment)]),
        ((20, increment), [(None, reward), (None, plain), (5, plain)], [(5, increment)]),
        ((None, plain), [(20, increment), (20, mean), (5, reward)], [(5, mean)]),
    ]:
        with connect_cpu(steps_spec(path, written[0], **written[1])) as client:
            file.write_text(json.dumps(client.stats()))
        for hz, stream in suits:
            with connect_cpu(steps_spec(path, hz, **stream) | {"stats": file}) as client:
                assert client.warnings == []
        for hz, stream in others:
            with pytest.raises(Fault, match="there 'tick' is"):
                connect_cpu(steps_spec(path, hz, **stream) | {"stats": file})
    file.write_text('{"outputs": {"x": {"mean": 0, "std": 1}}}')
    connect_cpu(steps_spec(path, 5, **mean) | {"stats": file}).close()


def test_saved_statistics_follow_all_that_a_rule_decides(tmp_path, monkeypatch):
    """Each spec shares a cache folder with the others, and its batches must still be centred."""
    rng = np.random.default_rng(0)
    stamps = np.arange(41) / 20 + (np.arange(41) > 30) * 0.4
    quats = rng.normal(size=(41, 4)) * 0.1 + [0, 0, 0, 1]
    quats *= rng.choice([-1, 1], (41, 1)) / np.linalg.norm(quats, axis=1, keepdims=True)
    path = write(tmp_path / "a.h5", {"x": np.c_[rng.random(41), quats], "t": stamps})
    increment, relative = {"kinds": {"0": "increment"}}, {"relative": {"to": "x", "columns": 0}}
    cases = [
        (increment, {}, {}),
        (increment, {"hz": 4}, {}),
        (increment, {"steps": [0, 2]}, {}),
        (increment, {}, {"hz": 6}),
        (increment, {}, {"skip_first": 2}),
        (increment, {}, {"complete": True}),
        (increment | {"max_gap": "unlimited"}, {}, {}),
        ({"interp": "mean"}, {}, {}),
        ({"interp": "mean"}, {"hz": 4}, {}),
        ({}, relative, {}),
        ({"kinds": {"1:5": "plain"}}, relative, {}),
        ({}, relative, {"complete": True}),
        ({}, relative | {"pad": "zero"}, {}),
        ({"latched": True}, relative | {"pad": "zero"}, {}),
    ]

    def measure(daemon, stream, output, anchors):
        outputs = {"x": {"from": "x", "steps": [0, 1]} | output}
        spec = {"data": path, "time": "t", "streams": {"x": stream}, "outputs": outputs}
        with Client(spec | {"anchors": {"hz": 7} | anchors}, endpoint=daemon.endpoint) as client:
            return client.stats()["outputs"]["x"]["mean"], client.epoch()["x"]

    monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "cache"))
    with Daemon("--cpu") as daemon:
        for case in cases * 2:
            mean, delivered = measure(daemon, *case)
            assert_allclose(mean, delivered.mean((0, 1)), atol=1e-6, err_msg=str(case))
        assert daemon.log.count("measured the statistics") <= len(cases)

"""Mixtures of robots that differ in the widths of their rows, or in their statistics."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from robocached import Error, Normalizer
from support import reference
from support.c_client import Fault
from support.files import write


@pytest.fixture
def two_robots(tmp_path):
    rng = np.random.default_rng(0)
    arm = np.hstack([rng.normal(size=(9, 3)), Rotation.random(9, rng=rng).as_quat()])
    base = np.hstack([Rotation.random(7, rng=rng).as_rotvec(), rng.normal(3, 9, size=(7, 1))])
    data = [
        {
            "path": write(tmp_path / "arm.h5", {"x": arm}),
            "streams": {"x": {"kinds": {"3:7": "quat_xyzw"}}},
        },
        {
            "path": write(tmp_path / "base.h5", {"act": base}),
            "streams": {"x": {"path": "act", "kinds": {"0:3": "rotvec"}}},
        },
    ]
    return data, {"from": "x", "steps": [0, 1], "rotation": "rot6d", "normalize": "mean_std"}


def test_robots_of_different_widths_mix_under_pad_to(two_robots, read_epoch):
    data, output = two_robots
    outputs = {"x": output | {"pad_to": 12}}
    alone = [
        reference.epoch(item["path"], ["/"], {"streams": item["streams"], "outputs": outputs})["x"]
        for item in data
    ]
    assert_allclose(
        read_epoch({"data": data, "outputs": outputs})["x"], np.vstack(alone), atol=1e-6
    )


@pytest.mark.parametrize("staged", [True, False])
def test_robots_of_different_widths_need_pad_to(staged, two_robots, connect_cpu):
    data, output = two_robots
    for item in [] if staged else data:
        del item["streams"]["x"]["kinds"]
    with pytest.raises(Fault, match=r"shape \[[97]\] in \S*arm.h5, but of shape \[[74]\] .*pad_to"):
        connect_cpu({"data": data, "outputs": {"x": output if staged else {"from": "x"}}})


def test_items_may_cut_one_row_differently(tmp_path, read_epoch):
    rows = np.arange(24.0).reshape(2, 3, 4)
    data = [
        write(tmp_path / f"{i}.h5", {"a": own[:, : i + 1], "b": own[:, i + 1 :]})
        for i, own in enumerate(rows)
    ]
    got = read_epoch({"data": data, "outputs": {"x": {"from": ["a", "b"]}}})
    assert_array_equal(got["x"], rows.reshape(6, 4))


def test_a_mixture_needs_its_dataset_only_where_they_differ(tmp_path, connect):
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(5, width)) for width in (2, 3)]
    data = [
        {"path": write(tmp_path / f"{i}.h5", {"x": own, f"y{i}": own[:, 0]})}
        | {"streams": {"y": {"path": f"y{i}"}}}
        for i, own in enumerate(rows)
    ]
    outputs = {name: {"from": name, "normalize": "mean_std", "pad_to": 4} for name in "xy"}
    with connect({"data": data, "outputs": outputs}) as client:
        batch, stats = client.epoch(), client.stats()
    for i, own in enumerate(rows):
        normalised = {name: batch[name][batch["episode_index"] == i] for name in "xy"}
        assert_allclose(Normalizer(stats, dataset=i).invert("x", normalised["x"]), own, atol=1e-6)
        assert_allclose(Normalizer(stats).invert("y", normalised["y"]), own[:, 0], atol=1e-6)
    with pytest.raises(Error, match="differs between the datasets"):
        Normalizer(stats).invert("x", batch["x"])


def test_an_items_own_statistics_come_before_the_specs(tmp_path, read_epoch):
    for name, mean in ("own", 1), ("common", 2):
        numbers = {"outputs": {"x": {"mean": mean, "std": 1}}}
        (tmp_path / f"{name}.json").write_text(json.dumps(numbers))
    data = [{"path": write(tmp_path / f"{i}.h5", {"x": [10.0]})} for i in range(2)]
    data[1]["stats"] = tmp_path / "own.json"
    outputs = {"x": {"from": "x", "normalize": "mean_std"}}
    got = read_epoch({"data": data, "stats": tmp_path / "common.json", "outputs": outputs})
    assert_array_equal(got["x"], [8, 9])

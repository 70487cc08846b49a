"""Normalizer against the batches and NumPy, on poses as matrices and the kinds that only blend."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import robocached
from robocached import Normalizer
from support import stages
from support.files import write

pytestmark = pytest.mark.filterwarnings("ignore:.*(constant|NaN)")
STEPS = np.minimum(np.arange(7)[:, None] + [0, 1, 3], 6)


@pytest.fixture
def serve(tmp_path, loader_on):
    def read(arrays, kinds, **output):
        output = {"from": "x", "steps": [0, 1, 3], "dtype": "float64"} | output
        streams = {name: {"kinds": own} for name, own in kinds.items()}
        spec = {"data": write(tmp_path / "a.h5", arrays), "hz": 20, "streams": streams}
        with loader_on(spec | {"outputs": {"x": output}}, 64, shuffle=False) as loader:
            stats = json.loads(json.dumps(loader.stats()))
            return next(iter(loader))["x"].cpu().numpy(), Normalizer(stats)

    return read


def random_poses(seed=0):
    rng, poses = np.random.default_rng(seed), np.tile(np.eye(4), (7, 1, 1))
    poses[:, :3, :3] = Rotation.random(7, rng=rng).as_matrix()
    poses[:, :3, 3] = rng.normal(size=(7, 3))
    return poses


def related(poses, base, mode):
    if mode == "se3":
        return np.linalg.inv(base[:, None]) @ poses
    base = np.concatenate([base[:, None], poses[:, :-1]], 1) if mode == "delta" else base[:, None]
    result = poses.copy()
    result[..., :3, :3] = poses[..., :3, :3] @ np.swapaxes(base[..., :3, :3], -1, -2)
    result[..., :3, 3] -= base[..., :3, 3]
    return result


@pytest.mark.parametrize("rotation", [None, "rot6d", "quat_wxyz"])
@pytest.mark.parametrize("mode", [None, "se3", "subtract", "delta"])
@pytest.mark.parametrize("shape", [(4, 4), (16,)])
def test_a_pose_matrix(shape, mode, rotation, serve):
    poses, others = random_poses(), random_poses(1)
    x, base = poses.reshape(7, *shape), others.reshape(7, *shape) if mode else None
    arrays = {"x": x} | ({"base": base} if mode else {})
    kinds = {name: {":": "pose_matrix"} for name in arrays}
    keys = {"relative": mode and {"to": "base", "mode": mode}, "rotation": rotation}
    wanted = related(poses[STEPS], others, mode) if mode else poses[STEPS]
    if rotation:
        turns = stages.encode(rotation, Rotation.from_matrix(wanted[..., :3, :3].reshape(-1, 3, 3)))
        wanted = np.concatenate([wanted[..., :3, 3], turns.reshape(7, 3, -1)], -1)
    if mode or rotation:
        batch, normalizer = serve(arrays, kinds, **keys)
        assert_allclose(normalizer.apply("x", x[STEPS], base), wanted.reshape(batch.shape), 0, 1e-9)
    for pad_to in (None, 20):
        batch, normalizer = serve(arrays, kinds, **keys, normalize="mean_std", pad_to=pad_to)
        assert_allclose(normalizer.apply("x", x[STEPS], base), batch, atol=1e-8, strict=True)
        assert_allclose(normalizer.invert("x", batch, base), x[STEPS], atol=1e-8, strict=True)
        one = normalizer.invert("x", batch[2], base[2] if mode else None)
        assert_allclose(one, x[STEPS][2], atol=1e-8, strict=True)


@pytest.mark.parametrize("rotation", [None, "rotvec", "matrix"])
def test_two_poses_among_other_columns_with_zeroed_padding(rotation, serve):
    arrays = {"g": np.arange(7.0), "left": random_poses(), "right": random_poses(1).reshape(7, 16)}
    row = np.hstack([arrays[name].reshape(7, -1) for name in arrays])
    kinds = {name: {":": "pose_matrix"} for name in ("left", "right")}
    relative = {"to": [*arrays], "mode": "se3", "columns": "1:"}
    keys = {"from": [*arrays], "relative": relative, "rotation": rotation, "pad": "zero"}
    batch, normalizer = serve(arrays, kinds, **keys, normalize="min_max")
    assert_allclose(normalizer.apply("x", row[STEPS], row)[:4], batch[:4], atol=1e-8)
    back = normalizer.invert("x", batch, row)
    assert_allclose(back[:4], row[STEPS][:4], atol=1e-8)
    assert_allclose(back[4:, 2, 1:], row[4:, 1:], atol=1e-8)


@pytest.mark.parametrize("rotation", [None, "rot6d"])
def test_what_is_no_pose_gives_nan_and_a_rough_one_a_true_one(rotation, serve):
    poses = random_poses()
    poses[3], poses[5, :3, :3] = poses[3].T.copy(), 0
    keys = {"relative": {"to": "x", "mode": "se3"}, "rotation": rotation}
    batch, normalizer = serve({"x": poses}, {"x": {":": "pose_matrix"}}, **keys)
    assert np.isnan(batch[3]).all() and not np.isnan(batch[1]).any()
    assert_allclose(normalizer.apply("x", poses[STEPS], poses), batch, atol=1e-9)
    rough = batch[1] + np.random.default_rng(0).normal(0, 0.01, batch[1].shape)
    back = normalizer.invert("x", rough, poses[1])
    assert_allclose(np.linalg.det(back), 1)
    assert_allclose(back, poses[STEPS][1], atol=0.1)


def test_a_rotation_matrix_with_two_axes(serve):
    x = random_poses()[:, :3, :3]
    for rotation in (None, "rotvec"):
        keys = {"relative": {"to": "x"}, "rotation": rotation, "normalize": "quantile"}
        batch, normalizer = serve({"x": x}, {"x": {":": "matrix"}}, **keys)
        assert_allclose(normalizer.apply("x", x[STEPS], x), batch, atol=1e-8, strict=True)
        assert_allclose(normalizer.invert("x", batch, x), x[STEPS], atol=1e-8, strict=True)


def test_kinds_that_only_decide_what_lies_between_rows(serve):
    rng = np.random.default_rng(0)
    x = np.hstack([rng.normal(size=(7, 3)), Rotation.random(7, rng=rng).as_quat()])
    kinds = {"x": {"0": "plain", "1": "increment", "3:7": "quat"}}
    windows = {"hz": 8, "steps": [0, 1]}
    raw = serve({"x": x}, kinds, **windows, pad_to=7)[0]
    keys = {"relative": {"to": "x", "columns": 0}, "normalize": "mean_std"}
    batch, normalizer = serve({"x": x}, kinds, **windows, **keys)
    assert_allclose(normalizer.apply("x", raw, x), batch, atol=1e-9)
    assert_allclose(normalizer.invert("x", batch, x), raw, atol=1e-9)


def test_a_file_by_hand_may_name_them():
    kinds = {"0": "plain", "1": "increment", "2:6": "quat"}
    entry = {"mean": [1] * 6, "std": [2] * 6, "stages": {"kinds": kinds}}
    assert_allclose(Normalizer({"outputs": {"x": entry}}).apply("x", [3] * 6), 1)
    for keys in ({"rotation": "rot6d"}, {"relative": {"to": "x"}}):
        with pytest.raises(robocached.Error, match="order of the quaternion"):
            normalizer = Normalizer({"outputs": {"x": entry | {"stages": {"kinds": kinds} | keys}}})
            normalizer.apply("x", [3] * 6, [0] * 6)

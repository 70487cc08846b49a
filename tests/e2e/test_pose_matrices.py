"""Pose matrices, quaternions of unknown order, and kinds that nobody declared, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation, Slerp

from support import poses, stages
from support.c_client import Fault
from support.files import write

ROWS, TIMES = 40, np.arange(27) * 1.5  # 30 Hz at 20 Hz, in rows
POSE = {"kinds": {":": "pose_matrix"}}


def matrices(turns, positions):
    result = np.tile(np.eye(4), (len(turns), 1, 1))
    result[:, :3, :3], result[:, :3, 3] = turns.as_matrix(), positions
    return result


def blended(rows, times=TIMES):
    columns = rows.reshape(len(rows), -1).T
    flat = np.stack([np.interp(times, np.arange(len(rows)), column) for column in columns], -1)
    return flat.reshape(len(times), *rows.shape[1:])


def path(seed):
    """Rows, and what lies at TIMES."""
    rng = np.random.default_rng(seed)
    turns, positions = poses.walk(rng, ROWS), rng.normal(size=(ROWS, 3))
    wanted = matrices(Slerp(np.arange(ROWS), turns)(TIMES), blended(positions))
    return matrices(turns, positions), wanted


def quaternions(seed):
    rows, wanted = (Rotation.from_matrix(each[:, :3, :3]) for each in path(seed))
    return poses.on_any_branch(np.random.default_rng(seed), "quat_wxyz", rows), wanted


@pytest.fixture
def spec_of(tmp_path):
    def make(arrays, streams=None, **output):
        return {
            "data": write(tmp_path / f"{len(list(tmp_path.iterdir()))}.h5", arrays),
            "hz": 30,
            "streams": streams or {},
            "anchors": {"hz": 20},
            "outputs": {"x": {"from": "x", "dtype": "float64"} | output},
        }

    return make


@pytest.mark.parametrize("streams", [{"x": POSE}, {}], ids=["declared", "recognised"])
@pytest.mark.parametrize("shape", [(4, 4), (16,), (2, 4, 4), (2, 16)], ids=str)
@pytest.mark.parametrize("by_column", [False, True])
def test_poses_are_slerped_and_keep_their_shape(streams, shape, by_column, spec_of, read_epoch):
    both = [path(seed) for seed in range(np.prod(shape) // 16)]
    rows, wanted = (np.stack(each, 1) for each in zip(*both, strict=True))
    if by_column:
        rows, wanted = rows.swapaxes(2, 3), wanted.swapaxes(2, 3)
    rows = rows.reshape(ROWS, *shape)
    got = read_epoch(spec_of({"x": rows}, streams))["x"]
    assert_allclose(got, wanted.reshape(len(TIMES), *shape), atol=1e-12)
    assert got[::2].tobytes() == rows[::3].tobytes()


@pytest.mark.parametrize("streams", [{"x": {"kinds": {":": "matrix"}}}, {}])
def test_a_row_of_three_by_three_is_a_matrix(streams, spec_of, read_epoch):
    rows, wanted = (each[:, :3, :3] for each in path(1))
    assert_allclose(read_epoch(spec_of({"x": rows}, streams))["x"], wanted, atol=1e-12)


@pytest.mark.parametrize("mode", ["se3", "subtract", "delta"])
@pytest.mark.parametrize("rotation", [None, "quat_xyzw", "rot6d", "matrix"])
def test_relative_poses(mode, rotation, spec_of, read_epoch):
    (rows, own), (base_rows, base) = path(2), path(3)
    stage = {"relative": {"to": "base", "mode": mode}} | (
        {"rotation": rotation} if rotation else {}
    )
    spec = spec_of(
        {"x": rows, "base": base_rows}, {"x": POSE, "base": POSE}, steps=[0, 1, 2], **stage
    )
    got = read_epoch(spec)["x"][:25]
    for step in range(3):
        now = own[step : 25 + step]
        start = own[step - 1 : 24 + step] if mode == "delta" and step else base[:25]
        wanted = np.linalg.inv(start) @ now
        if mode != "se3":
            wanted[:, :3, :3] = now[:, :3, :3] @ start[:, :3, :3].swapaxes(1, 2)
            wanted[:, :3, 3] = (now - start)[:, :3, 3]
        if rotation:
            turns = Rotation.from_matrix(wanted[:, :3, :3])
            wanted = np.hstack([wanted[:, :3, 3], stages.encode(rotation, turns)])
        assert_allclose(got[:, step], wanted, atol=1e-12)


def test_poses_are_joined_rewritten_normalised_and_padded(spec_of, read_epoch):
    (left, at_left), (right, at_right) = path(4), path(5)
    grip = np.random.default_rng(6).normal(size=(ROWS, 1))

    def line(first, middle, last):
        first, last = (np.c_[m[:, :3, 3], m[:, :2, :3].reshape(-1, 6)] for m in (first, last))
        return np.hstack([first, middle, last])

    arrays = {"x": left, "grip": grip, "y": right.reshape(-1, 16)}
    stage = {"from": ["x", "grip", "y"], "rotation": "rot6d", "normalize": "mean_std", "pad_to": 24}
    got = read_epoch(spec_of(arrays, {"x": POSE, "y": POSE}, **stage))["x"]
    stored = line(left, grip, right)
    wanted = (line(at_left, blended(grip), at_right) - stored.mean(0)) / stored.std(0)
    assert_allclose(got, np.pad(wanted, [(0, 0), (0, 5)]), atol=1e-11)


@pytest.mark.parametrize(
    "stage", [{"rotation": "rotvec"}, {"relative": {"to": "x", "mode": "se3"}}]
)
def test_a_column_major_pose_is_never_misread(stage, spec_of, read_epoch):
    got = read_epoch(spec_of({"x": path(7)[0].swapaxes(1, 2)}, {"x": POSE}, **stage))["x"]
    assert got.size and np.isnan(got).all()


@pytest.mark.parametrize("kind", ["quat", "pose_matrix"])
@pytest.mark.parametrize("declared", [True, False])
def test_beside_a_missing_pose_the_nearer_row_is_taken(kind, declared, spec_of, read_epoch):
    rows = quaternions(8)[0] if kind == "quat" else path(8)[0]
    rows[5] = 0
    spec = spec_of({"x": rows}, {"x": {"kinds": {":": kind}}} if declared else {})
    got = read_epoch(spec | {"anchors": {"hz": 120}})["x"]
    assert_array_equal(got[16:25], rows[[4, 4, 4, 5, 5, 5, 5, 6, 6]])
    assert np.isfinite(got).all()


@pytest.mark.parametrize("streams", [{"x": {"kinds": {"3:7": "quat"}}}, {}])
def test_a_quaternion_is_slerped_in_any_order(streams, spec_of, read_epoch):
    rows, wanted = quaternions(9)
    numbers = np.random.default_rng(9).normal(size=(ROWS, 3))
    got = read_epoch(spec_of({"x": np.hstack([numbers, rows])}, streams))["x"]
    assert_allclose(got[:, :3], blended(numbers), atol=1e-12)
    assert_allclose(np.linalg.norm(got[:, 3:], axis=1), 1)
    assert poses.angles_between("quat_wxyz", got[:, 3:], wanted).max() < 1e-12


@pytest.mark.parametrize("stage", [{"rotation": "rot6d"}, {"relative": {"to": "x"}}])
def test_stages_ask_for_a_quaternions_order(stage, spec_of, connect_cpu):
    spec = spec_of({"x": quaternions(10)[0]}, {"x": {"kinds": {":": "quat"}}}, **stage)
    with pytest.raises(Fault, match=f"`{next(iter(stage))}` needs the order .* quat_xyzw or"):
        connect_cpu(spec)


def test_plain_columns_are_blended_whatever_they_look_like(spec_of, read_epoch):
    rows = quaternions(11)[0]
    got = read_epoch(spec_of({"x": rows}, {"x": {"kinds": {":": "plain"}}}))["x"]
    assert_allclose(got, blended(rows), atol=1e-12)
    for kinds, message in (
        ({"0:3": "plain", "2:": "plain"}, "column 2 of 'x' has two kinds"),
        ({"0": "plain", "0:4": "quat"}, "column 0 of 'x' has two kinds"),
        ({"9": "plain"}, "lie outside them"),
    ):
        with pytest.raises(Fault, match=message):
            read_epoch(spec_of({"x": rows}, {"x": {"kinds": kinds}}))


@pytest.mark.parametrize("side", [3, 4])
def test_a_recognised_matrix_keeps_its_columns_in_joins_and_statistics(side, spec_of, connect):
    rows, wanted = (each[:, :side, :side] for each in path(12))
    more = np.random.default_rng(12).normal(size=(ROWS, side, 2))
    stage = {"from": ["y", "x"], "normalize": "mean_std", "pad_to": 7}
    with connect(spec_of({"x": rows, "y": more}, **stage), 64) as client:
        got, stats = client.epoch()["x"], client.stats()["outputs"]["x"]
    stored, wanted = np.dstack([more, rows]), np.dstack([blended(more), wanted])
    assert_allclose(stats["mean"], stored.mean((0, 1)), atol=1e-12)
    assert stats["stages"]["kinds"] == {}
    wanted = (wanted - stored.mean((0, 1))) / stored.std((0, 1))
    assert_allclose(got, np.pad(wanted, [(0, 0), (0, 0), (0, 5 - side)]), atol=1e-11)


def test_rotation_leaves_a_recognised_quaternion_alone(spec_of, read_epoch):
    (first, at_first), (second, at_second) = quaternions(13), quaternions(14)
    arrays = {"x": np.hstack([first, second])}
    spec = spec_of(arrays, {"x": {"kinds": {"0:4": "quat_wxyz"}}}, rotation="rotvec")
    got = read_epoch(spec)["x"]
    assert_allclose(got[:, :3], at_first.as_rotvec(), atol=1e-12)
    assert poses.angles_between("quat_wxyz", got[:, 3:], at_second).max() < 1e-12
    with pytest.raises(Fault, match="no declared rotation"):
        read_epoch(spec_of(arrays, rotation="rotvec"))


def test_relative_needs_a_recognised_rotation_declared(spec_of, read_epoch):
    turns, wanted = quaternions(15)
    rows = np.hstack([np.random.default_rng(15).normal(size=(ROWS, 3)), turns])
    window = {"steps": [0, 1], "relative": {"to": "x"}}
    mend = r'columns 3:7 .* `kinds: {"3:7": quat_xyzw}`.*`accept: \[undeclared_rotation\]`'
    with pytest.raises(Fault, match=mend):
        read_epoch(spec_of({"x": rows}, **window))
    got = read_epoch(spec_of({"x": rows}, {"x": {"accept": ["undeclared_rotation"]}}, **window))
    assert_allclose(got["x"][:-1, 1], np.diff(blended(rows), axis=0), atol=1e-12)
    got = read_epoch(spec_of({"x": rows}, relative={"to": "x", "columns": "0:3"}))["x"]
    assert poses.angles_between("quat_wxyz", got[:, 3:], wanted).max() < 1e-12


def test_an_accepted_matrix_is_relative_as_plain_numbers(spec_of, read_epoch):
    rows = path(16)[0]
    spec = spec_of({"x": rows}, steps=[0, 1], relative={"to": "x"})
    got = read_epoch(spec | {"accept": ["undeclared_rotation"]})["x"]
    assert_allclose(got[:-1, 1], np.diff(blended(rows), axis=0), atol=1e-12)


def test_recognised_kinds_do_not_clash_in_a_mixture(spec_of, read_epoch):
    (quats, at_quats), (rows, wanted) = quaternions(17), path(18)
    declared = {"x": {"kinds": {":": "angle"}}}
    items = [
        {"path": spec_of({"x": quats})["data"]},
        {"path": spec_of({"x": quats})["data"], "streams": declared},
    ]
    got = read_epoch(spec_of({}) | {"data": items})["x"]
    assert poses.angles_between("quat_wxyz", got[:27], at_quats).max() < 1e-12
    items = [
        {"path": spec_of({"x": rows})["data"]},
        {"path": spec_of({"x": rows})["data"], "streams": {"x": POSE}},
    ]
    got = read_epoch(spec_of({}) | {"data": items})["x"]
    assert_allclose(got, np.concatenate([wanted, wanted]), atol=1e-12)


def test_a_base_that_is_padding_marks_every_step(tmp_path, read_epoch):
    stamps = np.arange(60) / 10
    kept = np.r_[5:20, 40:55]
    arrays = {"x": np.arange(60.0), "t": stamps, "base": kept * 1.0, "t_base": stamps[kept]}
    spec = {
        "data": write(tmp_path / "a.h5", arrays),
        "streams": {"x": {"time": "t"}, "base": {"time": "t_base"}},
        "anchors": {"stream": "x"},
        "outputs": {"x": {"from": "x", "steps": [0, 1, 2], "relative": {"to": "base"}}},
    }
    got = read_epoch(spec)
    assert_array_equal(got["x_is_pad"], np.tile(~np.isin(np.arange(60), kept)[:, None], 3))
    assert_array_equal(got["x"][kept], np.tile([0, 1, 2], (30, 1)))

"""Columns that are not plain numbers, and the rewriting of rotations, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation, Slerp

from robocached import Normalizer
from support import poses, reference, stages
from support.c_client import Fault, Status
from support.files import write

ROTATIONS = list(stages.SIZES)


@pytest.fixture
def between(tmp_path, read_epoch):
    """Rows one second apart, taken at `hz`."""

    def read(rows, kinds, hz, stream=None, **output):
        spec = {
            "data": write(tmp_path / "a.h5", {"x": rows}),
            "hz": 1,
            "streams": {"x": {"kinds": kinds} | (stream or {})},
            "anchors": {"hz": hz},
            "outputs": {"x": {"from": "x"} | output},
        }
        return read_epoch(spec)["x"]

    return read


@pytest.mark.parametrize("kind", ROTATIONS)
def test_slerp_takes_the_branch_of_the_nearer_row(kind, tmp_path, read_epoch):
    rng = np.random.default_rng(1)
    rows = poses.on_any_branch(rng, kind, poses.walk(rng, 60, step=0.9))
    spec = {
        "data": write(tmp_path / "a.h5", {"x": np.hstack([rng.normal(size=(60, 2)), rows])}),
        "hz": 10,
        "streams": {"x": {"kinds": {"2:": kind, 1: "discrete"}}},
        "anchors": {"hz": 60},
        "outputs": {"x": {"from": "x", "dtype": "float64"}},
    }
    reference.assert_matches(read_epoch(spec), reference.epoch(spec["data"], ["/"], spec), spec)


@pytest.mark.parametrize("kind", ROTATIONS)
def test_slerp_near_zero_near_pi_and_at_gimbal_lock(kind, between):
    rng = np.random.default_rng(2)
    hard = poses.hard_rotations(rng)
    turns = Rotation.from_rotvec(
        rng.normal(size=(len(hard), 3)) * rng.choice([0, 1e-9, 0.3], (len(hard), 1))
    )
    # Each hard rotation is a row, and also lies halfway between two rows.
    path = Rotation.concatenate([hard * turns.inv(), hard * turns, hard])
    path = path[np.arange(len(path)).reshape(3, -1).T.ravel()]
    got = between(poses.on_any_branch(rng, kind, path), {":": kind}, 4, dtype="float64")
    within = np.arange(len(got)) % 12 <= 8  # the arc on to the next can be pi, and go either way
    wanted = Slerp(np.arange(len(path)), path)(np.arange(len(got))[within] / 4)
    assert poses.angles_between(kind, got[within], wanted).max() < 2e-7


def test_slerp_over_almost_half_a_turn_takes_the_shorter_arc(between):
    ends = Rotation.from_rotvec([[0, 0, 0], [0, 0, np.pi - 1e-6], [0, 0, 0], [0, 0, np.pi + 1e-6]])
    got = between(ends.as_quat(), {":": "quat_xyzw"}, 2, rotation="rotvec")
    assert_allclose(got[1::2, 2], np.array([1, 1, -1]) * np.pi / 2, atol=1e-6)


def test_euler_angles_at_gimbal_lock_stay_near_their_rows(between):
    rows = np.array([[10.0, 90, 50], [20, 90, 50]])
    got = between(rows, {":": "euler_xyz_deg"}, 4, dtype="float64")
    assert_allclose(got, np.linspace(*rows, 5), atol=1e-6)


@pytest.mark.parametrize("stored", ROTATIONS)
def test_every_rotation_is_rewritten_as_every_other(stored, tmp_path, read_epoch):
    rng = np.random.default_rng(3)
    rotations = Rotation.concatenate([Rotation.random(100, rng=rng), poses.hard_rotations(rng)])
    rows = poses.on_any_branch(rng, stored, rotations)
    rotations = stages.decode(stored, rows)
    spec = {
        "data": write(tmp_path / "a.h5", {"x": rows}),
        "streams": {"x": {"kinds": {":": stored}}},
        "outputs": {k: {"from": "x", "rotation": k, "dtype": "float64"} for k in ROTATIONS},
    }
    got = read_epoch(spec)
    for kind in ROTATIONS:
        assert_allclose(got[kind][:100], stages.encode(kind, rotations[:100]), atol=1e-12)
        limit = 2e-7 if "euler" in kind else 1e-12
        assert poses.angles_between(kind, got[kind], rotations).max() < limit, kind
    assert (got["quat_xyzw"][:, 3] >= 0).all() and (got["quat_wxyz"][:, 0] >= 0).all()
    assert np.linalg.norm(got["rotvec"], axis=1).max() <= np.pi + 1e-15
    assert_allclose(got["euler_xyz"][-14:], stages.encode("euler_xyz", rotations[-14:]), atol=1e-8)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_target_on_a_stamp_is_that_row_bit_for_bit(dtype, between):
    rows = np.random.default_rng(4).normal(size=(20, 10)).astype(dtype)
    rows[3, 1], rows[5, 9], rows[7] = np.nan, -0.0, 0
    kinds = {"0:4": "quat_xyzw", "4:7": "euler_xyz", 7: "angle", 8: "discrete"}
    assert between(rows, kinds, 3, dtype=dtype)[::3].tobytes() == rows.tobytes()


def test_a_kind_changes_no_other_column(between):
    rows = np.random.default_rng(5).normal(size=(20, 10)).astype("f4")
    assert_array_equal(between(rows, {0: "angle"}, 7)[:, 1:], between(rows, {}, 7)[:, 1:])


def test_angles_take_the_shorter_arc(between):
    got = between(np.array([170.0, -170, 350, 10]), {0: "angle_deg"}, 4)
    assert_array_equal(got, [170, 175, 180, -175, -170, -130, -90, 310, 350, 355, 360, 5, 10])


@pytest.mark.parametrize(
    ("interp", "plain"), [("linear", [0, 1, 2, 3, 4]), ("nearest", [0, 0, 0, 4, 4])]
)
def test_a_discrete_column_never_looks_ahead(interp, plain, between):
    got = between(np.array([[0.0, 0], [4, 4]]), {1: "discrete"}, 4, {"interp": interp})
    assert_array_equal(got.T, [plain, [0, 0, 0, 0, 4]])


def test_each_line_of_a_row_has_the_kinds(between):
    rng = np.random.default_rng(6)
    joints = [poses.walk(rng, 5) for _ in range(3)]
    got = between(
        np.stack([j.as_quat() for j in joints], 1), {":": "quat_xyzw"}, 2, rotation="rot6d"
    )
    wanted = [stages.encode("rot6d", Slerp(range(5), j)(np.arange(9) / 2)) for j in joints]
    assert_allclose(got, np.stack(wanted, 1), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "bad"),
    [
        ("quat_xyzw", [0, 0, 0, 0]),
        ("quat_xyzw", [0, np.nan, 0, 1]),
        ("rotvec", [0, np.inf, 0]),
        ("euler_xyz", [0, 0, np.nan]),
        ("matrix", np.zeros(9)),
        ("matrix", -np.eye(3).ravel()),
        ("matrix", [1, 0.9, 0, 0, 1, 0, 0, 0, 1]),
        ("matrix", np.diag([3, 0.1, 1]).ravel()),
        ("rot6d", [1, 0, 0, 2, 0, 0]),
    ],
)
def test_what_is_no_rotation_gives_nan_where_it_has_weight(kind, bad, between):
    rows = stages.encode(kind, Rotation.identity(5))
    rows[2] = bad
    for rotation in ("quat_wxyz", "rotvec", "euler_xyz", "rot6d"):
        got = between(rows, {":": kind}, 2, rotation=rotation)
        assert np.isnan(got[3:6]).all() and np.isfinite(got[[0, 1, 2, 6, 7, 8]]).all()


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"0:3": "quat_xyzw"}, "quat_xyzw has 4 columns, but 0:3 of 'x' are 3"),
        ({"4:8": "quat_xyzw"}, "'x' has 7 columns; those declared quat_xyzw .* outside"),
        ({"3:7": "quat_xyzw", -1: "discrete"}, "column 6 of 'x' has two kinds"),
        ({"3:7": "pose"}, "a kind must be plain, discrete, .* or rot6d, not 'pose'"),
        ({"3:7": None}, "the columns 3:7 have no kind"),
        ({"angle": 3}, "a key of kinds must be an index"),
    ],
)
def test_wrong_kinds_are_refused(kinds, message, tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"x": np.ones((3, 7))})
    with pytest.raises(Fault, match=rf"line \d+: {message}") as fault:
        connect_cpu(
            {"data": path, "streams": {"x": {"kinds": kinds}}, "outputs": {"x": {"from": "x"}}}
        )
    assert fault.value.status == Status.SPEC


@pytest.mark.parametrize("scale", [1e-3, 0.1, 1.05, 32767])
def test_a_scaled_or_rough_matrix_is_the_nearest_rotation(scale, tmp_path, connect):
    rng = np.random.default_rng(0)
    matrices = Rotation.random(200, rng=rng).as_matrix()
    matrices[100:] += rng.normal(0, 0.07, (100, 3, 3))
    wanted = Rotation.from_matrix(matrices).as_quat(canonical=True)
    rows = matrices.reshape(-1, 9) * scale
    spec = {
        "data": write(tmp_path / "a.h5", {"x": rows}),
        "streams": {"x": {"kinds": {":": "matrix"}}},
        "outputs": {"x": {"from": "x", "rotation": "quat_xyzw", "dtype": "float64"}},
    }
    with connect(spec, 64) as client:
        for got in client.epoch()["x"], Normalizer(client.stats()).apply("x", rows):
            np.testing.assert_allclose(got, wanted, atol=1e-10)


def mixture(folder, *items, **keys):
    """Each item is its rows and their kinds."""
    data = [
        {"path": write(folder / f"{i}.h5", {"x": rows}), "streams": {"x": {"kinds": kinds}}}
        for i, (rows, kinds) in enumerate(items)
    ]
    return {"data": data, "outputs": {"x": {"from": "x"} | keys}}


@pytest.mark.parametrize(
    ("first", "second", "mend"),
    [
        ({"0:4": "quat_xyzw"}, {"0:4": "quat_wxyz"}, "give the output a `rotation`"),
        ({"0:3": "rotvec"}, {"1:4": "euler_xyz"}, "give the output a `rotation`"),
        ({2: "angle"}, {":": "angle_deg"}, "store both in one unit"),
        ({2: "angle"}, {"0:3": "rotvec"}, "line the items' columns up"),
    ],
)
def test_items_with_other_kinds_in_a_column_are_refused(first, second, mend, tmp_path, connect_cpu):
    rows = np.ones((3, 4))
    with pytest.raises(Fault, match=rf"of 'x' is \w+ in .*0\.h5, but \w+ in .*1\.h5; {mend}"):
        connect_cpu(mixture(tmp_path, (rows, first), (rows, second)))


def test_rotation_joins_items_with_other_kinds(tmp_path, read_epoch):
    rows = Rotation.random(5, rng=np.random.default_rng(0)).as_quat(canonical=True)
    items = (rows, {":": "quat_xyzw"}), (np.roll(rows, 1, 1), {":": "quat_wxyz"})
    got = read_epoch(mixture(tmp_path, *items, rotation="quat_xyzw"))["x"]
    np.testing.assert_allclose(got, np.vstack([rows, rows]), atol=1e-6)

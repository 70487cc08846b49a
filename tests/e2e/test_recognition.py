"""What a stream is, with nothing declared: judged by its values and shapes, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation, Slerp

from support import poses
from support.c_client import Fault, Status
from support.caching import CachingDaemon
from support.commands import save, succeed
from support.files import write

ROWS = 61


def spec_of(data, name="x", old=20, new=30, stream=None, **output):
    return {
        "data": data,
        "hz": old,
        "streams": {name: stream} if stream else None,
        "anchors": {"hz": new},
        "outputs": {"x": {"from": name, "dtype": "float64"} | output},
    }


@pytest.fixture
def resampled(tmp_path, read_epoch):
    def read(rows, name="x", **settings):
        return read_epoch(spec_of(write(tmp_path / "a.h5", {name: rows}), name, **settings))["x"]

    return read


@pytest.fixture
def refusal(tmp_path, connect_cpu):
    def read(rows, name="x", attributes=None, **settings):
        data = write(tmp_path / "a.h5", {name: rows}, attributes)
        with pytest.raises(Fault) as fault:
            connect_cpu(spec_of(data, name, **settings))
        assert fault.value.status == Status.DATA and str(fault.value).startswith(f"{data}: {name}")
        return str(fault.value)

    return read


def targets(count=ROWS, old=20, new=30):
    """In rows."""
    return np.arange(int((count - 1) * new / old + 1e-9) + 1) * old / new


def blended(rows, **rates):
    at, flat = targets(len(rows), **rates), np.reshape(rows, (len(rows), -1))
    columns = [np.interp(at, range(len(rows)), column) for column in flat.T]
    return np.stack(columns, 1).reshape(-1, *np.shape(rows)[1:])


def slerped(turns, **rates):
    return Slerp(range(len(turns)), turns)(targets(len(turns), **rates))


def flipping(rng, turns):
    return turns.as_quat() * rng.choice([-1, 1], (len(turns), 1))


def assert_turns(quaternions, wanted, tolerance=1e-6):
    assert_allclose(np.linalg.norm(quaternions, axis=1), 1, atol=tolerance)
    assert (Rotation.from_quat(quaternions) * wanted.inv()).magnitude().max() < tolerance


@pytest.mark.parametrize(
    ("first", "after", "dtype", "old", "new"),
    [(3, 7, "f8", 20, 30), (0, 1, "f4", 30, 20), (9, 1, "f4", 50, 15), (1, 30, "f2", 10, 25)],
)
def test_a_quaternion_in_any_columns_is_slerped(first, after, dtype, old, new, resampled):
    rng = np.random.default_rng(first)
    turns, others = poses.walk(rng, ROWS, 0.2), rng.normal(size=(ROWS, first + after))
    rows = np.hstack([others[:, :first], flipping(rng, turns), others[:, first:]]).astype(dtype)
    got, own = resampled(rows, "obs/object", old=old, new=new), range(first, first + 4)
    assert_turns(got[:, own], slerped(turns, old=old, new=new), 2e-3 if dtype == "f2" else 1e-6)
    assert_allclose(np.delete(got, own, 1), blended(np.delete(rows, own, 1), old=old, new=new))


def test_each_of_several_bodies_and_a_pose_that_was_not_seen(resampled):
    rng = np.random.default_rng(1)
    turns = [poses.walk(rng, ROWS, 0.2) for _ in range(3)]
    rows = np.stack([np.hstack([rng.normal(size=(ROWS, 3)), flipping(rng, t)]) for t in turns], 1)
    rows[0, 1, 3:] = 0
    got = resampled(rows)
    assert_array_equal(got[:2, 1, 3:], rows[:2, 1, 3:])
    for body, own in enumerate(turns):
        assert_turns(got[2:, body, 3:], slerped(own)[2:])


def test_of_overlapping_candidates_the_clearly_better_wins(resampled):
    rng = np.random.default_rng(2)
    turns = Rotation.from_rotvec(rng.normal(0, 3e-3, (ROWS, 3)))
    rows = np.hstack([rng.normal(size=(ROWS, 3)), flipping(rng, turns), np.zeros((ROWS, 3))])
    rows[:, 7:] = rng.normal(0, 1e-3, (ROWS, 3))
    got = resampled(rows)
    assert_turns(got[:, 3:7], slerped(turns), 1e-12)
    assert_allclose(got[:, 7:], blended(rows[:, 7:]))


def test_a_turn_about_one_axis_beside_zeros_and_a_rotation_stored_twice(resampled):
    rng = np.random.default_rng(3)
    yaw = Rotation.from_rotvec(np.outer(np.arange(ROWS) * 0.3, [0, 0, 1]))
    got = resampled(np.pad(flipping(rng, yaw), [(0, 0), (2, 3)]))
    assert_turns(got[:, 2:6], slerped(yaw))
    turns = poses.walk(rng, ROWS, 0.2)
    got = resampled(np.tile(flipping(rng, turns), 2))
    assert_turns(got[:, :4], slerped(turns))
    assert_array_equal(got[:, :4], got[:, 4:])


def matrices(rng, turns):
    rows = np.tile(np.eye(4), (len(turns), 1, 1))
    rows[:, :3, :3], rows[:, :3, 3] = turns.as_matrix(), rng.normal(size=(len(turns), 3))
    return rows


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m,
        lambda m: m.reshape(-1, 16),
        lambda m: m.transpose(0, 2, 1).reshape(-1, 16),
        lambda m: np.hstack([m[:, :2, 3], m.reshape(-1, 16), m[:, :3, 3]]),
        lambda m: np.stack([m, m], 1),
        lambda m: m[:, :3, :3],
        lambda m: np.hstack([m[:, :3, 3], m[:, :3, :3].reshape(-1, 9)]),
        lambda m: np.hstack([m[:, :3, 3], m[:, :2, :3].reshape(-1, 6)]),
        lambda m: m[:, :2, :3],
    ],
    ids=["4x4", "16", "by columns", "amid others", "two arms", "3x3", "9", "rot6d", "2x3"],
)
def test_matrices_and_poses_are_slerped(form, resampled):
    rng = np.random.default_rng(4)
    turns = Rotation.from_rotvec(np.outer(np.arange(ROWS) * 0.5, [0.6, 0, 0.8]))
    rows = matrices(rng, turns * poses.walk(rng, 1)[0])
    wanted = blended(rows, old=30, new=20)
    wanted[:, :3, :3] = slerped(Rotation.from_matrix(rows[:, :3, :3]), old=30, new=20).as_matrix()
    assert_allclose(resampled(form(rows).astype("f4"), old=30, new=20), form(wanted), atol=1e-6)


@pytest.mark.parametrize(
    ("turn", "least"), [(2 * np.pi, -0.5), (2 * np.pi, 0), (360, -0.5), (360, 0)]
)
@pytest.mark.parametrize("speed", [0.002, 0.02, 0.15])
def test_an_angle_that_wraps_takes_the_shorter_arc(turn, least, speed, resampled):
    rng = np.random.default_rng(5)
    angle = turn * (least + 0.95 + np.cumsum(rng.uniform(0, 1.5 * speed, ROWS)))
    rows = np.stack([rng.normal(size=ROWS), (angle - least * turn) % turn + least * turn], 1)
    assert np.abs(np.diff(rows[:, 1])).max() > turn / 2
    got = resampled(rows)
    assert_allclose((got[:, 1] - blended(angle) + turn / 2) % turn, turn / 2)
    assert_allclose(got[:, 0], blended(rows[:, 0]))


def decoys(rng):
    small, steps = rng.normal(0, 0.01, (ROWS, 3)), np.arange(ROWS)
    return {
        "a constant": np.tile([0.5, 0.5, 0.5, 0.5], (ROWS, 1)),
        "one-hot": np.eye(4)[rng.integers(0, 4, ROWS)],
        "one-hot of nine": np.eye(9)[rng.integers(0, 9, ROWS)],
        "keys": np.eye(4)[rng.integers(0, 4, ROWS)] * rng.choice([-1, 1], (ROWS, 1)),
        "a gripper beside small moves": np.c_[small, rng.choice([-1, 1], ROWS)],
        "a height beside small speeds": np.c_[small, 1 + rng.normal(0, 3e-4, ROWS)],
        "noise within a turn": rng.uniform(-np.pi, np.pi, (ROWS, 9)),
        "noise of some degrees": rng.normal(0, 90, (40 * ROWS, 12)),
        "noise of unit size": rng.normal(0, 0.5, (ROWS, 12)),
        "a force that comes and goes": np.c_[(steps // 10 % 2) * 5.9 + rng.uniform(0, 0.05, ROWS)],
        "a width that is open or shut": np.c_[(steps // 10 % 2) * 350.0],
        "keypoints": rng.normal(size=(ROWS, 21, 3)),
        "a Jacobian": rng.normal(size=(ROWS, 6, 7)),
    }


@pytest.mark.parametrize("name", decoys(np.random.default_rng(0)))
def test_what_only_resembles_one_is_blended(name, resampled):
    rows = decoys(np.random.default_rng(6))[name].astype("f8")
    assert_allclose(resampled(rows), blended(rows), atol=1e-12)


def test_a_declaration_wins(resampled):
    rng = np.random.default_rng(7)
    turns = poses.walk(rng, ROWS, 0.2)
    rows = np.hstack([flipping(rng, turns), flipping(rng, turns)])
    got = resampled(rows, stream={"kinds": {"0:4": "plain"}})
    assert_allclose(got[:, :4], blended(rows[:, :4]), atol=1e-12)
    assert_turns(got[:, 4:], slerped(turns))
    pose, depth = matrices(rng, turns), rng.random((ROWS, 16, 16))
    for own, kinds in [(pose, {"0:16": "plain"}), (pose, {":": "plain"}), (depth, {":": "plain"})]:
        assert_allclose(resampled(own, stream={"kinds": kinds}), blended(own), atol=1e-12)
    assert_allclose(resampled(depth, stream={"interp": "linear"}), blended(depth), atol=1e-12)


def doubtful(rng):
    turns, signs = poses.walk(rng, ROWS, 0.1), rng.choice([-1, 1], (ROWS, 1))
    broken = flipping(rng, turns)
    broken[30] *= 3
    narrow = np.c_[rng.normal(0, 1e-4, ROWS), np.sin(np.arange(ROWS)[:, None] / 9 + [0, 1, 2])]
    narrow = signs * narrow / np.linalg.norm(narrow, axis=1, keepdims=True)
    half_turns = Rotation.from_rotvec(
        np.outer(np.pi + np.sin(np.arange(ROWS) / 5) / 9, [0.8, 0.6, 0])
    )
    over_the_top = Rotation.from_euler("yx", np.c_[np.linspace(1, 2.1, ROWS), np.zeros(ROWS)])
    return {
        "unnormalised": (flipping(rng, turns) * rng.uniform(0.95, 1.05, (ROWS, 1)), '"0:4": quat'),
        "with a bad row": (broken, '"0:4": quat'),
        "in either of two places": (np.c_[narrow, rng.normal(0, 1e-4, ROWS)], "which of them"),
        "a rotation vector": (half_turns.as_rotvec(), '"0:3": rotvec'),
        "at gimbal lock": (over_the_top.as_euler("xyz"), '"0:3": euler_xyz'),
        "in a third of the rows": (
            np.r_[flipping(rng, turns)[:20], -np.ones((41, 4))],
            '"0:4": quat',
        ),
        "with two decimals": (flipping(rng, poses.walk(rng, ROWS, 0.3)).round(2), '"0:4": quat'),
        "3 by 2": (poses.walk(rng, ROWS).as_matrix()[:, :, :2], "rotations of 3 by 2"),
        "3 by 4": (matrices(rng, poses.walk(rng, ROWS))[:, :3], "`interp: nearest`"),
    }


@pytest.mark.parametrize("name", doubtful(np.random.default_rng(0)))
def test_a_rotation_that_the_values_do_not_settle_is_refused(name, refusal, resampled):
    rows, mend = doubtful(np.random.default_rng(8))[name]
    rows = rows.astype("f4")
    message = refusal(rows)
    assert message.index(mend) < message.index("`accept: [undeclared_rotation]`")
    assert_allclose(resampled(rows, stream={"accept": "undeclared_rotation"}), blended(rows))
    for new in (20, 10):
        assert_array_equal(resampled(rows, new=new), rows[:: 20 // new])


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("d", (24, 32), "f4"),
        ("obs/wrist_depth", (4, 4), "f4"),
        ("d", (24, 32, 1), "u2"),
        ("seg", (5, 9), "i4"),
        ("m", (16, 16), "bool"),
        ("front", (3, 16, 20), "u1"),
        ("front", (16, 20, 3), "f2"),
        ("views", (2, 16, 20, 3), "u1"),
        ("pc", (512, 6), "f4"),
        ("pc", (3, 128), "f8"),
        ("obs/point_cloud", (10, 3), "f4"),
        ("depth", (768,), "f4"),
    ],
)
def test_frames_of_any_type_take_the_nearest_row(name, shape, dtype, resampled):
    rows = np.random.default_rng(9).integers(0, 4, (ROWS, *shape)).astype(dtype)
    assert_array_equal(resampled(rows, name), rows[np.rint(targets()).astype(int)])


@pytest.mark.parametrize(
    ("name", "shape"), [("action", (16, 16)), ("actions", (100, 14)), ("obs/joint_pos", (64, 7))]
)
def test_a_chunk_of_actions_is_no_frame(name, shape, resampled):
    rows = np.random.default_rng(11).normal(size=(ROWS, *shape))
    assert_allclose(resampled(rows, name), blended(rows), atol=1e-12)


@pytest.mark.parametrize("name", ["qw", "pose/orientation/w", "quat_w"])
def test_a_part_of_a_quaternion_that_changes_sign_is_refused(name, refusal, resampled):
    part = np.cos(np.arange(ROWS) / 90)
    assert_allclose(resampled(part, name), blended(part))
    part[30:] *= -1
    assert "rows 29 and 30 look like a part of a quaternion" in refusal(part, name)
    assert_allclose(resampled(part, "speed/x"), blended(part))


@pytest.mark.parametrize(
    ("image", "store"),
    [
        ("chw", lambda frames: frames.transpose(0, 3, 1, 2)),
        ({"shape": [4, 6, 3]}, lambda frames: frames.reshape(len(frames), -1)),
        ("grey", lambda frames: frames[..., 0]),
        ("hwc", lambda frames: frames),
    ],
)
def test_a_declared_image_takes_the_image_stages(image, store, resampled):
    frames = np.random.default_rng(10).integers(0, 256, (ROWS, 4, 6, 3), "u1")
    frames = frames[..., :1] if image == "grey" else frames
    nearest, stream = frames[np.rint(targets()).astype(int)], {"image": image}
    got = resampled(store(frames), stream=stream, crop={"size": [2, 2]})
    assert_array_equal(got, nearest[:, 1:3, 2:4])
    as_stored = nearest if isinstance(image, dict) else store(nearest)
    assert_array_equal(resampled(store(frames), stream=stream), as_stored)


def test_an_image_that_does_not_fit_its_rows_is_refused(refusal):
    rows = np.zeros((ROWS, 70), "u1")
    assert "70 numbers, but an image of [4, 6, 3] has 72" in refusal(
        rows, stream={"image": {"shape": [4, 6, 3]}}
    )
    assert "write image: {shape:" in refusal(rows, stream={"image": "grey"})


@pytest.mark.parametrize(
    "name", ["rewards", "reward", "next/Reward", "dense_reward", "reward_sparse", "rews"]
)
@pytest.mark.parametrize(("new", "dtype"), [(5, "f4"), (30, "f8"), (7, "u1")])
def test_rewards_keep_their_sum(name, new, dtype, resampled):
    for count in range(ROWS, ROWS + 4):
        rows = (np.arange(count) >= count - 2).astype(dtype)
        assert_allclose(resampled(rows, name, new=new).sum(), 2)


def test_the_terms_in_a_group_of_rewards_keep_their_sum(resampled):
    assert_allclose(resampled(np.eye(ROWS)[21], "rewards/task", new=5).sum(), 1)


@pytest.mark.parametrize("name", ["cumulative_reward", "reward_to_go", "reward/weight", "screw"])
def test_a_level_that_is_named_after_rewards_is_blended(name, resampled):
    rows = np.arange(float(ROWS)) ** 2
    assert_allclose(resampled(rows, name), blended(rows))


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("delta_pos", None),
        ("rel_actions", None),
        (
            "actions",
            {"env_args": '{"env_kwargs": {"controller_configs": {"control_delta": true}}}'},
        ),
    ],
)
def test_a_change_per_step_is_refused_at_another_rate(
    name, attributes, refusal, tmp_path, read_epoch
):
    rng = np.random.default_rng(11)
    rows = np.c_[rng.normal(size=(60, 6)), np.arange(60) // 20 % 2 * 2 - 1]
    message = refusal(rows, name, attributes and {"/": attributes}, new=10)
    mend = '`kinds: {"0:6": increment, "6": discrete}`'
    assert message.index(mend) < message.index("`accept: [undeclared_increment]`")

    def read(**settings):
        return read_epoch(spec_of(tmp_path / "a.h5", name, **settings))["x"]

    got = read(new=10, stream={"kinds": {"0:6": "increment", "6": "discrete"}})
    assert_allclose(got, np.c_[rows[::2, :6] + rows[1::2, :6], rows[::2, 6]], atol=1e-12)
    assert_array_equal(read(new=10, stream={"accept": "undeclared_increment"}), rows[::2])
    assert_array_equal(read(new=20), rows)


@pytest.mark.parametrize(
    "choice",
    [{"select": ["demo_0"]}, {"split": "train"}, {"holdout": "train"}, {"holdout": "val"}],
    ids=str,
)
def test_values_are_judged_before_episodes_are_chosen(choice, tmp_path):
    """The angle wraps in the second episode alone."""
    angles = [np.linspace(0, 1, ROWS), np.linspace(3, 4, ROWS) % (2 * np.pi)]
    angles[1] = (angles[1] + np.pi) % (2 * np.pi) - np.pi
    arrays = {f"data/demo_{e}/x": angle for e, angle in enumerate(angles)}
    data = write(tmp_path / "a.h5", arrays | {"mask/train": [b"demo_0"]})
    spec = spec_of([{"path": data} | choice])
    if "holdout" in choice:
        spec = spec_of(data) | {"holdout": {"fraction": 0.5, "part": choice["holdout"]}}
    assert 'kinds: {"0": angle}' in succeed("check", save(tmp_path, spec)).stdout


def test_values_are_read_once_and_only_between_rows(tmp_path):
    rng = np.random.default_rng(12)
    turns = poses.walk(rng, ROWS, 0.2)
    data = write(tmp_path / "a.h5", {"x": flipping(rng, turns)})
    with CachingDaemon(tmp_path / "cache") as daemon:
        for on_rows in [{"new": 20}, {"new": 5}, {"new": 20, "steps": [0, 1, 5], "hz": 10}]:
            daemon.read(spec_of(data, **on_rows))
        assert "judged" not in daemon.log
        for _ in range(2):
            assert_turns(daemon.read(spec_of(data))[0]["x"], slerped(turns))
        assert daemon.log.count("judged") == 1
        (entry,) = daemon.entries("traits")
        entry.write_bytes(entry.read_bytes()[:-3])
        assert_turns(daemon.read(spec_of(data))[0]["x"], slerped(turns))
        rows = rng.normal(size=(ROWS, 4))
        write(data, {"x": rows})
        assert_allclose(daemon.read(spec_of(data))[0]["x"], blended(rows))
        assert daemon.log.count("judged") == 3


@pytest.mark.parametrize("settings", [{"steps": [0, 1], "hz": 30}, {"steps": [0, 3, 4], "hz": 60}])
def test_a_window_between_rows_is_enough(settings, resampled):
    rng = np.random.default_rng(13)
    got = resampled(flipping(rng, poses.walk(rng, ROWS, 0.2)), new=20, **settings)
    assert_allclose(np.linalg.norm(got, axis=-1), 1)

"""`robocached resample` keeps what each stream means, and gives what the loader gives."""

import json
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from support import families, robots
from support.files import write
from support.recorders import pose_matrices, turning
from support.resampled import (
    accrued,
    assert_same_contents,
    assert_values,
    at_times,
    objects,
    record_of,
    resample,
    slerped,
    slerped_poses,
)

LENGTHS = (40, 41, 42, 43)
RNG = np.random.default_rng


def walk(rng, *shape):
    return rng.normal(0, 0.1, shape).cumsum(0)


def flipping(rng, rows):
    return turning(rng, rows, Rotation.random(rng=rng), 0.1).as_quat() * rng.choice(
        [-1, 1], (rows, 1)
    )


def ticks(rows, old_hz, hz):
    return np.arange(int((rows - 1) / old_hz * hz + 1e-6) + 1) / hz


def in_demos(episodes):
    return {f"data/demo_{e}/{k}": x for e, own in enumerate(episodes) for k, x in own.items()}


def read(path):
    with h5py.File(path) as file:
        return {k: x[()] for k, x in objects(file).items() if isinstance(x, h5py.Dataset)}


def demos_of(path):
    found = {}
    for name, rows in read(path).items():
        if match := re.fullmatch(r"data/demo_(\d+)/(.*)", name):
            found.setdefault(int(match[1]), {})[match[2]] = rows
    return [found[e] for e in sorted(found)]


@pytest.fixture
def convert(tmp_path, backend_flags):
    """Writes demos at 20 Hz, or with a spec's clocks. Gives the new demos, and what was said."""

    def run(episodes, new_hz, *flags, attributes=None, status=0, **spec):
        source = write(tmp_path / "a.h5", in_demos(episodes), attributes)
        if spec:
            (source := tmp_path / "s.json").write_text(json.dumps({"data": "a.h5"} | spec))
        flags = (*flags, *(() if spec else ("--from-hz", 20)), "--force", *backend_flags)
        said = resample(source, tmp_path / "b.h5", *flags, hz=new_hz, status=status).stderr
        return None if status else demos_of(tmp_path / "b.h5"), said

    return run


def robot(rng, rows):
    """A stream of each kind that has a rule."""
    heading = np.cumsum(rng.uniform(0.2, 0.4, rows))
    return {
        "actions": walk(rng, rows, 3).astype("f4"),
        "obs/object": np.hstack([walk(rng, rows, 3), flipping(rng, rows), walk(rng, rows, 2)]),
        "obs/hand": pose_matrices(rng, rows),
        "obs/h": ((heading + np.pi) % (2 * np.pi) - np.pi)[:, None],
        "obs/range": rng.uniform(1, 3, (rows, 16, 20)).astype("f4"),
        "obs/points": rng.normal(size=(rows, 64, 3)).astype("f4"),
        "obs/rgb": families.frames(rng, rows),
        "mode": rng.integers(0, 5, rows),
        "rewards": rng.random(rows),
    }


@pytest.mark.parametrize("hz", [7, 10, 30])
@pytest.mark.parametrize("is_stamped", [False, True])
def test_it_gives_what_the_loader_gives(is_stamped, hz, convert, read_epoch, tmp_path):
    rng = RNG(hz)
    episodes = [
        robot(rng, rows) | {"force": rng.normal(size=(rows, 3)), "moves": walk(rng, rows, 4)}
        for rows in LENGTHS
    ]
    streams = {
        "force": {"interp": "mean"},
        "moves": {"kinds": {"0:3": "increment", "3": "discrete"}},
    }
    spec = {"hz": 20, "streams": streams}
    if is_stamped:
        for e, own in enumerate(episodes):
            steps = rng.uniform(0.04, 0.06, len(own["mode"])) + 0.8 * e * (np.arange(40 + e) == 9)
            own |= {"t": 100 + steps.cumsum(), "cam": families.frames(rng, 90)}
            own["cam_t"] = np.linspace(own["t"][0], own["t"][-1] + 0.02, 90)
        spec = {"time": "t", "streams": streams | {"cam": {"time": "cam_t", "latency": 0.01}}}
    names = [name for name in episodes[0] if name not in ("t", "cam_t")]
    outputs = {f"x{i}": {"from": name, "mask": True} for i, name in enumerate(names)}
    spec |= {"anchors": {"hz": hz}, "outputs": outputs}
    new, _ = convert(episodes, hz, **spec)
    loaded = read_epoch(spec | {"data": tmp_path / "a.h5"})
    for output, name in zip(outputs, names, strict=True):
        rows = np.concatenate([demo[name] for demo in new])
        assert_allclose(rows, loaded[output].reshape(rows.shape), 1e-6, 1e-6, err_msg=name)
        marks = [demo.get(f"{name}_is_pad", np.zeros(len(demo[name]), bool)) for demo in new]
        assert_array_equal(np.concatenate(marks), loaded[f"{output}_is_pad"].ravel(), name)
    assert loaded["x0_is_pad"].any() == is_stamped


def test_rotations_angles_and_frames_need_no_spec(convert, tmp_path):
    episodes = [robot(RNG(rows), rows) for rows in LENGTHS]
    new, said = convert(episodes, 30)
    for old, own in zip(episodes, new, strict=True):
        times, targets = np.arange(len(old["mode"])) / 20, ticks(len(old["mode"]), 20, 30)
        wanted = at_times(old["obs/object"], times, targets, "linear")
        wanted[:, 3:7] = slerped(old["obs/object"][:, 3:7], times, targets)
        assert_values(own["obs/object"], wanted)
        assert_allclose(own["obs/hand"], slerped_poses(old["obs/hand"], times, targets), atol=1e-6)
        turned = at_times(np.unwrap(old["obs/h"], axis=0), times, targets, "linear")
        assert_allclose(np.exp(1j * own["obs/h"]), np.exp(1j * turned), atol=1e-9)
        for name in ("obs/range", "obs/points", "obs/rgb"):
            assert_array_equal(own[name], at_times(old[name], times, targets, "nearest"))
    assert record_of(tmp_path / "b.h5")["recognised"] == {
        "obs/object": {"kinds": {"3:7": "quat"}},
        "obs/hand": {"kinds": {"0:16": "pose_matrix"}},
        "obs/h": {"kinds": {"0:1": "angle"}},
        "rewards": {"kinds": {"0:1": "increment"}},
    } | {name: {"interp": "nearest"} for name in ("obs/range", "obs/points", "obs/rgb")}
    for name in ("obs/object", "obs/hand", "obs/h", "obs/range", "rewards"):
        assert said.count(f"recognised: {name} holds") == 1


def test_the_rate_that_a_file_has_changes_no_bit_of_what_has_a_rule(convert, tmp_path):
    episodes = [robot(RNG(rows), rows) for rows in LENGTHS]
    for e, own in enumerate(episodes):
        rows = np.arange(len(own["mode"]))
        own |= {
            "index": 100 * e + rows,
            "next_mode": np.roll(own["mode"], -1),
            "delta": -0.0 * rows,
        }
        own |= {"masks": 1.0 * (rows < 39), "actions_is_pad": rows % 7 == 0}
    assert not convert(episodes, 20)[1]
    assert_same_contents(tmp_path / "a.h5", tmp_path / "b.h5")
    declared = {"delta": {"kinds": {"0": "increment"}}, "obs/object": {"interp": "mean"}}
    (tmp_path / "s.json").write_text(json.dumps({"data": "a.h5", "hz": 20, "streams": declared}))
    resample(tmp_path / "s.json", tmp_path / "c.h5", hz=20)
    assert_same_contents(tmp_path / "a.h5", tmp_path / "c.h5")


def test_values_are_judged_over_all_files(tmp_path):
    """Only the file that is on its rows shows that the column wraps."""
    headings = [np.linspace(2.9, 3.1, 21), np.linspace(0, 12, 61)]
    for e, (rate, heading) in enumerate(zip((20, 30), headings, strict=True)):
        wrapped = (heading + np.pi) % (2 * np.pi) - np.pi
        write(tmp_path / f"in/{e}.h5", {"h": wrapped}, {"/": {"fps": rate}})
    resample(tmp_path / "in", tmp_path / "out", hz=30)
    assert record_of(tmp_path / "out/0.h5")["recognised"] == {"h": {"kinds": {"0:1": "angle"}}}


def test_the_fields_of_a_table_are_judged_too(convert):
    fields = [(name, "f8") for name in ("x", "qx", "qy", "qz", "qw", "reward")]
    table = np.zeros(40, [*fields, ("pose", "f8", (4, 4)), ("step", "i4"), ("discount", "f4")])
    rng, times, targets = RNG(0), np.arange(40) / 20, ticks(40, 20, 7)
    quaternions = flipping(rng, 40)
    for name, column in zip(("qx", "qy", "qz", "qw"), quaternions.T, strict=True):
        table[name] = column
    table["x"], table["reward"], table["pose"] = (
        walk(rng, 40),
        rng.random(40),
        pose_matrices(rng, 40),
    )
    table["step"], table["discount"][:-1] = np.arange(40), 0.99
    new = convert([{"log": table}], 7)[0][0]["log"]
    got = np.column_stack([new[name] for name in ("qx", "qy", "qz", "qw")])
    assert_values(got, slerped(quaternions, times, targets))
    assert_allclose(new["pose"], slerped_poses(table["pose"], times, targets), atol=1e-6)
    assert_values(new["reward"], accrued(table["reward"], 20, 7, 14))
    assert_array_equal(new["step"], np.arange(14))
    assert_allclose(new["discount"], [0.99] * 13 + [0])


@pytest.mark.parametrize("hz", [3, 5, 13, 40, 64])
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i8"])
def test_each_episode_keeps_the_sum_of_its_rewards(dtype, hz, convert):
    rng = RNG(hz)
    episodes = [
        {
            "actions": walk(rng, rows, 2),
            "rewards": (np.arange(rows) >= rows - 2).astype(dtype),
            "info/dense_reward": rng.integers(-9 * (dtype != "u1"), 9, (rows, 2)).astype(dtype),
            "env/reward": rng.integers(1, 9, rows + 1).astype(dtype),
        }
        for rows in LENGTHS
    ]
    for old, own in zip(episodes, convert(episodes, hz)[0], strict=True):
        count = len(own["actions"])
        assert (
            len(own["env/reward"]) == count + 1 and own["env/reward"][-1] == old["env/reward"][-1]
        )
        for name in ("rewards", "info/dense_reward", "env/reward"):
            assert own[name].dtype == dtype
            assert_allclose(own[name].sum(0), old[name].sum(0), 0, 1e-4, err_msg=name)
            wanted = accrued(old[name][: len(old["actions"])], 20, hz, count).cumsum(0)
            slack = 1e-4 if dtype[0] == "f" else 0.5001
            assert_allclose(own[name][:count].cumsum(0), wanted, 0, slack, err_msg=name)


def test_rewards_beside_nans_keep_their_sum(convert):
    rewards = np.r_[RNG(0).random(38), np.nan, np.nan]
    new = convert([{"actions": np.zeros(40), "rewards": rewards}], 5)[0][0]
    assert_allclose(new["rewards"], np.nansum(rewards.reshape(10, 4), 1))
    padded = {"actions": np.r_[np.zeros(40), np.nan], "rewards": np.r_[np.ones(40), np.nan]}
    assert_allclose(convert([padded], 5)[0][0]["rewards"], [4] * 10 + [np.nan])


def test_a_sum_that_its_type_cannot_hold_is_refused(convert):
    said = convert([{"rewards": np.full(40, 100, "u1")}], 5, status=1)[1]
    assert "rewards: is uint8, which cannot hold 400" in said


def test_sums_and_means_of_many_rows(tmp_path, backend_flags):
    rows = RNG(0).random((300_000, 3))
    write(tmp_path / "a.h5", {"reward": rows, "force": rows, "t": np.arange(len(rows)) / 1000})
    (tmp_path / "s.yaml").write_text("data: a.h5\ntime: t\nstreams: {force: {interp: mean}}")
    for each in (20, 100_000):
        flags = ("--force", *backend_flags)
        resample(tmp_path / "s.yaml", tmp_path / "b.h5", *flags, hz=1000 / each)
        new = read(tmp_path / "b.h5")
        assert_allclose(new["reward"], rows.reshape(-1, each, 3).sum(1))
        assert_allclose(new["force"][1:], rows[1 : 1 - each].reshape(-1, each, 3).mean(1), 1e-7)


@pytest.mark.parametrize("hz", [5, 13, 50])
def test_the_last_row_stays_last_whatever_its_values(hz, convert):
    def flags(rows):
        last = np.arange(rows) == rows - 1
        return {
            "masks": (~last).astype("f4"),
            "not_dones": ~last,
            "discounts": 0.99 * ~last,
            "alive": (~last).astype("i4")[:, None],
            "agents_live": np.column_stack([~last, np.ones(rows), ~last]),
            "status": np.where(last, -3.5, 7),
            "step_type": np.r_[0, np.ones(rows - 2, int), 2],
            "fresh": 1.0 * last[::-1],
        }

    new, said = convert([flags(rows) | {"actions": np.zeros(rows)} for rows in LENGTHS], hz)
    for own in new:
        for name, wanted in flags(len(own["actions"])).items():
            assert_array_equal(own[name], wanted, name)
    assert "recognised: alive marks where an episode starts or ends" in said


def test_an_end_that_the_ticks_would_miss_is_kept(convert):
    rows = np.arange(40)
    new = convert([{"reached": rows >= 38, "closed": 1.0 * (rows >= 20)}], 5)[0][0]
    assert list(new["reached"]) == [False] * 9 + [True]
    assert list(new["closed"]) == [0] * 5 + [1] * 5


@pytest.mark.parametrize("hz", [5, 13, 50])
@pytest.mark.parametrize(
    ("now", "ahead"),
    [
        ("observation", "next/observation"),
        ("qpos", "next_qpos"),
        ("obs/q", "obs/q_next"),
        ("s", "s2"),
        ("before/pose", "after/pose"),
    ],
)
def test_what_is_one_row_ahead_becomes_one_new_step_ahead(now, ahead, hz, convert):
    whole = [np.hstack([walk(RNG(n), n + 1, 2), flipping(RNG(n), n + 1)]) for n in LENGTHS]
    episodes = [{now: x[:-1], ahead: x[1:], "other": x[::-1][1:]} for x in whole]
    new, said = convert(episodes, hz)
    for x, own in zip(whole, new, strict=True):
        times, targets = np.arange(len(x)) / 20, ticks(len(x) - 1, 20, hz)
        for name, at in ((now, targets), (ahead, targets + 1 / hz)):
            assert_values(own[name][:, :2], at_times(x[:, :2], times, at, "linear"), name)
            assert_values(own[name][:, 2:], slerped(x[:, 2:], times, at), name)
    assert f"{ahead} is one step ahead of {now}" in said and "other is one" not in said


@pytest.mark.parametrize("hz", [5, 50])
@pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8"), ("f4", "f2")])
def test_partners_are_compared_at_the_narrower_precision(types, hz, convert):
    x, u = walk(RNG(0), 41, 3), walk(RNG(1), 41, 2)
    now = {"obs": x[:-1].astype(types[0]), "actions": u[1:].astype(types[0])}
    moved = {"obs_tp1": x[1:].astype(types[1]), "prev_u": u[:-1].astype(types[1])}
    new = convert([now | moved], hz)[0][0]
    times, targets = np.arange(41) / 20, ticks(40, 20, hz)
    actions = at_times(u[1:], times[:-1], targets, "linear")
    tolerance = 4 * max(np.finfo(each).eps for each in types)
    assert new["obs_tp1"].dtype == new["prev_u"].dtype == types[1]
    assert_allclose(new["obs_tp1"], at_times(x, times, targets + 1 / hz, "linear"), atol=tolerance)
    assert_allclose(new["prev_u"], np.vstack([u[0], actions[:-1]]), atol=tolerance)


@pytest.mark.parametrize("dtype", ["f8", "i4"])
@pytest.mark.parametrize("hz", [5, 50])
def test_the_first_row_takes_the_rewards_before_it_but_no_motion(hz, dtype, tmp_path):
    times, amounts = np.arange(100) / 20, RNG(0).integers(1, 9, 100).astype(dtype)
    arrays = {"t": times, "reward": amounts, "move": amounts * 1.0, "late": times + 0.1}
    source = write(tmp_path / "a.h5", arrays | {"camera": walk(RNG(1), 100, 2)})
    streams = {
        "reward": {"time": "t"},
        "move": {"time": "t", "kinds": {"0": "increment"}},
        "camera": {"time": "late"},
    }
    (tmp_path / "spec.json").write_text(json.dumps({"data": str(source), "streams": streams}))
    resample(tmp_path / "spec.json", tmp_path / "b.h5", hz=hz)
    new = read(tmp_path / "b.h5")
    wanted = accrued(amounts[2:], 20, hz, len(new["move"]))
    assert_allclose(new["move"], wanted)
    wanted[0] += amounts[:2].sum()
    assert_allclose(new["reward"].cumsum(), wanted.cumsum(), atol=0.5 * (dtype == "i4"))
    assert new["reward"].sum() == pytest.approx(amounts.sum())


def test_frames_are_ahead_by_their_values_and_measurements_by_their_name(convert):
    rng = RNG(0)
    frames, qpos = families.frames(rng, 41, 32, 32), walk(rng, 41, 2)
    noisy = qpos[1:] + 1e-6
    arrays = {"a": frames[:-1], "b": frames[1:], "qpos": qpos[:-1], "nextQpos": noisy}
    new = convert([arrays | {"next/reward": np.ones(40), "reward": np.ones(40)}], 5)[0][0]
    assert_array_equal(new["b"], frames[4::4])
    assert_array_equal(new["nextQpos"], noisy[3::4])
    assert_allclose(new["next/reward"], 4)


@pytest.mark.parametrize("hz", [5, 50])
@pytest.mark.parametrize("behind", ["obs/actions", "prev_u"])
def test_the_last_action_follows_the_action_and_not_the_reverse(behind, hz, convert):
    actions = walk(RNG(0), 40, 3)
    new = convert([{"actions": actions, behind: np.vstack([np.zeros(3), actions[:-1]])}], hz)[0][0]
    wanted = at_times(actions, np.arange(40) / 20, ticks(40, 20, hz), "linear")
    assert_values(new["actions"], wanted)
    assert_values(new[behind], np.vstack([np.zeros(3), wanted[:-1]]))


def test_isaac_labs_states_stay_after_their_step(tmp_path):
    source = families.make("Isaac Lab", tmp_path)[0].file
    moves = {"kinds": {"0:6": "increment", "6:": "discrete"}}
    spec = {"data": source.name, "streams": {"actions": moves, "processed_actions": moves}}
    (tmp_path / "s.json").write_text(json.dumps(spec))
    resample(tmp_path / "s.json", tmp_path / "b.h5", hz=10)
    old, new = demos_of(source)[2], demos_of(tmp_path / "b.h5")[2]
    assert_allclose(new["actions"][:, :6], old["actions"][:, :6].reshape(6, 2, 6).sum(1), atol=1e-6)
    assert_array_equal(new["obs/actions"][1:], new["actions"][:-1])
    for name in ("joint_position", "joint_velocity"):
        path = f"states/articulation/robot/{name}"
        assert_array_equal(new[path], old[path][1::2])


def test_a_change_per_step_is_refused_until_it_is_declared(convert, tmp_path):
    actions = np.column_stack([walk(RNG(0), 40, 6), np.where(np.arange(40) < 20, -1, 1)])
    arguments = {"env_kwargs": {"control_freq": 20, "controller_configs": {"control_delta": True}}}
    stated = {"attributes": {"data": {"env_args": json.dumps(arguments)}}}
    said = convert([{"actions": actions}], 10, status=1, **stated)[1]
    assert "data/demo_0/actions is a change per step" in said and "`accept:" not in said
    assert "under `streams: {actions: ...}`" in said
    assert said.endswith("add --accept undeclared_increment\n")
    mend = re.search(r"`(kinds: .*?)`", said)[1]
    (tmp_path / "s.yaml").write_text(f"data: a.h5\nstreams: {{actions: {{{mend}}}}}")
    resample(tmp_path / "s.yaml", tmp_path / "c.h5", hz=10)
    new = demos_of(tmp_path / "c.h5")[0]["actions"]
    assert_allclose(new[:, :6], actions[:, :6].reshape(20, 2, 6).sum(1))
    assert_array_equal(new[:, 6], actions[::2, 6])
    new, _ = convert([{"actions": actions}], 10, "--accept", "undeclared_increment", **stated)
    assert_array_equal(new[0]["actions"], actions[::2])
    assert not convert([{"actions": actions}], 20, **stated)[1]
    for name, dtype in (("cmd/delta_pos", "f4"), ("wheel_increments", "i2")):
        said = convert([{name: (100 * actions).astype(dtype)}], 30, status=1)[1]
        assert f"{name} is a change per step" in said


def test_columns_that_a_spec_describes_apart_answer_the_doubts(tmp_path):
    rng = RNG(0)
    turns = Rotation.from_rotvec(np.linspace([2.0, 1, 0.5], [3.6, 1.8, 0.9], 40)).as_rotvec()
    moves = walk(rng, 40, 4)
    write(tmp_path / "a.h5", {"delta": moves, "x": np.hstack([walk(rng, 40, 2), turns])})
    said = resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 20, hz=21, status=1).stderr
    assert "--accept undeclared_" in said
    (tmp_path / "s.yaml").write_text(
        """data: a.h5
hz: 20
streams:
  arm: {path: delta, columns: "0:3", kinds: {"0:3": increment}}
  turn: {path: x, columns: "2:5", kinds: {"0:3": rotvec}}"""
    )
    resample(tmp_path / "s.yaml", tmp_path / "b.h5", hz=30)
    new = read(tmp_path / "b.h5")
    assert_allclose(new["delta"][:, :3].sum(0), moves[:, :3].sum(0))
    wanted = slerped(Rotation.from_rotvec(turns).as_quat(), np.arange(40) / 20, ticks(40, 20, 30))
    assert (
        Rotation.from_rotvec(new["x"][:, 2:]) * Rotation.from_quat(wanted).inv()
    ).magnitude().max() < 1e-9


def test_a_doubtful_rotation_is_refused_with_its_place(convert):
    turns = Rotation.from_rotvec(np.linspace([2.0, 1, 0.5], [3.6, 1.8, 0.9], 40)).as_rotvec()
    episodes = [{"obs/x": walk(RNG(0), 40, 3) / 9}, {"obs/x": turns}]
    said = convert(episodes, 30, status=1)[1]
    assert "a.h5: data/demo_1/obs/x: columns 0:3 look like a rotation" in said
    assert "--accept undeclared_rotation" in said
    new, _ = convert(episodes, 30, "--accept", "undeclared_rotation")
    assert_values(new[1]["obs/x"], at_times(turns, np.arange(40) / 20, ticks(40, 20, 30), "linear"))


@pytest.mark.parametrize("hz", [5, 13, 50])
def test_counters_get_the_new_numbers(hz, convert):
    def counters(lengths):
        return [
            {
                "frame_index": np.arange(rows),
                "index": sum(lengths[:e]) + np.arange(rows),
                "n": np.arange(1, rows + 1, dtype="u2")[:, None],
                "obs/step": np.arange(rows + 1, dtype="f4"),
            }
            for e, rows in enumerate(lengths)
        ]

    episodes = counters(LENGTHS)
    for e, own in enumerate(episodes):
        rows = own["frame_index"]
        own |= {"actions": 0.0 * rows, "camera_frame": 500 + 7 * e + rows, "task_index": rows // 9}
    new, said = convert(episodes, hz)
    renewed = counters([len(own["actions"]) for own in new])
    for old, own, wanted in zip(episodes, new, renewed, strict=True):
        times = old["frame_index"] / 20
        for name in ("camera_frame", "task_index"):
            wanted[name] = at_times(old[name], times, ticks(len(times), 20, hz), "previous")
        for name, rows in wanted.items():
            assert_array_equal(own[name], rows, name)
    assert "recognised: frame_index counts rows" in said


def test_an_index_runs_on_through_files_in_its_own_order(tmp_path):
    for name, start in (("e1", 0), ("e10", 40), ("e2", 80)):
        write(tmp_path / f"in/{name}.h5", {"action": np.zeros(40), "index": start + np.arange(40)})
    resample(tmp_path / "in", tmp_path / "out", "--from-hz", 20, hz=10)
    got = [read(tmp_path / f"out/{name}.h5")["index"] for name in ("e1", "e10", "e2")]
    assert_array_equal(np.concatenate(got), np.arange(60))


@pytest.mark.parametrize("name", ["index", "global_step"])
def test_an_index_has_no_hole_where_an_episode_is_left_out(name, convert):
    episodes = [{"actions": np.zeros(40), name: 40 * e + np.arange(40)} for e in range(4)]
    episodes[1]["actions"] = np.zeros(30)
    new, _ = convert(episodes, 10, "--skip-bad")
    assert_array_equal(np.concatenate([own[name] for own in new]), np.arange(60))


def test_a_declaration_wins_over_the_values(convert):
    rows = np.arange(40)
    arrays = {
        "frame_index": rows,
        "live": 1.0 * (rows < 39),
        "a": rows**2.0,
        "b": (rows + 1.0) ** 2,
    }
    streams = {"frame_index": {"interp": "previous"}} | {
        name: {"interp": "linear"} for name in ("live", "b")
    }
    new = convert([arrays], 5, hz=20, streams=streams)[0][0]
    for name, old in arrays.items():
        assert_array_equal(new[name], old[::4], name)


def test_stated_rates_and_lengths_get_the_new_numbers(tmp_path):
    stated = {"FPS": 20, "control_hz": 20.0, "n_steps": 40, "NumFrames": 40, "DT": 0.05}
    write(tmp_path / "a.h5", {"x": np.zeros((40, 2)), "meta/n_steps": 40}, {"/": stated})
    assert not resample(tmp_path / "a.h5", tmp_path / "b.h5", hz=5).stderr
    with h5py.File(tmp_path / "b.h5") as file:
        assert [file.attrs[name] for name in stated] == [5, 5, 10, 10, 0.2]
        assert file["meta/n_steps"][()] == 10


def markers(lengths):
    steps = np.concatenate([np.arange(rows) for rows in lengths])
    ends = np.cumsum(lengths)
    return [
        {"ep_len": np.array(lengths), "ep_offset": ends - lengths},
        {"not_dones": 1.0 - np.isin(np.arange(len(steps)), ends - 1)},
        {"Done": np.isin(np.arange(len(steps)), ends - 1)},
        {"frame_index": steps, "index": np.arange(len(steps))},
    ]


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize(("hz", "lengths"), [(5, [10, 1, 1, 8]), (40, [79, 5, 7, 57])])
def test_each_kind_of_marker_stays_true(kind, hz, lengths, tmp_path, connect_cpu):
    old = [40, 3, 4, 29]
    write(tmp_path / "a.h5", markers(old)[kind] | {"actions": np.repeat([0.0, 1, 2, 3], old)})
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 20, hz=hz)
    new = read(tmp_path / "b.h5")
    for name, wanted in markers(lengths)[kind].items():
        assert_array_equal(new[name], wanted, name)
    with connect_cpu({"data": tmp_path / "b.h5", "outputs": {"a": {"from": "actions"}}}) as client:
        got = client.epoch()
    assert_array_equal(got["episode_index"], np.repeat(range(4), lengths))
    assert_array_equal(got["a"].ravel(), got["episode_index"])


def test_a_doubtful_layout_is_refused(tmp_path):
    joints = walk(RNG(0), 56, 10)
    source = write(tmp_path / "a.h5", {"q": joints}, {"/": {"num_steps": 10, "fps": 20}})
    said = resample(source, tmp_path / "b.h5", hz=10, status=1).stderr
    assert "time does not seem to be its first axis" in said and "--accept doubtful_layout" in said
    resample(source, tmp_path / "b.h5", "--accept", "doubtful_layout", hz=10)
    assert_array_equal(read(tmp_path / "b.h5")["q"], joints[::2])


def test_a_blended_gripper_and_a_stream_that_aliases_are_named(tmp_path):
    times = np.arange(4000) / 1000
    arrays = {"grip": np.where(times % 1 < 0.5, -1.0, 1), "force": np.sin(2 * np.pi * 49 * times)}
    source = write(tmp_path / "a.h5", arrays | {"slow": np.sin(times)}, {"/": {"fps": 1000}})
    said = resample(source, tmp_path / "b.h5", hz=50).stderr
    assert re.fullmatch(
        r"robocached: warning: force .* aliases; .*`interp: mean`.*\n.*init.*\n", said
    )
    said = resample(source, tmp_path / "c.h5", hz=300).stderr
    assert re.fullmatch(
        r"robocached: warning: grip has just two values .*discrete.*\n.*init.*\n", said
    )


@pytest.mark.parametrize("hz", [20, 7, 50])
def test_a_lossy_filter_rounds_no_new_value(hz, tmp_path):
    rng, packing = RNG(0), {"chunks": (16,), "compression": "gzip", "shuffle": True}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(
            "x", data=rng.normal(700, 700, 99).astype("f4"), scaleoffset=3, **packing
        )
        file.create_dataset("reward", data=rng.integers(0, 4, 99), scaleoffset=2, **packing)
        file.create_dataset("mode", data=rng.integers(0, 4, 99), scaleoffset=0, **packing)
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 20, hz=hz)
    old, new = read(tmp_path / "a.h5"), read(tmp_path / "b.h5")
    wanted = at_times(old["x"], np.arange(99) / 20, ticks(99, 20, hz), "linear")
    assert_allclose(new["x"], wanted, 0, 0 if hz == 20 else 3e-4)
    assert new["reward"].sum() == old["reward"].sum()
    with h5py.File(tmp_path / "b.h5") as file:
        assert {file[name].compression for name in file} == {"gzip"}
        assert [file[name].scaleoffset for name in ("x", "reward", "mode")] == [None, None, 0]


@pytest.mark.parametrize("seed", range(8))
def test_random_robots_equal_the_loader(seed, tmp_path, backend_flags, read_epoch):
    spec = robots.random_case(seed, tmp_path)
    spec["streams"]["x"]["interp"] = "mean"
    spec["streams"]["yz"]["kinds"] = {"0": "increment"}
    outputs = {name: {"from": name, "mask": True} for name in spec["streams"]}
    spec |= {"data": str(spec["data"]), "anchors": {"hz": 5 + 4.3 * seed}, "outputs": outputs}
    (tmp_path / "s.json").write_text(json.dumps(spec))
    flags = ("--copy", "*_t", *backend_flags)
    resample(tmp_path / "s.json", tmp_path / "b.h5", *flags, hz=spec["anchors"]["hz"])
    new, loaded = read(tmp_path / "b.h5"), read_epoch(spec)
    for name in outputs:
        paths = [f"{group}/{name}" for group in robots.GROUPS]
        rows = np.concatenate([new[path] for path in paths])
        assert_allclose(rows, loaded[name].reshape(rows.shape), 1e-6, 1e-6, err_msg=name)
        marks = [new.get(f"{path}_is_pad", np.zeros(len(new[path]), bool)) for path in paths]
        assert_array_equal(np.concatenate(marks), loaded[f"{name}_is_pad"].ravel(), name)

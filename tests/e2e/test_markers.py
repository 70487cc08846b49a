"""Flat arrays give their episodes, or are refused with the `layout` that does."""

import json
import re

import numpy as np
import pytest
import yaml
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.commands import inspect, save, succeed
from support.daemon import run
from support.files import write

X = {"outputs": {"x": {"from": "x"}}}
UNEVEN, EVEN = (23, 31, 12, 17), (20, 20, 20)


def smooth(rows, seed=0):
    rng = np.random.default_rng(seed)
    return np.sin(np.arange(rows)[:, None] * rng.uniform(0.02, 0.1, 5) + rng.uniform(0, 6, 5))


def resetting(lengths):
    return np.vstack([smooth(rows, seed) + 3 * seed for seed, rows in enumerate(lengths)])


def counter(lengths):
    return np.concatenate([np.arange(rows) for rows in lengths])


def ends(lengths):
    return np.roll(counter(lengths) == 0, -1)


def ids(lengths):
    return np.repeat(np.arange(len(lengths)), lengths)


def offsets(lengths):
    return np.cumsum(lengths) - lengths


def table(lengths):
    return np.rec.fromarrays([counter(lengths), ends(lengths) * 0.5], names="Frame_Index,y")


@pytest.fixture
def lengths_of(connect_cpu):
    def served(data, **spec):
        with connect_cpu({"data": data} | X | spec) as client:
            return tuple(episode.length for episode in client.episodes)

    return served


def mends(lengths_of, path, **spec):
    """The lines that the refusal offers."""
    with pytest.raises(Fault, match=r"\.h5: .*`accept: \[doubtful_layout\]`$") as refusal:
        lengths_of(path, **spec)
    return [yaml.safe_load(line) for line in re.findall("`(layout: .*?)`", str(refusal.value))]


CERTAIN = {
    "ep_len": lambda n: {"ep_len": n, "ep_offset": offsets(n)},
    "ep_offset": lambda n: {"ep_offset": offsets(n)},
    "offsets and the end": lambda n: {"episode_offsets": np.cumsum([0, *n])},
    "not_dones": lambda n: {"not_dones": 1.0 - ends(n)[:, None]},
    "Done": lambda n: {"Done": ends(n)},
    "IsFirst": lambda n: {"IsFirst": counter(n) == 0},
    "frame_index": lambda n: {"frame_index": counter(n)},
    "from one": lambda n: {"meta/StepIndex": 1.0 + counter(n)},
    "both kinds of flag": lambda n: {
        "not_done": ~(ends(n) & (ids(n) == 0)),
        "TIMEOUTS": ends(n) & (ids(n) > 0),
    },
    "set since a success": lambda n: {
        "episode_index": ids(n),
        "dones": ends(n) | np.roll(ends(n), -1),
    },
}

NAMED = {
    "masks": lambda n: {"masks": 1.0 - ends(n)},
    "discount": lambda n: {"discount": 0.99 * ~ends(n)},
    "reset": lambda n: {"infos/reset": counter(n) == 0},
    "not_first": lambda n: {"not_first": counter(n) > 0},
    "env_done": lambda n: {"env_done": ends(n) & (ids(n) < len(n) - 1)},
    "t": lambda n: {"t": counter(n)},
    "time": lambda n: {"time": 0.05 + counter(n) / 20},
    "clock": lambda n: {"clock": counter(n) / 20 + 0.001 / (1 + ids(n))},
    "elapsed": lambda n: {"elapsed": counter(n) / 20},
    "step_type": lambda n: {"step_type": 1 - (counter(n) == 0) + ends(n)},
    "steps_left": lambda n: {"steps_left": np.repeat(n, n) - counter(n) - 1},
    "time_left": lambda n: {"time_left": (np.repeat(n, n) - counter(n)) / 20},
    "every other frame": lambda n: {"frame_index": 2 * counter(n)},
    "rollout": lambda n: {"rollout": 7 - ids(n) % 2},
    "demo_name": lambda n: {"demo_name": np.array([b"a", b"b", b"c", b"d"])[ids(n)]},
    "episode_starts": lambda n: {"index/episode_starts": offsets(n)},
    "ep_start_end_ids": lambda n: {"ep_start_end_ids": np.c_[offsets(n), np.cumsum(n) - 1]},
    "a field": lambda n: {"log": table(n)},
    "more than the flags": lambda n: {"terminals": ends(n) & (ids(n) == 0), "step": counter(n)},
}

UNNAMED = {
    "end flags": lambda n: {"k": ends(n)},
    "inverted flags": lambda n: {"k": ~ends(n)},
    "lengths": lambda n: {"k": n},
    "ends": lambda n: {"a/b/k": np.cumsum(n)},
    "last rows": lambda n: {"k": np.cumsum(n) - 1},
    "offsets": lambda n: {"k": offsets(n)},
}

# One episode may have the same, so these take a jump in the data.
FAINT = {
    "start flags": lambda n: {"k": counter(n) == 0},
    "a counter": lambda n: {"k": counter(n)},
    "a clock": lambda n: {"k": (1 + counter(n)) / 20},
    "a countdown": lambda n: {"k": np.repeat(n, n) - counter(n)},
    "a countdown from a limit": lambda n: {"k": 200 - counter(n)},
    "ids": lambda n: {"k": ids(n)},
    "an unfinished end": lambda n: {"k": ends(n) & (ids(n) < len(n) - 1)},
    "rewards": lambda n: {"rewards": ends(n) * 1.0},
}


@pytest.mark.parametrize("lengths", [UNEVEN, EVEN])
@pytest.mark.parametrize("case", CERTAIN)
def test_known_markers_give_their_episodes(case, lengths, tmp_path, read_epoch):
    x = smooth(sum(lengths))
    path = write(tmp_path / "a.h5", {"x": x} | CERTAIN[case](lengths))
    got = read_epoch({"data": path, "outputs": {"x": {"from": "x", "steps": [0, 1]}}})
    assert_array_equal(got["episode_index"], ids(lengths))
    assert_array_equal(got["x_is_pad"][:, 1], ends(lengths))
    assert_array_equal(got["x"][:, 1], x[np.arange(len(x)) + ~ends(lengths)].astype("f4"))


@pytest.mark.parametrize("lengths", [UNEVEN, EVEN])
@pytest.mark.parametrize("case", NAMED | UNNAMED | FAINT)
def test_other_markers_are_refused_with_their_layout(case, lengths, tmp_path, lengths_of):
    x = resetting(lengths) if case in FAINT else smooth(sum(lengths))
    path = write(tmp_path / "a.h5", {"x": x} | (NAMED | UNNAMED | FAINT)[case](lengths))
    divided, as_it_is = mends(lengths_of, path)
    assert lengths_of(path, **divided) == lengths
    undivided = lengths_of(path, **as_it_is)
    assert len(undivided) < len(lengths)
    assert lengths_of(path, accept=["doubtful_layout"]) in (undivided, lengths)


def test_uneven_counters_and_starts_need_no_jump(tmp_path, lengths_of):
    for name in ("start flags", "a counter", "a clock", "a countdown"):
        path = write(tmp_path / f"{name}.h5", {"x": smooth(sum(UNEVEN))} | FAINT[name](UNEVEN))
        assert lengths_of(path, **mends(lengths_of, path)[0]) == UNEVEN


def test_a_list_in_an_attribute(tmp_path, lengths_of):
    path = write(tmp_path / "a.h5", {"x": smooth(83)}, {"/": {"splits": np.cumsum(UNEVEN)}})
    assert lengths_of(path, **mends(lengths_of, path)[0]) == UNEVEN


def test_a_counter_shows_episodes_of_one_row(tmp_path, lengths_of):
    lengths = (9, 1, 1, 10, 5)
    path = write(tmp_path / "a.h5", {"x": smooth(26), "frame_index": counter(lengths)})
    assert lengths_of(path) == lengths


@pytest.mark.parametrize("case", ["a countdown", "a countdown from a limit"])
def test_a_countdown_shows_episodes_of_one_row(case, tmp_path, lengths_of):
    lengths = (19, 1, 20, 15, 12)
    path = write(tmp_path / "a.h5", {"x": smooth(67)} | FAINT[case](lengths))
    assert lengths_of(path, **mends(lengths_of, path)[0]) == lengths


def test_a_counter_is_followed_beyond_the_head_of_a_long_file(tmp_path, lengths_of):
    lengths = (300_000, 5)
    arrays = {"x": np.zeros(sum(lengths), "u1"), "frame_index": counter(lengths).astype("i4")}
    assert lengths_of(write(tmp_path / "a.h5", arrays)) == lengths


def test_lengths_that_their_offsets_put_in_another_order(tmp_path, lengths_of):
    arrays = {"x": smooth(50), "ep_len": [20, 30], "ep_offset": [30, 0]}
    with pytest.raises(Fault, match=r"ep_offset does not rise from 0.*doubtful_layout"):
        lengths_of(write(tmp_path / "a.h5", arrays))


ROWS = 600
STEP = np.arange(ROWS)
HARMLESS = {
    "gripper": STEP // 70 % 2,
    "closed": STEP > 300,
    "k": STEP // 45 % 2 == 0,
    "contact": ends((100, 137, 363)),
    "event": np.isin(STEP, [40, 171, 400]),
    "trigger": STEP % 3 == 0,
    "shutter": STEP % 20 == 0,
    "phase": STEP % 25,
    "gait_step": counter((90, 210, 300)),
    "count": STEP % 10,
    "frame": (STEP + 40).astype("u1"),
    "angle": STEP * 0.1 % (2 * np.pi),
    "ramp": STEP % 50 / 50,
    "force": np.maximum(counter((90, 210, 300)) - 40, 0) / 7,
    "cooldown": np.maximum(40 - counter((90, 210, 300)), 0),
    "timer": 24 - STEP % 25,
    "battery": 12.6 - STEP / 1000,
    "mode": STEP // 70 % 3,
    "clock": STEP / 50,
    "stage": ids((100, 150, 350)),
    "state": ids((100, 150, 350)),
    "level": np.random.default_rng(0).integers(0, 5, ROWS),
    "frame_index": STEP + 368,
    "timestep": np.random.default_rng(0).normal(0.02, 0.001, ROWS),
    "time": np.where(STEP == 200, 0, STEP / 50),
    "stamp": np.where(STEP == 20, 0, STEP / 50),
    "t_nsecs": STEP * 25_000_000 % 10**9,
    "time_ms": STEP * 7 % 1000,
    "time_us": (2**32 - 4_000_000 + STEP * 20_000) % 2**32,
    "frame_idx": np.maximum(STEP - 1, 0),
    "step_index": np.zeros(ROWS),
    "episode_return": STEP // 100,
    "episode_time": STEP // 50,
    "episode_length": [ROWS],
    "ep_len": np.full(ROWS, ROWS),
    "done": STEP > 550,
    "keyframes": [0, 130, 310, 599],
    "joint_ids": [0, 1, 2, 3, 4],
    "sampled_rows": STEP[::3],
    "resolution": [640, 480],
}


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("name", HARMLESS)
def test_one_episode_is_not_doubted(name, noise, tmp_path, connect_cpu):
    x = smooth(ROWS) + noise * np.random.default_rng(1).normal(size=(ROWS, 5))
    with connect_cpu({"data": write(tmp_path / "a.h5", {"x": x, name: HARMLESS[name]})} | X) as one:
        assert one.episode_names() == ["a"] and not one.warnings


def test_an_event_that_falls_on_a_last_row_by_chance(tmp_path, lengths_of):
    for number, rows in enumerate([[20, 45], [11, 30, 59], [8, 33]]):
        write(tmp_path / f"{number}.h5", {"x": smooth(60), "k": np.isin(np.arange(60), rows)})
    assert lengths_of(tmp_path) == (60, 60, 60)


@pytest.mark.parametrize(
    ("odd", "rows"), [({"k": counter((300, 500, 400))}, 1200), ({"j": ends((20, 27, 13))}, 60)]
)
def test_a_file_unlike_the_many_before_it_is_looked_through(odd, rows, tmp_path, connect_cpu):
    for number in range(12):
        write(tmp_path / f"{number}.h5", {"x": smooth(60), "k": np.arange(60)})
    write(tmp_path / "12.h5", {"x": smooth(rows)} | odd)
    with connect_cpu({"data": tmp_path, "bad_episodes": "skip"} | X) as client:
        assert client.episode_names() == [str(number) for number in range(12)]
        (warning,) = client.warnings
    assert re.search(r"12\.h5: [jk] looks like a marker of 3 episodes", warning)


def test_a_shard_of_one_episode_needs_its_marker(tmp_path, lengths_of):
    write(tmp_path / "0.h5", {"x": smooth(60), "terminals": ends(EVEN)})
    write(tmp_path / "1.h5", {"x": smooth(9), "terminals": ends([9])})
    assert lengths_of(tmp_path) == (*EVEN, 9)
    write(tmp_path / "2.h5", {"x": smooth(40)})
    assert mends(lengths_of, tmp_path) == [{"layout": {"flags": ["terminals"]}}, {"layout": "file"}]
    assert lengths_of(tmp_path, bad_episodes="skip") == (*EVEN, 9)


TURNED = np.random.default_rng(0).normal(size=(56, 10))


@pytest.mark.parametrize("layout", [None, "file"])
@pytest.mark.parametrize(
    ("arrays", "attributes"),
    [
        ({"x": TURNED}, {"num_steps": 10}),
        ({"x": TURNED, "limits": np.ones((56, 2)), "actions": TURNED}, {"num_steps": 10}),
        ({"x": TURNED, "num_steps": 10}, {}),
        ({"x": TURNED, "meta/N_Frames": [10]}, {}),
        ({"x": TURNED, "time": np.arange(10) / 10}, {}),
        ({"x": TURNED.reshape(8, 7, 10)}, {"episode_length": 10}),
        ({"x": TURNED.reshape(4, 20, 7)}, {"n_steps": 20}),
    ],
)
def test_time_on_another_axis(arrays, attributes, layout, tmp_path, lengths_of):
    path, rows = write(tmp_path / "a.h5", arrays, {"/": attributes}), len(arrays["x"])
    with pytest.raises(Fault, match=rf"a\.h5: x has the shape \[{rows}, .*doubtful_layout"):
        lengths_of(path, layout=layout)
    accepting = {"x": {"accept": ["doubtful_layout"]}}
    assert lengths_of(path, layout=layout, streams=accepting) == (rows,)


def test_time_on_another_axis_in_groups_and_in_a_late_file(tmp_path, lengths_of):
    for number in range(12):
        arrays = {"demo_0/x": TURNED if number == 11 else TURNED.T}
        write(tmp_path / f"{number}.h5", arrays, {"demo_0": {"num_steps": 10}})
    with pytest.raises(Fault, match=r"11\.h5: demo_0/x has the shape \[56, 10\], but num_steps is"):
        lengths_of(tmp_path)


@pytest.mark.parametrize(
    "attributes", [{"num_steps": 56}, {"num_steps": 55}, {"n_steps": 10, "length": 56}]
)
def test_time_on_the_first_axis(attributes, tmp_path, lengths_of):
    assert lengths_of(write(tmp_path / "a.h5", {"x": TURNED}, {"/": attributes})) == (56,)


@pytest.mark.parametrize("name", ["actions", "rewards"])
def test_a_length_that_other_steps_lack_is_a_setting(name, tmp_path, lengths_of):
    arrays = {"x": TURNED, name: smooth(55)}
    assert lengths_of(write(tmp_path / "a.h5", arrays, {"/": {"n_steps": 10}})) == (56,)


def test_a_first_axis_that_varies_between_episodes_is_time(tmp_path, lengths_of):
    def lengths_in_groups(*rows):
        arrays = {f"data/demo_{e}/x": TURNED[:count] for e, count in enumerate(rows)}
        return lengths_of(write(tmp_path / f"{sum(rows)}.h5", arrays, {"/": {"n_steps": 10}}))

    assert lengths_in_groups(50, 50, 56) == (50, 50, 56)
    with pytest.raises(Fault, match="doubtful_layout"):
        lengths_in_groups(50, 50, 50)


def test_a_first_axis_that_varies_between_files_is_time(tmp_path, lengths_of):
    for number, rows in enumerate((50, 50, 56)):
        write(tmp_path / f"a/{number}.h5", {"x": TURNED[:rows]}, {"/": {"n_steps": 10, "fps": 10}})
    assert lengths_of(tmp_path / "a") == (50, 50, 56)
    assert "doubtful_layout" not in json.dumps(inspect(tmp_path / "a"))
    succeed("resample", tmp_path / "a", "-o", tmp_path / "b", "--hz=5", "--cpu")
    assert lengths_of(tmp_path / "b") == (25, 25, 28)


@pytest.mark.parametrize(
    ("marker", "layout", "message"),
    [
        ([1, 5], {"offsets": "k"}, "k: row 0 is 1, but the offsets .* rise from 0"),
        ([0, 12], {"offsets": "k"}, "x: has 9 rows, but k divides 12"),
        ([4, 3, 8], {"last_rows": "k"}, "k: row 1 is 3, but the last rows .* rise"),
        ([0, 1], {"flags": "~j"}, "j: no such dataset"),
    ],
)
def test_a_marker_that_does_not_fit(marker, layout, message, tmp_path, lengths_of):
    with pytest.raises(Fault, match=message):
        lengths_of(write(tmp_path / "a.h5", {"x": smooth(9), "k": marker}), layout=layout)


DOUBTED = {
    "masks looks like a marker of 4": ({"actions": smooth(83), "masks": ~ends(UNEVEN)}, {}),
    "obj_id is taken to mark": ({"actions": smooth(83), "obj_id": ids(UNEVEN)}, {}),
    "qpos has the shape [56, 10]": ({"qpos": TURNED, "time": np.arange(10.0)}, {"num_steps": 10}),
}


@pytest.mark.parametrize("doubt", DOUBTED)
def test_inspect_and_init_voice_a_doubt(doubt, tmp_path):
    arrays, attributes = DOUBTED[doubt]
    path = write(tmp_path / "a.h5", arrays, {"/": attributes})
    (found,) = (each for each in inspect(path)["warnings"] if each["kind"] == "doubtful_layout")
    assert doubt in found["message"] and found["file"] == str(path)
    if "actions" in arrays:
        starter = succeed("init", path, status=1)
        assert doubt in starter.stderr and "layout" not in yaml.safe_load(starter.stdout)
    else:
        assert doubt in run("init", path).stdout


def test_no_real_file_is_doubted(sample_data):
    files = [path for path in sample_data.rglob("*") if path.suffix in (".h5", ".hdf5")]
    report = run("inspect", "--json", *files).stdout
    assert len(json.loads(report)["episodes"]) > 137 and "doubtful_layout" not in report


@pytest.mark.parametrize("doubt", DOUBTED)
def test_resample_refuses_a_doubt(doubt, tmp_path):
    arrays, attributes = DOUBTED[doubt]
    path, output = write(tmp_path / "a.h5", arrays, {"/": attributes}), tmp_path / "b.h5"
    command = ("resample", path, "-o", output, "--from-hz=10", "--hz=5", "--cpu")
    assert doubt in succeed(*command, status=1).stderr and not output.exists()
    if "actions" in arrays:
        succeed(*command, "--accept", "doubtful_layout")


MARKERS = CERTAIN | NAMED | UNNAMED | FAINT


@pytest.mark.parametrize("hz", [3, 25])
@pytest.mark.parametrize("case", MARKERS)
def test_resample_keeps_a_marker_true(case, hz, tmp_path, lengths_of):
    """An episode of three rows shrinks to one."""
    lengths = (23, 31, 3, 17)
    path = write(tmp_path / "a.h5", {"x": resetting(lengths)} | MARKERS[case](lengths))
    layout = {} if case in CERTAIN else mends(lengths_of, path)[0]
    spec = save(tmp_path, {"data": path, "hz": 10} | layout)
    command = ("resample", spec, "-o", tmp_path / "b.h5", "--hz", hz, "--cpu")
    if case == "ep_start_end_ids":
        assert "cannot be renewed" in succeed(*command, status=1).stderr
        return
    succeed(*command)
    wanted = tuple((rows - 1) * hz // 10 + 1 for rows in lengths)
    assert lengths_of(tmp_path / "b.h5", **layout) == wanted

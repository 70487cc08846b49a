"""Where files keep their episodes."""

import uuid

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import families, reference, sources
from support.c_client import Fault
from support.commands import succeed
from support.files import stamped, write

X = {"outputs": {"x": {"from": "x"}}}
HAS_JPEGS = {"Mobile ALOHA", "RoboTwin", "RoboMIND"}
STATES_ITS_RATE = {"robomimic", "MimicGen", "RoboCasa", "LIBERO", "Isaac Lab"}


@pytest.fixture
def episodes(tmp_path, connect_cpu):
    def names_and_lengths(arrays, **spec):
        with connect_cpu({"data": write(tmp_path / "a.h5", arrays)} | X | spec) as client:
            return [(episode.name.decode(), episode.length) for episode in client.episodes]

    return names_and_lengths


@pytest.mark.parametrize("family", [name for name in families.FAMILIES if name != "EgoDex"])
def test_the_manuals_spec_serves_its_family(family, tmp_path, backend, connect, monkeypatch):
    made, spec = families.make(family, tmp_path), families.manual_spec(family)
    wanted = sources.epoch(made, spec | ({"hz": 20} if family in STATES_ITS_RATE else {}))
    monkeypatch.chdir(tmp_path)
    for layout in {repr(each): each for each in (spec.get("layout"), None)}.values():
        with connect(spec | {"layout": layout}, 64) as client:
            assert client.episode_names() == [episode.name for episode in made]
            assert not client.warnings
            got = client.epoch()
        if backend == "gpu" and family in HAS_JPEGS:  # nvJPEG rounds otherwise than libjpeg
            (name,) = (name for name in got if name.startswith("image"))
            np.testing.assert_allclose(got[name].astype(int), wanted[name], atol=3)
            got[name] = wanted[name]
        reference.assert_matches(got, wanted, spec)


REAL_FILES = {
    "robosuite": ("robosuite/v1_0_lift_panda.hdf5", "data/demo_1"),
    "ManiSkill": ("maniskill/ms3_rl_boilerplate.h5", "traj_0"),
    "RoboHive": ("robohive/random_policy_trace.h5", "Trial0"),
    "D4RL": ("d4rl/fetchpush.hdf5", ""),
    "sensor log": ("sensorlog/imu_geneactiv.h5", ""),
    "tracks": ("sensorlog/flydra_pytables.h5", ""),
}


@pytest.mark.parametrize("family", REAL_FILES)
def test_the_manuals_spec_serves_a_real_file(family, sample_data, connect_cpu):
    name, group = REAL_FILES[family]
    first, spec = families.Episode(sample_data / name, "", group), families.manual_spec(family)
    if family == "D4RL":
        first.rows = slice(first.read("terminals").argmax() + 1)
    if family == "tracks":
        ids = first.read("kalman_estimates")["obj_id"]
        first.rows = slice((ids != ids[0]).argmax())
    with connect_cpu(spec | {"data": [{"path": first.file, "select": [0]}]}, 999) as client:
        reference.assert_matches(client.epoch(), sources.epoch([first], spec), spec)


def test_egodexs_hands_are_in_the_cameras_frame(tmp_path, read_epoch):
    made = families.make("EgoDex", tmp_path)
    got = read_epoch(families.manual_spec("EgoDex") | {"data": tmp_path})
    for side in ("left", "right"):
        seen = []
        for episode in made:
            camera, hand = (episode.read(f"transforms/{n}") for n in ("camera", f"{side}Hand"))
            rows = np.minimum(np.arange(len(hand))[:, None] + np.arange(16), len(hand) - 1)
            seen.append(np.linalg.inv(camera.astype("f8"))[:, None] @ hand[rows])
        poses = np.concatenate(seen)
        wanted = np.concatenate([poses[..., :3, 3], poses[..., 0, :3], poses[..., 1, :3]], axis=-1)
        np.testing.assert_allclose(got[side], wanted, atol=1e-5)
    assert_array_equal(got["intrinsics"][-1], made[-1].read("camera/intrinsic"))


def test_robotwins_action_is_its_next_state(tmp_path, read_epoch):
    """As its policy/DP/process_data.py pairs them."""
    joints = [
        episode.read("joint_action/vector") for episode in families.make("RoboTwin", tmp_path)
    ]
    got = read_epoch(families.manual_spec("RoboTwin") | {"data": tmp_path})
    assert_array_equal(got["state"], np.vstack([each[:-1] for each in joints]).astype("f4"))
    assert_array_equal(got["action"][:, 0], np.vstack([each[1:] for each in joints]).astype("f4"))


def test_droids_joints_are_timed_by_the_recording_computer(tmp_path, read_epoch):
    first = families.make("DROID", tmp_path)[0]
    got = read_epoch(families.manual_spec("DROID") | {"data": first.file})
    stamps = first.read("observation/timestamp/robot_state/read_start")
    joints = first.read("observation/robot_state/joint_positions")
    times = (stamps - stamps[0]) / 1000
    targets = np.arange(len(got["joints"])) / 15
    wanted = np.column_stack([np.interp(targets, times, column) for column in joints.T])
    assert targets[-1] > times[-2]
    np.testing.assert_allclose(got["joints"], wanted, atol=1e-6)


UUIDS = sorted(str(uuid.UUID(int=n * 0x1234567890ABCDEF1234567)) for n in (7, 99991))


@pytest.mark.parametrize(
    ("paths", "wanted"),
    [
        (["data/demo_1/x", "data/demo_2/x", "mask/train"], ["demo_1", "demo_2"]),
        (["Trial10/x", "Trial9/x", "meta/rate"], ["Trial9", "Trial10"]),
        (["0/x", "1/x", "stats"], ["0", "1"]),
        (["x", "cam_0/rgb", "cam_1/rgb"], ["a"]),
        (["ep_1-9_ok/x", "ep_1-10_ok/x"], ["ep_1-9_ok", "ep_1-10_ok"]),
        ([f"data/{name}/x" for name in UUIDS], UUIDS),
        (["x_10", "x_9", "y_9", "y_10"], ["episode_9", "episode_10"]),
        (["x", "joint_1", "joint_2"], ["a"]),
    ],
)
def test_layouts_are_detected(episodes, paths, wanted):
    assert episodes({path: [1.0] for path in paths}) == [(name, 1) for name in wanted]


def test_a_doubtful_layout_must_be_stated(episodes):
    arrays = {f"{group}/x": [1.0] for group in ("ok/run_0", "failed/run_0")}
    with pytest.raises(Fault, match="both failed/run_0 and ok/run_0 look like episodes"):
        episodes(arrays)
    assert episodes(arrays, layout={"groups": "ok/run_*"}) == [("run_0", 1)]
    for pattern in ("*/run_0", "/*//run_*/"):
        assert episodes(arrays, layout={"groups": pattern}) == [
            ("failed/run_0", 1),
            ("ok/run_0", 1),
        ]
    arrays = {"x": [1.0], "data/demo_0/x": [1.0]}
    with pytest.raises(Fault, match="both the root and data/demo_0 look like episodes"):
        episodes(arrays)
    assert episodes(arrays, layout="file") == [("a", 1)]
    with pytest.raises(Fault, match=r"name it 'left/x', or .* layout: {groups: \"\*\"}"):
        episodes({"left/x": [1.0], "right/x": [1.0]})


@pytest.mark.parametrize("group", ["", "data/"])
@pytest.mark.parametrize(
    ("marker", "many", "one"),
    [
        ("terminals", [False, False, True, False, True], [False] * 4 + [True]),
        ("dones", [0.0, 0, 1, 0, 0], [0.0, 0, 1, 1, 1]),
        ("is_first", [1, 0, 0, 1, 0], [1, 0, 0, 0, 0]),
        ("traj_id", [2**60] * 3 + [2**60 + 1] * 2, [3] * 5),
        ("episode_id", np.array(list("aaabb"), "S1"), np.array(list("aaaaa"), "S1")),
        ("episode_id", np.array([list("aaabb")], "S1").T, np.array([list("aaaaa")], "S1").T),
        ("meta/episode_index", [0, 0, 0, 1, 1], [0, 1]),
        ("next/done", [[0], [0], [1], [0], [1]], [[0], [0], [0], [0], [1]]),
        ("episode", [b"pick"] * 3 + [b"pick it"] * 2, [b"notes on", b"the episode"]),
        ("meta/episode_ends", [3, 5], None),
        ("episode_lengths", [3, 2], None),
    ],
)
def test_flat_episodes_are_detected(episodes, group, marker, many, one):
    def served(values, **layout):
        arrays = {f"{group}obs/x": np.arange(5.0), group + marker: values}
        return episodes(arrays, outputs={"x": {"from": f"{group}obs/x"}}, **layout)

    assert served(many, layout="file") == [("a", 5)]
    assert one is None or served(one) == [("a", 5)]
    assert served(many) == [("episode_0", 3), ("episode_1", 2)]


def test_every_flagged_row_ends_an_episode(episodes):
    arrays = {"x": np.arange(7.0), "a": [1, 1, 0, 0, 0, 0, 0], "b": [0, 1, 0, 1, 0, 0, 0]}
    found = episodes(arrays, layout={"flags": ["absent", "a", "b"]})
    assert [length for _, length in found] == [1, 1, 2, 3]


@pytest.mark.parametrize("layout", [None, {"flags": ["terminals", "timeouts"]}])
@pytest.mark.parametrize("link", [h5py.SoftLink("/gone"), h5py.ExternalLink("gone.h5", "x")])
def test_a_flag_that_leads_nowhere_is_not_taken_for_absent(tmp_path, connect_cpu, layout, link):
    path = write(tmp_path / "a.h5", {"x": np.arange(4.0), "terminals": [1, 0, 0, 0]})
    with h5py.File(path, "a") as file:
        file["timeouts"] = link
    with pytest.raises(Fault, match=r"timeouts: .*link"):
        connect_cpu({"data": path, "layout": layout} | X)


def test_all_flags_count_whichever_stream_comes_first(episodes):
    arrays = {
        "d/x": np.arange(6.0),
        "d/dones": [0, 1, 0, 0, 0, 0],
        "d/timeouts": [0, 0, 0, 0, 1, 0],
    }
    outputs = {"y": {"from": "other/y"}, "x": {"from": "d/x"}}
    found = episodes(arrays | {"other/y": np.arange(6.0)}, outputs=outputs)
    assert [length for _, length in found] == [2, 3, 1]


def test_flags_of_different_groups_count_together(episodes):
    arrays = {"d/x": np.arange(6.0), "d/dones": [0, 1, 0, 0, 0, 0], "timeouts": [0, 0, 0, 0, 1, 0]}
    found = episodes(arrays | {"done": [1, 0]}, outputs={"x": {"from": "d/x"}})
    assert [length for _, length in found] == [2, 3, 1]


@pytest.mark.parametrize("layout", [None, {"ids": "t/episode_id"}])
@pytest.mark.parametrize("text", ["S4", h5py.string_dtype()])
def test_text_in_a_table_marks_episodes(episodes, text, layout):
    table = np.zeros(5, [("x", "f8"), ("episode_id", text)])
    table["episode_id"] = [b"pick"] * 3 + [b"pic"] * 2
    found = episodes({"t": table}, layout=layout, outputs={"x": {"from": "t/x"}})
    assert found == [("episode_0", 3), ("episode_1", 2)]


def test_flags_of_parallel_environments_are_not_taken_for_absent(episodes):
    arrays = {"x": np.zeros((5, 2, 3)), "dones": np.zeros((5, 2), bool)}
    arrays["dones"][-1] = True
    assert episodes(arrays) == [("a", 5)]
    arrays["dones"][2, 1] = True
    with pytest.raises(Fault, match=r"a\.h5: dones: flags row 2, but has 2 columns"):
        episodes(arrays)
    assert episodes(arrays, layout="file") == [("a", 5)]


ENDS = [0, 1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("files", "lengths", "doubt"),
    [
        ([{"episode": [0, 0, 1, 1, 1, 1], "terminals": ENDS}], [2, 4], None),
        ([{"episode": [0, 0, 0, 0, 1, 1], "terminals": ENDS}], [4, 2], "terminals .* at row 2"),
        ([{"obj_id": [0, 0, 0, 0, 1, 1], "terminals": ENDS}], [2, 4], "obj_id .* at row 4"),
        ([{"obj_id": [0, 0, 0, 0, 1, 1]}], [4, 2], "obj_id is taken to mark"),
        ([{"episode": [0, 1] * 3}], [1] * 6, "6 of them have one row"),
        ([{"terminals": ENDS}, {}], [2, 4, 6], r"1\.h5: it would be one .*0\.h5 is divided"),
        ([{"done": [0, 0, 0, 0, 1, 1]}, {"done": ENDS}], [6, 2, 4], r"1\.h5: it would be divided"),
    ],
)
def test_a_doubtful_division_is_refused(tmp_path, connect_cpu, files, lengths, doubt):
    for number, markers in enumerate(files):
        write(tmp_path / f"{number}.h5", {"x": np.arange(6.0)} | markers)
    if doubt:
        with pytest.raises(Fault, match=f"{doubt}.*`layout: .*doubtful_layout"):
            connect_cpu({"data": tmp_path} | X)
    with connect_cpu({"data": tmp_path, "accept": doubt and ["doubtful_layout"]} | X) as client:
        assert [episode.length for episode in client.episodes] == lengths
        assert not client.warnings


def test_episodes_behind_a_dead_link_are_not_passed_over(tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"task_1/demo_0/x": np.arange(4.0)})
    with h5py.File(path, "a") as file:
        file["task_2"] = h5py.ExternalLink("gone.h5", "/")
    spec = {"data": path, "layout": {"groups": "task_*/demo_*"}} | X
    with pytest.raises(Fault, match=r"task_2.*gone\.h5"):
        connect_cpu(spec)
    with connect_cpu(spec | {"bad_episodes": "skip"}) as client:
        assert client.episode_names() == ["task_1/demo_0"]
        assert "skipped task_2" in client.warnings[0]


@pytest.mark.parametrize(
    ("path", "link", "left_out"),
    [
        ("train/failed/demo_1/x", h5py.SoftLink("/train/demo_0/x"), "train/failed/demo_1"),
        ("val", h5py.ExternalLink("gone.h5", "/"), "val, a link that leads nowhere"),
    ],
)
def test_episodes_beyond_detection_are_not_lost(tmp_path, connect_cpu, path, link, left_out):
    data = write(tmp_path / "a.h5", {"train/demo_0/x": [1.0], "train/stats/mean/x": [1.0]})
    with h5py.File(data, "a") as file:
        file[path] = link
    with pytest.raises(Fault, match=rf"train/demo_\*, without {left_out}\..*doubtful_layout"):
        connect_cpu({"data": data} | X)
    with connect_cpu({"data": data, "layout": {"groups": "train/demo_*"}} | X) as client:
        assert client.episode_names() == ["demo_0"] and not client.warnings


def test_the_nearest_rate_above_an_episode_counts(tmp_path, connect_cpu):
    arrays = {f"{task}/data/demo_0/x": [0.0, 1] for task in "ab"}
    path = write(tmp_path / "a.h5", arrays, {"/": {"fps": 10}, "b": {"fps": 50}})
    with connect_cpu({"data": path, "layout": {"groups": "*/data/demo_*"}} | X, 4) as client:
        assert_array_equal(client.epoch()["timestamp"], [0, 0.1, 0, 0.02])


@pytest.mark.parametrize("unreadable", ["30 Hz", "", 0, [30, 15]])
def test_an_unreadable_rate_hides_the_one_above(tmp_path, connect_cpu, unreadable):
    stated = {"/": {"fps": 10}, "demo_0": {"fps": unreadable}}
    path = write(tmp_path / "a.h5", {"demo_0/x": np.arange(9.0)}, stated)
    spec = {"data": path, "anchors": {"hz": 15}} | X
    with pytest.raises(Fault, match="rate"):
        connect_cpu(spec)
    succeed("resample", path, "--from-hz", 30, "--hz", 15, "-o", tmp_path / "b.h5")
    with connect_cpu(spec | {"data": tmp_path / "b.h5"}) as client:
        assert_array_equal(client.epoch()["x"], [0, 2, 4, 6, 8])


def test_what_a_file_states_against_the_spec_is_warned_of(tmp_path, connect_cpu):
    stated = {"/": {"fps": 10}, "demo_0": {"num_samples": 3}}
    path = write(tmp_path / "a.h5", {"demo_0/x": np.arange(6.0)}, stated)
    with connect_cpu({"data": path, "hz": 50} | X) as client:
        rate, length = client.warnings
    assert "states 10 Hz, but is read at the spec's 50 Hz" in rate
    assert "demo_0/x has 6 rows" in length and "num_samples is 3" in length


def test_flat_episodes_have_their_own_clocks_and_rows(tmp_path, read_epoch):
    arrays = {
        "x": np.vstack([stamped(0, 3), stamped(1, 3)]),
        "t": [5.0, 6, 7, 1, 3, 5],
        "id": [8, 8, 8, 2, 2, 2],
    }
    spec = {"data": write(tmp_path / "a.h5", arrays), "layout": {"ids": "id"}, "time": "t"}
    got = read_epoch(spec | {"outputs": {"x": {"from": "x", "steps": [0, 1], "hz": 1}}})
    assert_array_equal(got["x"][:, 1, 0], [1, 2, 2, 1000.5, 1001.5, 1002])
    assert_array_equal(got["frame_index"], [0, 1, 2, 0, 1, 2])


@pytest.mark.parametrize(
    ("arrays", "spec", "message"),
    [
        ({}, {"layout": {"flags": ["done", "over"]}}, "done: no such dataset"),
        ({"m": [0, 1, 0]}, {"layout": {"flags": "m"}}, "x: has 4 rows, but m divides 3"),
        ({"episode_ends": [3]}, {}, "x: has 4 rows, but episode_ends divides 3"),
        ({"m": [2, 3]}, {"layout": {"lengths": "m"}}, "x: has 4 rows, but m divides 5"),
        ({"m": [3, 2, 4]}, {"layout": {"ends": "m"}}, "m: row 1 is 2, but the ends"),
        ({"m": [0, np.nan, 0, 1]}, {"layout": {"ids": "m"}}, "m: marks the episodes, but row 1 is"),
        ({"m": np.ones((4, 2))}, {"layout": {"ids": "m"}}, "m: .* one number a row"),
        ({}, {"layout": "suffix"}, "holds no episodes: no dataset's name ends in a number"),
        ({"x_0": [1], "y_0": [1], "y_1": [1]}, {"layout": "suffix"}, "x_1: no such dataset"),
        ({"x_0": [1]}, {"layout": "suffix", "time": "x@t"}, "x_0@t: no such attribute"),
        (
            {"m": [2, 4], "t": [0.0, 1, 1, 0]},
            {"layout": {"ends": "m"}, "time": "t"},
            "t: the clock runs backwards at row 3",
        ),
    ],
)
def test_a_layout_that_does_not_fit(episodes, arrays, spec, message):
    with pytest.raises(Fault, match=rf"a\.h5:? {message}"):
        episodes({"x": np.arange(4.0)} | arrays, **spec)

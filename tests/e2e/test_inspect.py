"""`robocached inspect` finds what is in the files, and each thing that would ruin training."""

import json
import os

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import families
from support.commands import ROBOT_SAMPLES, damage_chunk, init, inspect, save, succeed
from support.files import write

ROWS = 100
EPOCH = 1.7e9


def wave(rows=ROWS, columns=3):
    return np.sin(np.arange(rows)[:, None] / 9 + np.arange(columns))


def changed(array, where, value):
    array = array.copy()
    array[where] = value
    return array


def write_demos(path, odd, count=4):
    """Sound episodes, but for what `odd` replaces in demo_2, or with None takes away."""
    sound = {"actions": wave(), "x": wave(), "time": EPOCH + np.arange(ROWS) / 50}
    arrays = {
        f"data/demo_{e}/{name}": array
        for e in range(count)
        for name, array in (sound | (odd if e == 2 else {})).items()
        if array is not None
    }
    return write(path, arrays)


def kinds(report):
    return [warning["kind"] for warning in report["warnings"]]


def traits(stream):
    return [(each["start"], each["stop"], each["kind"]) for each in stream["kinds"]]


@pytest.mark.parametrize("family", families.FAMILIES)
def test_each_family(family, tmp_path):
    episodes = families.make(family, tmp_path)
    report = inspect(tmp_path)
    listed = [(e["file"], e["name"]) for e in report["episodes"]]
    assert listed == [(str(e.file), e.name) for e in episodes]
    if len(episodes) > 1:
        extra = family == "RoboHive"
        assert [e["length"] - extra for e in report["episodes"]] == list(families.LENGTHS)
    assert report["version"] == 1 and len(report["collections"]) == 1
    true = {"Isaac Lab": {"constant"}, "DROID": {"constant", "angle_jump", "missing"}}.get(
        family, ()
    )
    assert set(kinds(report)) <= {"quaternion", "split", "all_nan", "trailing_nan", *true}
    text = succeed("inspect", tmp_path, "--all").stdout
    assert all(stream["path"] in text for stream in report["streams"])


def test_what_a_file_states(tmp_path, connect_cpu):
    families.make("LIBERO", tmp_path)
    report = inspect(tmp_path / "demo.hdf5")
    (collection,) = report["collections"]
    assert collection["layout"] == {"groups": "data/demo_*"}
    assert (collection["hz"], collection["splits"]) == (20, {"train": 3, "valid": 1})
    image = next(s for s in report["streams"] if s["path"] == "obs/agentview_rgb")
    assert (image["kind"], image["dtype"], image["shape"]) == ("image", "uint8", [12, 16, 3])
    with connect_cpu({"data": tmp_path, "outputs": {"x": {"from": "actions"}}}) as client:
        served = [
            {"dataset": e.dataset, "length": e.length}
            | {key: getattr(e, key).decode() for key in ("file", "name", "task")}
            for e in client.episodes
        ]
    assert report["episodes"] == served


def test_clocks_with_their_rates_and_units(tmp_path):
    families.make("DROID", tmp_path)
    clocks = {
        s["path"].removeprefix("observation/timestamp/"): s["clock"]
        for s in inspect(tmp_path)["streams"]
        if s["clock"]
    }
    units = {path: (c["unit"], c["unit_is_stated"]) for path, c in clocks.items()}
    assert units.pop("robot_state/robot_timestamp_seconds") == ("s", True)
    assert {"control/step_start", "robot_state/read_start"} <= units.keys()
    assert set(units.values()) == {("ms", False)}
    assert clocks["control/step_start"]["hz"] == pytest.approx(1000 / 71, rel=0.02)


TIME = EPOCH + np.arange(ROWS) / 50
FAULTS = {
    "gap": ("time", TIME + (np.arange(ROWS) >= 40) * 0.5, 40, "1 gap of 0.52 s"),
    "repeated_stamps": ("time", changed(TIME, 7, TIME[6]), 7, "1 of 400 rows"),
    "backward_stamps": ("time", changed(TIME, 99, TIME[97]), 99, "by up to 0.02 s"),
    "nan_stamps": ("time", changed(TIME, 5, np.nan), 5, "1 of 400 rows"),
    "zero_stamps": ("time", changed(TIME, 0, 0), 0, "1 of 400 rows"),
    "nan": ("x", changed(wave(), np.s_[8:11, 1], np.nan), 8, "3 of 400 rows, in column 1"),
    "infinity": ("x", changed(wave(), (3, 2), -np.inf), 3, "in column 2"),
    "trailing_nan": ("x", changed(wave(), np.s_[70:], np.nan), 70, "up to 30 rows"),
    "all_nan": ("x", wave() * np.nan, None, "every row"),
    "length_mismatch": ("x", wave(90), None, "90 rows where actions has 100"),
    "shape_mismatch": ("x", wave(columns=4), None, "float64 [4], and elsewhere of float64 [3]"),
}


def test_sound_data_gets_no_warning(tmp_path):
    assert inspect(write_demos(tmp_path / "a.h5", {}))["warnings"] == []


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_in_one_episode(kind, tmp_path):
    stream, array, row, words = FAULTS[kind]
    path = write_demos(tmp_path / "a.h5", {stream: array})
    (warning,) = inspect(path)["warnings"]
    assert words in warning["message"]
    place = {key: warning[key] for key in ("kind", "stream", "episodes", "file", "dataset", "row")}
    assert list(place.values()) == [kind, stream, 1, str(path), f"data/demo_2/{stream}", row]
    where = f"1 of 4 episodes; see data/demo_2/{stream}" + ("" if row is None else f", row {row}")
    assert where in succeed("inspect", path).stdout


@pytest.mark.parametrize(
    ("odd", "kind", "words"),
    [
        ({"x": None}, "missing", "x: not in demo_2"),
        ({"x": wave(ROWS + 1)}, "length_mismatch", "one row more than actions"),
        ({"time": TIME[:-1]}, "length_mismatch", "time: 99 rows where actions has 100"),
        ({"actions": wave(9), "x": wave(9), "time": TIME[:9]}, "short_episode", "9 in demo_2"),
    ],
)
def test_an_odd_episode(odd, kind, words, tmp_path):
    (warning,) = inspect(write_demos(tmp_path / "a.h5", odd))["warnings"]
    assert (warning["kind"], warning["episodes"]) == (kind, 1) and words in warning["message"]


@pytest.mark.parametrize(
    ("stamps", "words"),
    [(TIME, "only 128 s at 1.7e+09, an epoch time"), (TIME - EPOCH + 2e5, "only 0.01562 s")],
)
def test_float32_stamps(stamps, words, tmp_path):
    path = write(tmp_path / "a.h5", {"x": wave(), "timestamp": stamps.astype("f4")})
    (warning,) = inspect(path)["warnings"]
    assert warning["kind"] == "coarse_stamps" and words in warning["message"]


def test_columns(tmp_path):
    rng = np.random.default_rng(0)
    turning = 170 + np.arange(ROWS) * 0.3
    degrees = (turning + 180) % 360 - 180
    quaternions = families.quaternions(rng, ROWS)
    pose = np.c_[wave(), quaternions, np.full(ROWS, 0.25), degrees, np.radians(degrees)]
    innocent = {
        "noise": rng.uniform(-3.14, 3.14, (ROWS, 20)),
        "resting": np.nextafter(np.float32(0.7), np.float32(np.arange(ROWS) % 2)),
        "one_hot": np.eye(4)[rng.integers(0, 4, ROWS)],
        "gripper": np.c_[wave() / 100, np.sign(wave(columns=2)[:, 1])],
    }
    report = inspect(write(tmp_path / "a.h5", {"pose": pose.astype("f4")} | innocent))
    assert [(w["kind"], w["message"].partition(": ")[2], w["row"]) for w in report["warnings"]] == [
        ("angle_jump", "pose: column 9, in radians", 34),
        ("angle_jump", "pose: column 8, in degrees", 34),
        ("quaternion", "pose: columns 3:7", None),
        ("constant", "pose: column 7", None),
    ]
    assert {stream["path"]: traits(stream) for stream in report["streams"]} == {
        "pose": [(3, 7, "quat"), (8, 9, "angle_deg"), (9, 10, "angle")],
        "gripper": [(3, 4, "discrete")],
        "noise": [],
        "resting": [],
        "one_hot": [(i, i + 1, "discrete") for i in range(4)],
    }


@pytest.mark.parametrize("before", [0, 3, 11])
@pytest.mark.parametrize(("dtype", "turn"), [("f8", 1e-4), ("f4", 1e-3), ("f8", 1e-3), ("f8", 0)])
def test_the_truer_of_two_quaternions_is_offered(before, dtype, turn, tmp_path):
    """A cube that hardly turns has w near 1, and so is nearly of length 1 with its small speeds."""
    rng = np.random.default_rng(0)
    turns = Rotation.from_rotvec(rng.normal(0, turn, (ROWS, 3))).as_quat()
    state = np.c_[wave(columns=before), turns, rng.normal(0, 7e-4, (ROWS, 3))]
    assert 1e-6 < abs(np.linalg.norm(state[:, -4:], axis=1) - 1).max() < 2e-5
    report = inspect(write(tmp_path / "a.h5", {"object": state.astype(dtype)}))
    assert traits(report["streams"][0]) == [(before, before + 4, "quat")] * (turn > 0)
    offered = [w["message"].split()[-1] for w in report["warnings"] if w["kind"] == "quaternion"]
    assert offered == [f"{before}:{before + 4}"] * (turn > 0)


def test_a_rotation_that_is_not_settled_is_shown_where_it_leaps(tmp_path):
    rotvecs = Rotation.from_rotvec(
        np.outer(2.75 + np.arange(ROWS) / 100, [0.6, 0.8, 0])
    ).as_rotvec()
    rotvecs[:, 2] = wave()[:, 0] / 100
    path = write_demos(tmp_path / "a.h5", {"x": rotvecs})
    (warning,) = inspect(path)["warnings"]
    assert "x: columns 0:3, like rotvec" in warning["message"]
    place = [warning[key] for key in ("kind", "file", "dataset", "row")]
    assert place == ["undeclared_rotation", str(path), "data/demo_2/x", 40]


def test_frames_of_any_type_are_called_so(tmp_path):
    rng = np.random.default_rng(0)
    shapes = {"depth": (16, 24), "planes": (3, 16, 24), "scan": (100, 3), "joints": (7, 3)}
    arrays = {name: rng.random((5, *shape)) for name, shape in shapes.items()}
    streams = inspect(write(tmp_path / "a.h5", arrays))["streams"]
    assert {stream["path"]: (stream["kind"], stream["image"]) for stream in streams} == {
        "depth": ("numbers", "depth"),
        "planes": ("numbers", "chw"),
        "scan": ("numbers", "points"),
        "joints": ("numbers", None),
    }


def test_rows_of_flat_arrays_count_from_the_start_of_the_file(tmp_path):
    arrays = {"actions": changed(wave(), (77, 0), np.nan), "terminals": np.arange(ROWS) % 25 == 24}
    (warning,) = inspect(write(tmp_path / "a.h5", arrays))["warnings"]
    assert (warning["kind"], warning["row"], warning["episodes"]) == ("nan", 77, 1)


def test_links_splits_and_counts(tmp_path):
    path = write_demos(tmp_path / "a.h5", {})
    with h5py.File(path, "a") as file:
        file["data/demo_1/depth"] = h5py.ExternalLink("gone.h5", "/depth")
        file["data/demo_3"].attrs["num_samples"] = 98
        file["mask/train"] = np.array([b"demo_0", b"demo_1", b"demo_9"])
        file["mask/valid"] = np.array([b"demo_2", b"demo_1"])
    assert [(w["kind"], w["dataset"], w["row"]) for w in inspect(path)["warnings"]] == [
        ("dangling_link", "data/demo_1/depth", None),
        ("length_mismatch", "data/demo_3", None),
        ("split", "mask/train", 2),
        ("split", "mask/valid", 1),
    ]


def test_only_a_few_frames_are_read(tmp_path):
    frames = families.frames(np.random.default_rng(0), ROWS)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["actions"], file["off"] = wave(), 0 * frames
        file.create_dataset("on", data=frames, chunks=(1, 12, 16, 3), compression="gzip")
    damage_chunk(tmp_path / "a.h5", "on", 7)
    assert [(w["kind"], w["stream"]) for w in inspect(tmp_path)["warnings"]] == [("frozen", "off")]


def test_empty_rows_and_episodes_are_no_fault(tmp_path):
    arrays = {f"demo_{e}/x": wave(rows) for e, rows in enumerate([30, 0, 30])}
    arrays |= {name.replace("x", "none"): x[:, :0] for name, x in arrays.items()}
    path = write(tmp_path / "a.h5", arrays)
    report = inspect(path)
    assert (
        kinds(report) == ["empty_episode"] and report["streams"][0]["refusal"] == "has empty rows"
    )
    assert "note: episodes with no rows" in succeed("inspect", path).stdout
    assert "60 samples" in succeed("check", save(tmp_path, init(path))).stdout


def test_frames_that_are_no_jpegs(tmp_path):
    gif = np.tile(np.frombuffer(b"GIF89a".ljust(200), "u1"), (ROWS, 1))
    (warning,) = inspect(write(tmp_path / "a.h5", {"x": wave(), "cam": gif}), status=1)["warnings"]
    assert warning["kind"] == "unreadable" and "cam: row 0: is a GIF" in warning["message"]


def test_it_carries_on_past_bad_files(tmp_path):
    for i in range(4):
        write(tmp_path / f"episode_{i}.h5", {"action": wave()}, chunks=(10, 3), compression="gzip")
    (tmp_path / "episode_1.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    damage_chunk(tmp_path / "episode_2.h5", "action", 3)
    report = inspect(tmp_path, tmp_path / "absent.h5", status=1)
    assert [e["name"] for e in report["episodes"]] == ["episode_0", "episode_2", "episode_3"]
    assert kinds(report) == ["bad_file", "bad_file", "unreadable"]
    text = succeed("inspect", tmp_path, status=1).stdout
    assert "episode_1.h5 is a Git LFS pointer" in text
    assert "cannot read rows 30 to 39" in text and "see episode_2.h5: action" in text
    alone = succeed("inspect", tmp_path / "episode_1.h5", status=1)
    assert not alone.stdout and "Git LFS pointer" in alone.stderr


def test_a_large_dataset_gives_a_short_report_at_any_thread_count(tmp_path):
    spoilt = changed(wave(20), (5, 1), np.nan)
    for i in range(18):
        write(tmp_path / f"{i}.h5", {f"traj_{e}/s{s}": spoilt for e in range(16) for s in range(8)})
    one, many = (succeed("inspect", tmp_path, "--threads", n).stdout for n in (1, 5))
    assert one == many and len(one.splitlines()) < 25
    assert "288 of 5,760 rows, in column 1 (every episode; see 0.h5: traj_0/s0, row 5)" in one
    assert "and 3 more" in one and "traj_0/s7" in succeed("inspect", tmp_path, "--all").stdout


def test_names_stay_text_and_people_stay_unnamed(tmp_path):
    names = [b"caf\xe9", b'quote"\\', b"\x1b[2Jline\nbreak", "été \u202e".encode()]
    path = tmp_path / os.fsdecode(b"\xff.h5")
    with h5py.File(os.fsencode(path), "w") as file:
        for name in names:
            file[name] = wave()
        file.attrs.update({"user": "A. Person", "operator": "A. Person", "task": "wipe\x1b it"})
    text, printed = (succeed("inspect", tmp_path, *flags).stdout for flags in ([], ["--json"]))
    assert not {"\x1b", "\u202e"} & set(text) and "line\\x0abreak" in text and printed.isascii()
    assert "Person" not in text + printed
    report = json.loads(printed)
    wanted = {name.decode(errors="backslashreplace") for name in names}
    assert {stream["path"] for stream in report["streams"]} == wanted
    assert report["episodes"][0]["name"] == "\\xff"


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("d4rl/maze2d_umaze.hdf5", "short_episode", "down to 1 in episode_0"),
        ("maniskill/ms3_rl_boilerplate.h5", "quaternion", "actors/cube: columns 3:7"),
        ("robohive/random_policy_trace.h5", "trailing_nan", "actions: the last row"),
        ("robosuite/v0_1_baxter_peg.hdf5", "repeated_stamps", "125 of 2,520 rows"),
        ("sensorlog/flydra_pytables.h5", "zero_stamps", "721 of 7,491 rows"),
        ("sensorlog/imu_geneactiv.h5", "gap", "1 gap of 0.52 s, at 50 Hz"),
        ("format/test_file.hdf5", "dangling_link", "link"),
    ],
)
def test_what_is_known_of_the_samples(name, kind, words, sample_data):
    warnings = inspect(sample_data / name)["warnings"]
    assert any(w["kind"] == kind and words in w["message"] for w in warnings)


@pytest.mark.parametrize("name", ROBOT_SAMPLES.split())
def test_the_quaternions_of_the_samples_are_the_truest(name, sample_data):
    """No window that overlaps one that is offered is nearer to length 1."""
    report = inspect(sample_data / name)
    pattern = report["collections"][0]["layout"]
    for stream in report["streams"]:
        for start in (start for start, _, kind in traits(stream) if kind == "quat"):
            folder = pattern["groups"].rpartition("/")[0]
            with h5py.File(sample_data / name) as file:
                groups = [file[f"{folder}/{episode['name']}"] for episode in report["episodes"]]
                rows = np.concatenate([group[stream["path"]] for group in groups]).astype("f8")
            windows = np.lib.stride_tricks.sliding_window_view(rows, 4, axis=-1)
            errors = np.nanmax(abs(np.linalg.norm(windows, axis=-1) - 1), axis=0)
            assert errors[start] == errors[max(start - 3, 0) : start + 4].min(), stream["path"]


def test_every_sample_is_described_or_named(sample_data):
    for path in filter(h5py.is_hdf5, sample_data.glob("*/*")):
        is_empty = path.name == "nao_empty.hdf5"
        report = inspect(path)
        assert (kinds(report) == ["empty_episode"]) if is_empty else report["streams"]

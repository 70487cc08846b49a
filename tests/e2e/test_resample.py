"""What `robocached resample` writes, against NumPy and SciPy."""

import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation, Slerp

from support import families, sources, storage
from support.files import stamped, write
from support.resampled import (
    accrued,
    assert_same_contents,
    assert_same_form,
    assert_values,
    at_times,
    objects,
    record_of,
    resample,
    slerped,
    slerped_poses,
)

# Each family with one regular clock: its rate, and the flags that say so.
REGULAR = dict.fromkeys(["robomimic", "MimicGen", "RoboCasa", "LIBERO", "Isaac Lab"], (20, [])) | {
    "robosuite": (20, ["--time", "states", "--column", 0]),
    "RoboHive": (12.5, ["--time", "time"]),
}
for name in families.FAMILIES.keys() - REGULAR.keys() - {"DROID", "ROS", "sensor log"}:
    REGULAR[name] = (30, ["--from-hz", 30])


def streams_of(episode):
    """Tables are taken field by field."""
    with h5py.File(episode.file) as file:
        found = objects(file[episode.group or "/"])
        rows = {
            path.removesuffix(episode.suffix): each[episode.rows]
            for path, each in found.items()
            if isinstance(each, h5py.Dataset)
            and path.endswith(episode.suffix)
            and not path.startswith(("initial_state", "meta", "compress_len", "camera/intrinsic"))
        }
    for path in [path for path in rows if rows[path].dtype.names]:
        table = rows.pop(path)
        rows |= {f"{path}/{field}": table[field] for field in table.dtype.names}
    return rows


def expected(path, streams, steps, old_hz, hz):
    rows = streams[path]
    count = int((steps - 1) / old_hz * hz + 1e-6) + 1 + len(rows) - steps
    targets = np.arange(count) / hz
    if path.startswith("next_"):
        rows, targets = np.concatenate([streams[path[5:]][:1], rows]), targets + 1 / hz
    is_image = rows.dtype == np.uint8 and rows.ndim > 1
    is_image |= rows.dtype.kind == "S" or "rgb_images" in path
    interp = "linear" if rows.dtype.kind == "f" else "nearest" if is_image else "previous"
    result = at_times(rows, np.arange(len(rows)) / old_hz, targets, interp)
    if path.endswith("_quat"):
        result = slerped(rows, np.arange(len(rows)) / old_hz, targets)
    if rows.shape[1:] == (4, 4):
        result = slerped_poses(rows, np.arange(len(rows)) / old_hz, targets)
    if path == "rewards":
        result = accrued(rows, old_hz, hz, count)
    if rows.dtype.kind in "biu" and not rows[:-1].any():
        result = np.append(np.zeros(count - 1, rows.dtype), rows[-1])
    if path == "actions" and np.isnan(rows[-1]).all():
        result[-1] = np.nan
    if path == "time":
        result = targets
    if path == "states" and np.allclose(np.diff(rows[:, 0]), 0.05):
        result[:, 0] = rows[0, 0] + targets
    return result


@pytest.mark.parametrize("family", sorted(REGULAR))
def test_the_rate_that_a_file_has_changes_no_bit(family, tmp_path, backend_flags):
    made, (hz, flags) = families.make(family, tmp_path / "in"), REGULAR[family]
    resample(tmp_path / "in", tmp_path / "out", *flags, *backend_flags, hz=hz)
    for source in {episode.file for episode in made}:
        assert_same_contents(source, tmp_path / "out" / source.relative_to(tmp_path / "in"))


@pytest.mark.parametrize("hz", [7, 64])
@pytest.mark.parametrize("family", sorted(REGULAR.keys() - {"Isaac Lab"}))
def test_each_family_equals_numpy(family, hz, tmp_path, backend_flags, connect_cpu, monkeypatch):
    made, (old_hz, flags) = families.make(family, tmp_path / "in"), REGULAR[family]
    resample(tmp_path / "in", tmp_path / "out", *flags, *backend_flags, hz=hz)
    start = 0
    for episode, steps in zip(made, families.LENGTHS, strict=True):
        streams, source = streams_of(episode), episode.file
        wanted = {path: expected(path, streams, steps, old_hz, hz) for path in streams}
        episode.file = tmp_path / "out" / source.relative_to(tmp_path / "in")
        assert_same_form(source, episode.file)
        if episode.rows.stop:
            episode.rows = slice(start, start := start + len(next(iter(wanted.values()))))
        if family == "tracks":
            wanted["kalman_estimates/frame"] = np.arange(episode.rows.start, episode.rows.stop)
        for path, got in streams_of(episode).items():
            assert_values(got, wanted[path], path)
    monkeypatch.chdir(tmp_path / "out")
    with connect_cpu(families.manual_spec(family)) as client:
        assert client.episode_names() == [episode.name for episode in made]


def test_robomimics_lengths_rate_and_splits(tmp_path, read_epoch):
    families.make("robomimic", tmp_path)
    result = resample(tmp_path / "demo.hdf5", tmp_path / "new.hdf5", hz=10)
    assert "3 episodes in 1 file" in result.stdout and "66 rows became 34" in result.stdout
    assert "recognised: rewards holds rewards" in result.stderr
    with h5py.File(tmp_path / "demo.hdf5") as old, h5py.File(tmp_path / "new.hdf5") as new:
        assert [demo.attrs["num_samples"] for demo in new["data"].values()] == [12, 16, 6]
        assert new["data"].attrs["total"] == 34 and new["data"].attrs["total"].dtype == np.int64
        assert new["data"].attrs["env_args"] == old["data"].attrs["env_args"].replace("20", "10")
        assert_array_equal(new["mask/train"], old["mask/train"])
    resample(tmp_path / "new.hdf5", tmp_path / "newer.hdf5", hz=2.5)
    record = record_of(tmp_path / "newer.hdf5")
    assert (record["version"], record["hz"], record["source"]["name"]) == (2, 2.5, "new.hdf5")
    assert record["earlier"]["hz"] == 10
    got = read_epoch({"data": tmp_path / "newer.hdf5", "outputs": {"a": {"from": "actions"}}})
    assert_allclose(got["timestamp"][:3], [0, 0.4, 0.8])


@pytest.mark.slow
def test_robomimics_own_loader_opens_the_result(tmp_path, sequence_dataset):
    made = families.make("robomimic", tmp_path)
    resample(made[0].file, path := tmp_path / "new.hdf5", hz=10)
    theirs = sequence_dataset(
        str(path), ["agentview_image"], ["actions"], filter_by_attribute="valid"
    )
    assert len(theirs) == 16
    assert_allclose(theirs[3]["actions"][0], made[1].read("actions")[6])
    assert_array_equal(
        theirs[3]["next_obs"]["agentview_image"][0], made[1].read("obs/agentview_image")[8]
    )


def test_other_attributes_that_state_lengths_and_rates(tmp_path):
    stated = {"fps": np.int32(10), "dt": 0.1, "length": 8, "rate": 3, "num_steps": 99}
    path = write(tmp_path / "a.h5", {"x": np.arange(9.0)}, {"/": stated})
    with h5py.File(path, "a") as file:
        file["x"].attrs.update({"NROWS": 9, "hz": 10.0})
    resample(path, tmp_path / "b.h5", hz=2.5)
    with h5py.File(tmp_path / "b.h5") as file:
        wanted = {"fps": 2.5, "dt": 0.4, "length": 2, "rate": 3, "num_steps": 99}
        assert {name: file.attrs[name] for name in stated} == wanted
        assert dict(file["x"].attrs) == {"NROWS": 3, "hz": 2.5}


def test_what_lies_beside_the_files_follows(tmp_path):
    for family in ("ManiSkill", "Minari", "Mobile ALOHA"):
        families.make(family, tmp_path / "in" / family)
    (tmp_path / "in/model.xml").write_text("<mujoco/>")
    (tmp_path / "in/wrist.mp4").write_text("frames")
    result = resample(tmp_path / "in", out := tmp_path / "out", "--from-hz", 30, hz=15)
    assert "neither resampled nor copied" in result.stderr and "wrist.mp4" in result.stderr
    assert (out / "model.xml").read_text() == "<mujoco/>" and not (out / "wrist.mp4").exists()
    listed = json.loads((out / "ManiSkill/trajectory.json").read_text())["episodes"]
    assert [episode["elapsed_steps"] for episode in listed] == [12, 16, 6]
    assert json.loads((out / "Minari/data/metadata.json").read_text())["total_steps"] == 34
    with h5py.File(out / "Mobile ALOHA/episode_0.hdf5") as file:
        for lengths, name in zip(file["compress_len"], ("cam_left_wrist", "cam_high"), strict=True):
            rows = file[f"observations/images/{name}"]
            assert [len(bytes(row).rstrip(b"\0")) for row in rows] == list(lengths)
    resample(tmp_path / "in/ManiSkill/trajectory.h5", tmp_path / "one.h5", "--from-hz", 30, hz=15)
    assert json.loads((tmp_path / "one.json").read_text())["episodes"] == listed


def test_markers_of_flat_episodes_are_renewed(tmp_path):
    arrays = {
        "x": np.arange(8.0),
        "bounds": [0, 3, 8],
        "episode_lengths": [3, 5],
        "returns": [3.0, 5.0],
        "is_first": [1, 0, 0, 1, 0, 0, 0, 0],
        "over": [0.0, 0, 1, 0, 0, 0, 0, 1],
    }
    spec = {"data": str(write(tmp_path / "a.h5", arrays)), "hz": 1, "layout": {"flags": "over"}}
    (tmp_path / "s.json").write_text(json.dumps(spec))
    resample(tmp_path / "s.json", tmp_path / "b.h5", hz=2)
    with h5py.File(tmp_path / "b.h5") as file:
        assert_array_equal(file["x"], np.r_[0:2.1:0.5, 3:7.1:0.5])
        assert list(file["bounds"]) == [0, 5, 14] and list(file["episode_lengths"]) == [5, 9]
        assert list(file["returns"]) == [3, 5]
        assert list(np.flatnonzero(file["is_first"])) == [0, 5]
        assert list(np.flatnonzero(file["over"])) == [4, 13]


@pytest.mark.parametrize("pattern", ["{}.h5/", "a.h5/demo_{}/"])
def test_a_constant_as_long_as_one_episode_is_no_stream(tmp_path, pattern):
    files = {}
    for e, rows in enumerate([7, 20, 30]):
        name, _, group = pattern.format(e).partition("/")
        own = {f"{group}actions": stamped(e, rows), f"{group}limits": np.arange(7.0)}
        files[name] = files.get(name, {}) | own
    for name, arrays in files.items():
        write(tmp_path / "in" / name, arrays)
    result = resample(tmp_path / "in", tmp_path / "out", "--from-hz", 1, hz=2)
    assert "copied as they are" in result.stderr and "limits" in result.stderr
    name, _, group = pattern.format(0).partition("/")
    with h5py.File(tmp_path / "out" / name) as file:
        assert len(file[f"{group}actions"]) == 13 and len(file[f"{group}limits"]) == 7


@pytest.mark.parametrize("family", ["DROID", "ROS", "sensor log"])
def test_a_spec_gives_streams_their_own_clocks(family, tmp_path, backend_flags, connect_cpu):
    made, spec = families.make(family, tmp_path / "in"), families.manual_spec(family)
    spec |= {"data": str(tmp_path / "in"), "anchors": {"hz": 40}}
    spec["outputs"] = {name: {"from": each["from"]} for name, each in spec["outputs"].items()}
    (tmp_path / "s.json").write_text(json.dumps(spec))
    resample(tmp_path / "s.json", tmp_path / "out", *backend_flags, hz=40)
    wanted = sources.epoch(made, spec)
    for name in spec["outputs"]:
        alone = {
            "data": tmp_path / "out",
            "anchors": None,
            "outputs": {name: spec["outputs"][name]},
        }
        with connect_cpu(spec | alone, 999) as client:
            got = client.epoch()
        assert_allclose(got[name], wanted[name], atol=1e-4, err_msg=name)
        assert_allclose(got["timestamp"], wanted["timestamp"], atol=1e-3)


def test_kinds_latency_and_new_stamps(tmp_path, backend_flags):
    rng = np.random.default_rng(0)
    start = 1_700_000_000_123_456_789
    arm, camera = (
        np.cumsum(rng.integers(8, 12, n) * step) for n, step in ((90, 10**6), (25, 3**14))
    )
    turns = Rotation.from_quat(families.quaternions(rng, 90) * rng.choice([-1, 1], (90, 1)))
    pose = np.hstack([rng.normal(size=(90, 3)), turns.as_quat(), rng.random((90, 1))])
    arrays = {"pose": pose, "pose_ns": start + arm, "cam": families.frames(rng, 25)}
    arrays |= {"cam_ns": start + camera, "intrinsics": np.eye(3)}
    write(tmp_path / "a.h5", arrays, compression="gzip")
    (tmp_path / "s.yaml").write_text(
        """data: a.h5
streams:
  pose: {time: {path: pose_ns, unit: ns}, kinds: {"3:7": quat_xyzw, "7": discrete}}
  cam: {time: {path: cam_ns, unit: ns}, latency: 0.02}"""
    )
    result = resample(tmp_path / "s.yaml", tmp_path / "b.h5", *backend_flags, hz=50)
    assert "latencies have been applied" in result.stderr and "plain" not in result.stderr
    camera -= 20_000_000
    ticks = np.arange(max(arm[0], camera[0]), min(arm[-1], camera[-1]) + 1, 20_000_000)
    with h5py.File(tmp_path / "b.h5") as file:
        assert_array_equal(file["pose_ns"], start + ticks)
        assert_array_equal(file["cam_ns"], start + ticks)
        assert_array_equal(file["intrinsics"], np.eye(3))
        assert_values(
            file["cam"][()], at_times(arrays["cam"], camera / 1e9, ticks / 1e9, "nearest")
        )
        got = file["pose"][()]
    assert_values(got[:, :3], at_times(pose[:, :3], arm / 1e9, ticks / 1e9, "linear"))
    assert_array_equal(got[:, 7], at_times(pose[:, 7], arm / 1e9, ticks / 1e9, "previous"))
    assert (
        Rotation.from_quat(got[:, 3:7]) * Slerp(arm, turns)(ticks).inv()
    ).magnitude().max() < 1e-9


def test_next_observations_take_their_partners_kinds(tmp_path, backend_flags):
    angles = np.array([350.0, 10, 30, 350])
    write(tmp_path / "a.h5", {"obs/yaw": angles[:-1], "next_obs/yaw": angles[1:]})
    (tmp_path / "s.yaml").write_text(
        "data: a.h5\nhz: 1\nstreams: {obs/yaw: {kinds: {0: angle_deg}}}"
    )
    resample(tmp_path / "s.yaml", tmp_path / "b.h5", *backend_flags, hz=4)
    wanted = np.array([350, 355, 0, 5, 10, 15, 20, 25, 30, 20])
    with h5py.File(tmp_path / "b.h5") as file:
        assert_allclose((file["obs/yaw"][()] + 1) % 360 - 1, wanted[:-1], atol=1e-9)
        assert_allclose((file["next_obs/yaw"][()] + 1) % 360 - 1, wanted[1:], atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_random_storage(tmp_path, seed, backend, backend_flags):
    codecs = storage.filters() if backend == "cpu" else storage.STANDARD
    rng = np.random.default_rng(seed)
    rows, hz = int(rng.integers(2, 60)), [10, 3, 26, 0.1][seed % 4]
    with storage.random_file(tmp_path / "a.h5", rng) as file:
        for i in range(40):
            storage.add_random_dataset(file, f"x{i}", rows, rng, codecs)
        file.create_dataset("szip", data=rng.random((rows + 1, 16)), compression="szip")
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 10, *backend_flags, hz=hz)
    assert_same_form(tmp_path / "a.h5", tmp_path / "b.h5")
    with h5py.File(tmp_path / "a.h5") as old, h5py.File(tmp_path / "b.h5") as new:
        for name, source in old.items():
            is_image = source.dtype == "u1" and source.ndim == 4 and source.shape[3] in (1, 3, 4)
            interp = "linear" if source.dtype.kind == "f" else "nearest" if is_image else "previous"
            targets = np.arange(int((rows - 1) / 10 * hz + 1e-6) + 1 + len(source) - rows) / hz
            wanted = at_times(source[()], np.arange(len(source)) / 10, targets, interp)
            assert_values(new[name][()], wanted, name)


def test_streams_that_take_many_blocks(tmp_path, backend_flags):
    rng = np.random.default_rng(0)
    long, wide = rng.random((150_000, 3), "f4"), rng.random((9, 420_000), "f4")
    frames = rng.integers(0, 9, (200, 120, 160, 3), "u1")
    for name, rows, interp in (
        ("l", long, "linear"),
        ("w", wide, "linear"),
        ("f", frames, "nearest"),
    ):
        source = write(tmp_path / f"{name}.h5", {"x": rows}, compression="lzf")
        resample(source, tmp_path / "b.h5", "--from-hz", 10, "--force", *backend_flags, hz=13)
        with h5py.File(tmp_path / "b.h5") as file:
            targets = np.arange(int((len(rows) - 1) * 1.3) + 1) / 13
            assert_values(file["x"][()], at_times(rows, np.arange(len(rows)) / 10, targets, interp))


def test_flat_arrays_of_very_many_episodes(tmp_path):
    lengths = np.random.default_rng(0).integers(1, 5, 5000)
    rows = np.arange(lengths.sum())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["episode_ends"], file["plain"] = lengths.cumsum(), rows
        file.create_dataset("picked", data=rows, chunks=(777,), compression="gzip")
        file.create_dataset("blended", data=rows * 1.0, chunks=(3001,))
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 1, hz=2)
    starts = lengths.cumsum() - lengths
    wanted = np.concatenate(
        [s + np.arange(2 * n - 1) / 2 for s, n in zip(starts, lengths, strict=True)]
    )
    with h5py.File(tmp_path / "b.h5") as file:
        assert_array_equal(file["episode_ends"], (2 * lengths - 1).cumsum())
        assert_array_equal(file["blended"], wanted)
        assert_array_equal(file["picked"], wanted // 1)
        assert_array_equal(file["plain"], wanted // 1)


def test_links_order_and_user_block(tmp_path):
    write(tmp_path / "in/other.h5", {"y": np.arange(4.0)})
    with h5py.File(tmp_path / "in/a.h5", "w", userblock_size=512, track_order=True) as file:
        for name in ("demo_1", "demo_0"):
            demo = file.create_group(name, track_order=True)
            demo["z"], demo["y"] = np.arange(4.0), h5py.ExternalLink("other.h5", "/y")
            demo["alias"], demo["gone"] = h5py.SoftLink("/demo_1/z"), h5py.SoftLink("/nowhere")
            demo.attrs.update({"b": np.zeros(20000), "a": h5py.Empty("f4"), "c": ["x", "yz"]})
        file["best"], file["kind"] = h5py.SoftLink("/demo_1"), np.dtype("f4")
    with open(tmp_path / "in/a.h5", "r+b") as file:
        file.write(b"header")
    layout = "layout: {groups: 'demo_*'}"
    (tmp_path / "s.yaml").write_text(f"data: in/a.h5\nhz: 1\n{layout}")
    resample(tmp_path / "s.yaml", tmp_path / "b.h5", hz=2)
    assert_same_form(tmp_path / "in/a.h5", tmp_path / "b.h5")
    assert (tmp_path / "b.h5").read_bytes().startswith(b"header")
    with h5py.File(tmp_path / "b.h5") as file:
        assert file.get("best", getlink=True).path == "/demo_1"
        assert list(file["demo_0"].attrs) == ["b", "a", "c"]
        for name in ("z", "y", "alias"):
            assert_array_equal(file["demo_0"][name], np.arange(7) / 2)


SAMPLES = {
    "d4rl/fetchpush.hdf5": (25, ["--from-hz", 25]),
    "d4rl/maze2d_umaze.hdf5": (25, ["--from-hz", 25]),
    "maniskill/ms3_rl_boilerplate.h5": (20, ["--from-hz", 20]),
    "robohive/random_policy_trace.h5": (12.5, ["--time", "time"]),
    "robosuite/v0_1_baxter_peg.hdf5": (100, ["--from-hz", 100]),
    "robosuite/v1_0_lift_panda.hdf5": (20, ["--time", "states", "--column", 0]),
    "sensorlog/flydra_pytables.h5": (100, ["--from-hz", 100, "--copy", "kalman*"]),
    "sensorlog/imu_geneactiv.h5": (50, ["--from-hz", 50]),
}
for name in ("blosc_bigendian.h5", "float16_special.hdf5", "gzip_lzf_latest.hdf5", "szip.h5"):
    SAMPLES[f"format/{name}"] = (1, ["--from-hz", 1])
for name in ("strings_latest", "vlen_latest", "fletcher32_latest", "test_file"):
    SAMPLES[f"format/{name}.hdf5"] = (1, ["--from-hz", 1])
DOUBTS = {
    "d4rl/fetchpush.hdf5": "undeclared_rotation",
    "robosuite/v1_0_lift_panda.hdf5": "undeclared_increment",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files(name, sample_data, tmp_path):
    pytest.importorskip("hdf5plugin")
    hz, flags = SAMPLES[name]
    resample(sample_data / name, tmp_path / "same.h5", *flags, hz=hz)
    assert_same_contents(sample_data / name, tmp_path / "same.h5")
    if name in DOUBTS:
        refused = resample(sample_data / name, tmp_path / "other.h5", *flags, hz=hz * 1.7, status=1)
        assert f"--accept {DOUBTS[name]}" in refused.stderr
        flags = [*flags, "--accept", DOUBTS[name]]
    resample(sample_data / name, tmp_path / "other.h5", *flags, hz=hz * 1.7)
    assert_same_form(sample_data / name, tmp_path / "other.h5")


def test_a_real_log_with_a_gap(sample_data, tmp_path, backend_flags):
    source = sample_data / "sensorlog/imu_geneactiv.h5"
    resample(source, tmp_path / "b.h5", "--time", "Truth/time", *backend_flags, hz=37)
    with h5py.File(source) as old, h5py.File(tmp_path / "b.h5") as new:
        times = old["Truth/time"][()] - old["Truth/time"][0]
        targets = np.arange(int(times[-1] * 37) + 1) / 37
        assert_allclose(new["Truth/time"][()] - old["Truth/time"][0], targets, atol=1e-6)
        after = np.searchsorted(times, targets + 1e-6).clip(max=len(times) - 1)
        in_gap = (times[after] - times[after - 1] > 0.101) & (targets - times[after - 1] > 1e-6)
        assert in_gap.any() and "light_is_pad" not in new["Truth"]
        assert_array_equal(new["Truth/accel_is_pad"], in_gap)
        for name, interp in (("accel", "linear"), ("light", "previous")):
            wanted = at_times(old[f"Truth/{name}"][()], times, targets, interp)
            wanted[in_gap] = at_times(old[f"Truth/{name}"][()], times, targets[in_gap], "previous")
            assert_values(new[f"Truth/{name}"][()], wanted)

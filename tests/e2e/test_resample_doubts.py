"""`robocached resample` leaves nothing at the old rate, and makes nothing up, without saying so."""

import json
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import families
from support.files import stamped, write
from support.resampled import assert_same_contents, resample

RATE = ("--from-hz", 20)


def rows(count):
    return stamped(0, count)


def frames(count):
    return np.zeros((count, 4, 4, 3), "u1")


@pytest.fixture
def halved(tmp_path):
    """Writes a file, halves its rate, and gives what was said and the new file."""
    opened = []

    def run(arrays, attributes=None, *flags, new_hz=10, **spec):
        source = write(tmp_path / "a.h5", arrays, attributes)
        if spec:
            (source := tmp_path / "s.json").write_text(json.dumps({"data": "a.h5"} | spec))
        clock = () if spec or "--time" in flags else RATE
        said = resample(source, tmp_path / f"{len(opened)}.h5", *clock, *flags, hz=new_hz).stderr
        opened.append(h5py.File(tmp_path / f"{len(opened)}.h5"))
        return said, opened[-1]

    yield run
    for file in opened:
        file.close()


@pytest.mark.parametrize(
    ("arrays", "stray", "sign"),
    [
        (
            {"action": rows(40), "ft300/f": rows(400), "ft300/t": np.arange(400.0)},
            "ft300/*",
            "stamps",
        ),
        ({"actions": rows(40), "cam": frames(20)}, "cam", "it holds frames"),
        ({"actions": rows(40), "obs": rows(43)}, "obs", "nearly as long"),
        (
            {"actions": rows(40), "obs": rows(41), "done": np.arange(40) == 9},
            "obs",
            "nearly as long",
        ),
        (
            {
                f"demo_{e}/{k}": rows(n)
                for e in (1, 2, 3)
                for k, n in (("actions", 20), ("f", 99 * e))
            },
            "f",
            "its length differs between episodes",
        ),
        (
            {"demo_0/actions": rows(40), "extra/all/action": rows(9)},
            "extra/*",
            "lies in no episode",
        ),
    ],
)
def test_what_looks_like_a_stream_is_copied_only_on_request(tmp_path, halved, arrays, stray, sign):
    source = write(tmp_path / "a.h5", arrays)
    said = resample(source, tmp_path / "b.h5", *RATE, hz=10, status=1).stderr
    assert sign in said and "--copy" in said
    said, new = halved(arrays, None, "--copy", stray)
    assert not said
    for path, values in arrays.items():
        assert (len(new[path]) == len(values)) == bool(
            re.search(rf"(^|/){stray}$".replace("*", ".*"), path)
        )


def test_constants_are_copied_and_named_longest_first(halved):
    arrays = {f"c{i}": np.zeros(3) for i in range(9)} | {"demo_0/embedding": np.zeros(768)}
    arrays |= {"demo_0/actions": rows(40), "demo_1/actions": rows(60), "lengths": [40, 60]}
    said, new = halved(
        arrays | {"assets/mesh_0/points": rows(500), "assets/mesh_1/points": rows(9)}
    )
    assert re.search(
        r"no streams of an episode: embedding, assets/mesh_0/points, .* and more", said
    )
    assert len(new["demo_0/actions"]) == 20 and list(new["lengths"]) == [20, 30]


@pytest.mark.parametrize(
    ("groups", "pattern"),
    [(("data/pick", "data/push"), "data/*"), (("task_0/demo_0", "task_0/demo_1"), "task_*/*")],
)
def test_episodes_that_were_not_found_are_asked_for(tmp_path, groups, pattern):
    source = write(
        tmp_path / "a.h5", {f"{g}/actions": rows(40 + 9 * i) for i, g in enumerate(groups)}
    )
    said = resample(source, tmp_path / "b.h5", *RATE, hz=10, status=1).stderr
    assert f'layout: {{groups: "{pattern}"}}' in said


def test_a_constant_does_not_hide_suffixes(halved):
    arrays = {f"{k}_{e}": rows(40 + 20 * e) for k in ("actions", "states") for e in (0, 1)}
    _, new = halved(arrays | {"limits": rows(7)})
    assert [len(new[name]) for name in ("actions_0", "states_1", "limits")] == [20, 30, 7]


def test_the_markers_of_flat_arrays_are_never_lost(tmp_path, halved):
    _, new = halved({"x": rows(40), "meta/episode_ends": [40]})
    assert list(new["meta/episode_ends"]) == [20]
    _, new = halved({"x": rows(40), "episode_ends": [10.0, 40.0]})
    assert list(new["episode_ends"]) == [5, 20]
    _, new = halved({"x": rows(40), "episode_lengths": [10, 30]})
    assert list(new["episode_lengths"]) == [5, 15] and new["x"][5, 0] == 10
    over = np.isin(np.arange(40), [9, 39]) * 1.0
    _, new = halved({"x": rows(40), "g/over": over}, hz=20, layout={"flags": "*/over"})
    assert list(np.flatnonzero(new["g/over"])) == [4, 19]
    t = np.tile([0, 0, 0.1, 0.2, 0.3], 2)
    _, new = halved(
        {"x": rows(10), "t": t, "is_first": np.arange(10) % 5 == 0}, None, "--time", "t"
    )
    assert list(np.flatnonzero(new["is_first"])) == [0, 4]
    write(tmp_path / "a.h5", {"x": rows(40)}, {"/": {"ends": [20, 40]}})
    (tmp_path / "s.yaml").write_text("data: a.h5\nhz: 20\nlayout: {ends: '@ends'}")
    assert (
        "@ends lists the episodes"
        in resample(tmp_path / "s.yaml", tmp_path / "b.h5", hz=10, status=1).stderr
    )


def test_whatever_is_set_only_on_the_last_row_stays_there(halved):
    last = families.last_flag(40)
    _, new = halved({"actions": rows(40), "finished": last, "reward": last * 2.5})
    assert_array_equal(new["finished"], families.last_flag(20))
    assert_array_equal(new["reward"], families.last_flag(20) * 2.5)


def test_depth_and_next_observations_stay_in_step(halved):
    depth = np.arange(40.0)[:, None, None] * np.ones((32, 32))
    arrays = {
        "d/rgb": frames(40) + depth[:, :4, :4, None].astype("u1"),
        "d/a": depth,
        "d/b": depth.astype("u2"),
    }
    _, new = halved(
        arrays | {"d/obs": np.arange(40.0), "d/next_obs": np.arange(40.0) + 1}, new_hz=12
    )
    for name in "ab":
        assert_array_equal(new[f"d/{name}"][:, 0, 0], new["d/rgb"][:, 0, 0, 0])
    np.testing.assert_allclose(new["d/next_obs"][:-1], new["d/obs"][1:])


def test_one_late_nan_adds_no_row(halved):
    _, new = halved({"actions": rows(40), "force": np.r_[np.ones(39), np.nan]})
    assert len(new["actions"]) == len(new["force"]) == 20


def test_rates_and_lengths_are_renewed_wherever_they_stand(halved):
    arrays = {
        "actions": rows(40),
        "t": np.arange(40) / 20.1,
        "fps": 20,
        "meta/episode_length": [40],
    }
    stated = {
        "/": {"sample_rate": 20, "freq": 500, "total": 1},
        "meta": {"num_steps": 40, "fps": 20},
    }
    said, new = halved(arrays, stated, "--time", "t")
    assert new["fps"][()] == 10 and list(new["meta/episode_length"]) == [20]
    assert dict(new["meta"].attrs) == {"num_steps": 20, "fps": 10}
    assert [new.attrs[name] for name in stated["/"]] == [10, 500, 1]
    assert "did not state the old rate or length: freq\n" in said


def test_a_rate_in_float32_is_the_rate_that_was_meant(tmp_path):
    source = write(tmp_path / "a.h5", {"x": rows(3000)}, {"/": {"fps": np.float32(29.97)}})
    resample(source, tmp_path / "b.h5", hz=29.97)
    assert_same_contents(source, tmp_path / "b.h5")


def test_a_rate_that_the_file_contradicts_is_warned_of(halved):
    said, new = halved({"x": rows(40)}, {"/": {"fps": 30}})
    assert "another rate" in said and "a.h5 (30 Hz, read at 20)" in said and len(new["x"]) == 20
    assert not halved({"x": rows(40)}, {"/": {"fps": 20}})[0]


@pytest.mark.parametrize(
    ("arrays", "attributes", "flags", "message"),
    [
        (
            {"demo_0/actions": rows(40)},
            {"demo_0": {"num_samples": 9}},
            RATE,
            "num_samples of demo_0 is 9",
        ),
        ({"x": rows(9), "t": 1.7e12 + np.arange(9)}, {}, ("--time", "t"), "give its unit"),
    ],
)
def test_what_contradicts_itself_is_refused(tmp_path, arrays, attributes, flags, message):
    source = write(tmp_path / "a.h5", arrays, attributes)
    assert message in resample(source, tmp_path / "b.h5", *flags, hz=10, status=1).stderr


def test_jpeg_lengths_follow_the_jpegs_or_are_refused(tmp_path):
    source = families.make("Mobile ALOHA", tmp_path)[0].file
    late = "streams: {observations/images/cam_high: {latency: 0.03}}"
    (tmp_path / "s.yaml").write_text(f"data: {source.name}\nhz: 50\n{late}")
    said = resample(tmp_path / "s.yaml", tmp_path / "b.h5", hz=30, status=1).stderr
    assert "compress_len: cannot follow cameras" in said


def test_other_files_in_the_folder(tmp_path):
    for e in range(2):
        write(
            tmp_path / f"in/e{e}.hdf5",
            {
                "traj_0/actions/arm": rows(40),
                "traj_0/actions/hand": rows(40),
                "traj_0/obs": rows(41),
            },
        )
    (tmp_path / "in/e0.json").write_text('{"episodes": [{"episode_id": 0, "elapsed_steps": 40}]}')
    stats = write(tmp_path / "in/stats.h5", {"mean": np.zeros(14), "std": np.ones(14)})
    (tmp_path / "in/spec.yaml").write_text("data: .\nhz: 20")
    (tmp_path / "in/info.json").write_text('{"fps": 20, "sim": {"hz": 500, "dt": 0.05}}')
    (tmp_path / "in/notes.txt").write_text("by hand")
    said = resample(tmp_path / "in", out := tmp_path / "out", *RATE, hz=10, status=1).stderr
    assert "stats.h5 has no actions" in said
    said = resample(tmp_path / "in", out, *RATE, "--copy", "stats.h5", "--force", hz=10).stderr
    assert (out / "stats.h5").read_bytes() == stats.read_bytes()
    assert json.loads((out / "e0.json").read_text())["episodes"][0]["elapsed_steps"] == 20
    assert "nor copied: spec.yaml" in said and not (out / "spec.yaml").exists()
    assert "copied as they are: notes.txt" in said
    assert json.loads((out / "info.json").read_text()) == {"fps": 10, "sim": {"hz": 500, "dt": 0.1}}


def test_a_json_of_the_files_name_gets_its_new_length_and_rate(tmp_path):
    source = write(tmp_path / "a.h5", {"x": rows(40)})
    stated = {"FPS": 20, "num_steps": 40, "arm": {"length": 40}}
    (tmp_path / "a.json").write_text(json.dumps(stated))
    resample(source, tmp_path / "b.h5", *RATE, hz=2.5)
    assert json.loads((tmp_path / "b.json").read_text()) == stated | {"FPS": 2.5, "num_steps": 5}


def test_a_camera_that_dropped_frames_makes_its_episodes_bad(tmp_path):
    lengths = [(40, 40), (50, 47), (60, 57)]
    arrays = {f"demo_{e}/actions": rows(steps) for e, (steps, _) in enumerate(lengths)}
    arrays |= {f"demo_{e}/rgb": frames(seen) for e, (_, seen) in enumerate(lengths)}
    said = resample(
        write(tmp_path / "a.h5", arrays), tmp_path / "b.h5", *RATE, "--skip-bad", hz=10
    ).stderr
    assert "demo_1/actions has 50 rows and demo_1/rgb has 47" in said and "skipped demo_2" in said

"""`robocached check` tells what a loader would get, and every fault that it would meet."""

import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import families
from support.commands import damage_chunk, save, succeed
from support.files import stamped, write, write_demos
from support.jpeg import encode, ragged


def check(folder, spec, *flags, status=0):
    return succeed("check", save(folder, spec), *flags, status=status)


def lines(result, label):
    return re.findall(rf"^{label}: (.*)", result.stdout, re.M)


def test_samples_shapes_and_memory(tmp_path, backend_flags, read_epoch):
    families.make("Mobile ALOHA", tmp_path)
    spec = families.manual_spec("Mobile ALOHA") | {"data": tmp_path}
    spec["outputs"]["images"] |= {"resize": {"size": [8, 8]}, "normalize": "unit", "axes": "chw"}
    result = check(tmp_path, spec, "--batch-size", 66, *backend_flags)
    assert not result.stderr and "66 samples from 3 episodes in 3 files" in result.stdout
    batch = read_epoch(spec)
    listed = re.findall(r"^  (\w+) +(\w+) +(\[.*\])", result.stdout, re.M)
    assert {name: (dtype, shape) for name, dtype, shape in listed} == {
        name: (str(x.dtype), str(list(x.shape))) for name, x in batch.items()
    }
    assert f"{100 * batch['action_is_pad'].mean():.3g}% padding" in result.stdout
    assert f"a batch   {sum(x.nbytes for x in batch.values()) / 1024:.1f} KiB" in result.stdout
    assert f"all rows  {66 * 30 * 4 / 1024:.1f} KiB" in result.stdout


def test_a_mixture_shows_its_shares(tmp_path):
    spec = write_demos(tmp_path / "a.h5", [10, 20])
    write_demos(tmp_path / "b.h5", [5])
    spec["data"] = [{"path": "a.h5", "weight": 1}, {"path": "b.h5", "weight": 3}]
    assert re.search(
        r"a.h5 +30 samples +25% .*\n +b.h5 +5 samples +75%", check(tmp_path, spec).stdout
    )


@pytest.fixture
def spoilt(tmp_path):
    """A spec, and each of its faults in the order of their files."""
    rng = np.random.default_rng(0)
    for e in range(7):
        time, jpegs = np.arange(40) / 10, families.jpegs(rng, 40)
        arrays = {"x": stamped(e, 40, 4 if e == 5 else 3), "y": stamped(e, 40), "time": time}
        if e == 1:
            del arrays["x"]
            time[13] = 0
        for row in {1: [2], 3: [5, 33]}.get(e, []):
            jpegs[row] = jpegs[row][:-60] + b"\xff\xd9"
        write(tmp_path / f"{e}.h5", {"cam": ragged(jpegs)})
        with h5py.File(tmp_path / f"{e}.h5", "a") as file:
            for name, array in arrays.items():
                chunks = (10, *array.shape[1:])
                file.create_dataset(name, data=array, chunks=chunks, compression="gzip")
    (tmp_path / "2.h5").write_bytes(b"")
    for chunk in (0, 2):
        damage_chunk(tmp_path / "4.h5", "y", chunk)
    outputs = {
        "x": {"from": "x", "normalize": "mean_std"},
        "y": {"from": "y"},
        "c": {"from": "cam"},
    }
    return {"data": ".", "layout": "file", "time": "time", "outputs": outputs}, [
        "1.h5: cam: row 2: ",
        "1.h5: time: the clock runs backwards at row 13",
        "1.h5: x: no such dataset",
        "2.h5 is empty",
        "3.h5: cam: row 33: ",
        "3.h5: cam: row 5: ",
        "4.h5: y: cannot read rows 0 to 9",
        "4.h5: y: cannot read rows 20 to 29",
        "5.h5: x has rows of shape [4]",
    ]


def assert_faults(found, wanted):
    assert len(found) == len(wanted), found
    for fault, words in zip(sorted(found), wanted, strict=True):
        assert words in fault


def test_every_fault_at_any_thread_count(spoilt, tmp_path):
    spec, faults = spoilt
    one, many = (check(tmp_path, spec, "--threads", n, status=1) for n in (1, 5))
    assert_faults(lines(one, "fault"), faults)
    assert one.stdout == many.stdout and "9 faults" in one.stderr


def test_skip_passes_over_what_indexing_finds(spoilt, tmp_path):
    spec, faults = spoilt
    result = check(tmp_path, spec | {"bad_episodes": "skip"}, status=1)
    assert_faults(lines(result, "skipped"), [faults[2], faults[3], faults[8]])
    assert_faults(lines(result, "fault"), faults[4:8])


def test_rows_that_the_library_reads(tmp_path):
    storage = {"chunks": (100, 3), "compression": "gzip", "scaleoffset": 3}
    path = write(tmp_path / "a.h5", {"x": stamped(0, 400)}, **storage)
    damage_chunk(path, "x", 1)
    result = check(tmp_path, {"data": path, "outputs": {"x": {"from": "x"}}}, status=1)
    (fault,) = lines(result, "fault")
    assert "cannot read rows 100 to 100" in fault and "nor the next 99 rows" in fault


def test_many_faults_of_a_kind_are_counted(tmp_path):
    spec = write_demos(tmp_path / "a.h5", [3] * 50) | {"layout": {"groups": "data/*"}}
    spec["outputs"]["x"]["from"] = "z"
    result = check(tmp_path, spec, status=1)
    assert len(lines(result, "fault")) == 21 and "and 30 more" in result.stdout
    assert "50 faults" in result.stderr
    assert len(lines(check(tmp_path, spec, "--all", status=1), "fault")) == 50


def test_nan_is_a_warning_unless_strict(tmp_path):
    x = stamped(0, 30)
    x[[4, 9], 1], x[-1] = np.nan, np.nan
    spec = {"data": write(tmp_path / "a.h5", {"x": x}), "outputs": {"x": {"from": "x"}}}
    (warning,) = lines(check(tmp_path, spec), "warning")
    assert "a.h5: x: row 4 holds NaN" in warning and "2 rows" in warning
    check(tmp_path, spec, "--strict", status=1)
    spec["streams"] = {"x": {"columns": [0, 2]}}
    assert not lines(check(tmp_path, spec, "--strict"), "warning")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"step": [0]}, r"line \d+: unknown key 'step'"),
        ({"hz": 10}, r"line \d+: steps in Hz need a rate"),
        ({"rotation": "rot6d"}, r"line \d+: .*kind"),
    ],
)
def test_a_fault_in_the_spec(more, words, tmp_path):
    spec = write_demos(tmp_path / "a.h5", [5])
    spec["outputs"]["x"] |= more
    result = check(tmp_path, spec, status=1)
    assert not result.stdout and re.search(f"spec.yaml, {words}", result.stderr)


def noise(rng, *shape, most=256, dtype="u1"):
    return rng.integers(0, most, (40, *shape)).astype(dtype)


def as_jpegs(frames):
    return ragged([encode(frame) for frame in frames])


FRAMES = {
    "raw": (lambda rng: noise(rng, 200, 200, 3), np.asarray),
    "rgba": (lambda rng: noise(rng, 16, 24, 4), np.asarray),
    "jpeg": (lambda rng: noise(rng, 16, 24, 3), as_jpegs),
    "channels first": (lambda rng: noise(rng, 3, 16, 24), np.asarray),
    "float depth": (lambda rng: noise(rng, 16, 24, dtype="f4"), np.asarray),
    "uint16 depth": (lambda rng: noise(rng, 16, 24, 1, dtype="u2"), np.asarray),
    "labels": (lambda rng: noise(rng, 16, 24, most=3), np.asarray),
    "points": (lambda rng: noise(rng, 100, 3, dtype="f4"), np.asarray),
}


@pytest.mark.parametrize("form", FRAMES)
def test_an_episode_whose_frames_show_nothing_is_named(form, tmp_path):
    make, store = FRAMES[form]
    sound = make(np.random.default_rng(0))
    late = sound.copy()
    late[:-1] = 0
    episodes = [sound, 0 * sound, late, 0 * sound + 90, sound[[7] * 40], late[::-1]]
    path = write(tmp_path / "a.h5", {f"demo_{e}/cam": store(x) for e, x in enumerate(episodes)})
    spec = {"data": path, "outputs": {"x": {"from": "cam"}}}
    assert lines(check(tmp_path, spec), "warning") == [
        f"{path}: demo_{e}/cam: every frame of episode 'demo_{e}' {words} (rows 0 to 39)"
        for e, words in ((1, "is black"), (3, "is all one value"), (4, "is the same"))
    ]
    assert "3 warnings" in check(tmp_path, spec, "--strict", status=1).stderr


def test_a_covered_lens_and_a_green_screen_in_flat_arrays(tmp_path):
    rng = np.random.default_rng(0)
    green = np.broadcast_to(np.uint8([0, 135, 0]), (40, 16, 24, 3))
    frames = np.concatenate([noise(rng, 16, 24, 3), noise(rng, 16, 24, 3, most=5), green])
    path = write(tmp_path / "a.h5", {"cam": frames, "episode_ends": np.array([40, 80, 120])})
    found = lines(check(tmp_path, {"data": path, "outputs": {"x": {"from": "cam"}}}), "warning")
    assert [text.partition("cam: ")[2] for text in found] == [
        "every frame of episode 'episode_1' is black (rows 40 to 79)",
        "every frame of episode 'episode_2' is all one value (rows 80 to 119)",
    ]


def resampled(folder, x, hz, anchors, **stream):
    data = write(folder / "a.h5", {"x": x})
    outputs = {"x": {"from": "x"}}
    return {
        "data": data,
        "hz": hz,
        "streams": {"x": stream},
        "anchors": anchors,
        "outputs": outputs,
    }


def test_what_was_recognised_is_listed(tmp_path):
    x = np.c_[stamped(0, 60), families.quaternions(np.random.default_rng(0), 60)]
    report = check(tmp_path, resampled(tmp_path, x, 20, {"hz": 30}), "--strict").stdout
    assert re.search(r'\nRecognised\n  x holds a quaternion.*\{"3:7": quat\}\n\n', report)
    declared = resampled(tmp_path, x, 20, {"hz": 30}, kinds={"3:7": "quat_xyzw"})
    assert "Recognised" not in check(tmp_path, declared).stdout


@pytest.mark.parametrize(
    ("x", "hz", "words", "mend"),
    [
        (
            np.c_[np.arange(60.0), np.repeat([-1, 1], 30)],
            30,
            "two values in column 1",
            {"kinds": {"1": "discrete"}},
        ),
        (np.repeat([0.04, 0, 0.04], 20), 15, "two values in column 0", {"interp": "previous"}),
        (np.sin(2 * np.pi * 49 * np.arange(2000) / 1000), 1000, "aliases", {"interp": "mean"}),
        (np.sin(2 * np.pi * 90 * np.arange(2000) / 333), 333, "aliases", {"interp": "mean"}),
    ],
)
def test_a_blended_gripper_and_a_stream_that_aliases_are_named(x, hz, words, mend, tmp_path):
    spec = resampled(tmp_path, x, hz, {"hz": 50})
    (warning,) = lines(check(tmp_path, spec), "warning")
    assert warning.startswith("x ") and words in warning
    check(tmp_path, spec, "--strict", status=1)
    check(tmp_path, resampled(tmp_path, x, hz, {"hz": 50}, **mend), "--strict")
    check(tmp_path, resampled(tmp_path, x, hz, {"hz": hz}), "--strict")


@pytest.fixture
def dropout(tmp_path):
    """Four seconds at 100 Hz, of which the second is lost, and a mode that was last set at 1 s."""
    time = np.delete(np.arange(400) / 100, np.s_[100:200])
    arrays = {"x": np.sin(time), "t": time, "mode": np.arange(2), "set": np.arange(2.0)}
    return {
        "data": write(tmp_path / "a.h5", arrays),
        "streams": {"x": {"time": "t"}, "mode": {"time": "set", "latched": True}},
        "anchors": {"hz": 20},
        "outputs": {"x": {"from": "x"}, "mode": {"from": "mode"}},
    }


@pytest.mark.parametrize("command", ["check", "stats", "preview"])
def test_a_doubt_is_accepted_by_a_flag(command, dropout, tmp_path):
    arguments = [
        command,
        save(tmp_path, dropout),
        *["-o", tmp_path / "a.html"] * (command == "preview"),
    ]
    for flags in ([], ["--accept", "short_stream"]):
        result = succeed(*arguments, *flags, status=1)
        assert "accept: [hidden_padding]" in result.stdout + result.stderr
    succeed(*arguments, "--accept", "hidden_padding", "--accept", "short_stream")
    assert "'padding' is no KIND" in succeed(*arguments, "--accept", "padding", status=2).stderr


def test_a_doubt_about_all_episodes_is_one_fault(sample_data, tmp_path):
    data, outputs = sample_data / "d4rl/fetchpush.hdf5", {"x": {"from": "observations"}}
    spec = {"data": data, "hz": 25, "anchors": {"hz": 10}, "outputs": outputs}
    (fault,) = lines(check(tmp_path, spec, status=1), "fault")
    assert '{"11:14": euler_xyz}' in fault


def test_samples_and_padding_follow_the_anchors_that_are_kept(dropout, tmp_path, read_epoch):
    dropout["anchors"]["complete"] = ["x"]
    dropout["outputs"] |= {
        name: {"from": source, "steps": {"count": 8}}
        for name, source in (("xs", "x"), ("modes", "mode"))
    }
    report, batch = check(tmp_path, dropout).stdout, read_epoch(dropout)
    kept = np.r_[0:20, 40:80]
    is_lost = ~np.isin(kept[:, None] + np.arange(8), kept)
    assert_array_equal(batch["xs_is_pad"], is_lost)
    assert "60 samples" in report and "previous, latched" in report
    assert re.search(rf"  xs .* {100 * is_lost.mean():.3g}% padding", report)
    assert re.search(rf"  modes .* {100 * 28 / 480:.3g}% padding", report)

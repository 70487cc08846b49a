"""`robocached resample` loses nothing and leaves no half file, whatever goes wrong."""

import os
import re
import resource
import signal
import subprocess

import h5py
import numpy as np
import pytest

from support import COMMAND, families
from support.daemon import program_environment, run, wait_for
from support.files import stamped, write
from support.resampled import assert_same_contents, record_of, resample

RATE = ("--from-hz", 10)
ROWS = np.arange(6.0)


def start(source, output, **options):
    command = [COMMAND, "resample", source, "--from-hz", "10", "--hz", "13", "-o", output]
    return subprocess.Popen(
        [*command, "--cpu", "--threads", "2"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=program_environment(),
        **options,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Some files that take a moment each, and what they should become."""
    root, rng = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    arrays = {"x": rng.random((60, 999)), "cam": rng.integers(0, 40, (60, 96, 96, 3), "u1")}
    first = write(root / "in/e0.h5", arrays, compression="gzip")
    for i in range(1, 12):
        (root / f"in/e{i}.h5").write_bytes(first.read_bytes())
    resample(root / "in", root / "wanted", *RATE, hz=13)
    return root


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_folder_carries_on(folder, tmp_path, death):
    with start(folder / "in", tmp_path) as process:
        wait_for(lambda: list(tmp_path.glob("e*.h5")))
        process.send_signal(death)
        assert process.wait() == (-death if death == signal.SIGKILL else 1)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("e*.h5")}
    assert len(finished) < 12 and (death == signal.SIGKILL or not list(tmp_path.glob(".*")))
    result = resample(folder / "in", tmp_path, *RATE, hz=13)
    assert result.stdout.startswith(f"{len(finished)} file")
    assert all(path.stat().st_mtime_ns == time for path, time in finished.items())
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(folder / "in"))
    for path in tmp_path.iterdir():
        assert_same_contents(folder / "wanted" / path.name, path)


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.95])
@pytest.mark.parametrize("family", ["robomimic", "ALOHA", "RoboMIND"])
def test_a_full_disk_leaves_nothing(tmp_path, family, share):
    source = families.make(family, tmp_path / "in")[0].file
    resample(source, tmp_path / "whole.h5", *RATE, hz=13)
    room = int(share * (tmp_path / "whole.h5").stat().st_size)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with start(source, tmp_path / "out/b.h5", preexec_fn=limit) as process:
        said = process.stderr.read()
    assert process.returncode == 1, said
    assert said == f"robocached: error: cannot write {tmp_path}/out/b.h5: File too large\n"
    assert not os.listdir(tmp_path / "out")


def test_an_input_is_never_overwritten(tmp_path):
    source = write(tmp_path / "in/a.h5", {"x": ROWS})
    linking = write(tmp_path / "linking.h5", {})
    with h5py.File(linking, "a") as file:
        file["x"] = h5py.ExternalLink("in/a.h5", "/x")
    os.link(source, tmp_path / "hard.h5")
    (tmp_path / "soft").symlink_to("in")
    (tmp_path / "s.yaml").write_text("data: in/a.h5\nhz: 10")
    before = source.read_bytes()
    for origin, output in [
        (source, source),
        (source, tmp_path / "in"),
        (source, tmp_path / "hard.h5"),
        (source, tmp_path / "soft/a.h5"),
        (linking, source),
        (source, tmp_path / "new/../in/a.h5"),
        (tmp_path / "in", tmp_path / "new/../in"),
        (tmp_path / "in", tmp_path / "soft"),
        (tmp_path / "in", tmp_path / "in/new/deeper"),
        (tmp_path / "s.yaml", tmp_path / "s.yaml"),
    ]:
        flags = () if origin.suffix == ".yaml" else RATE
        assert "input" in resample(origin, output, *flags, "--force", hz=5, status=2).stderr
    assert source.read_bytes() == before and os.listdir(tmp_path / "in") == ["a.h5"]


def test_other_files_are_overwritten_only_by_force(tmp_path):
    source, output = write(tmp_path / "in/a.h5", {"x": ROWS}), tmp_path / "out/a.h5"
    resample(source.parent, output.parent, *RATE, hz=5)
    for origin, target, hz in ((source, output, 5), (source.parent, output.parent, 20)):
        assert "--force" in resample(origin, target, *RATE, hz=hz, status=1).stderr
    write(source, {"x": ROWS + 1})
    assert "--force" in resample(source.parent, output.parent, *RATE, hz=5, status=1).stderr
    assert record_of(output)["hz"] == 5
    resample(source.parent, output.parent, *RATE, "--force", hz=20)
    assert record_of(output)["hz"] == 20


def test_a_file_that_links_to_others_is_never_taken_as_done(tmp_path):
    write(tmp_path / "other.h5", {"x": ROWS})
    with h5py.File(write(tmp_path / "in/a.h5", {}), "a") as file:
        file["x"] = h5py.ExternalLink("../other.h5", "/x")
    resample(tmp_path / "in", tmp_path / "out", *RATE, hz=10)
    write(tmp_path / "other.h5", {"x": ROWS + 1})
    assert (
        "linked files" in resample(tmp_path / "in", tmp_path / "out", *RATE, hz=10, status=1).stderr
    )
    resample(tmp_path / "in", tmp_path / "out", *RATE, "--force", hz=10)
    assert_same_contents(tmp_path / "in/a.h5", tmp_path / "out/a.h5")


def test_bad_episodes_are_an_error_or_left_out_by_name(tmp_path):
    source = families.make("robomimic", tmp_path / "in")[0].file
    with h5py.File(source, "a") as file:
        del file["data/demo_1/states"]
        file["data/demo_1/states"] = np.zeros((5, 9))
    said = resample(tmp_path / "in", tmp_path / "out", hz=10, status=1).stderr
    assert "demo.hdf5: data/demo_1/actions has 31 rows and data/demo_1/states has 5" in said
    assert not os.listdir(tmp_path / "out")
    (tmp_path / "in/empty.h5").touch()
    said = resample(tmp_path / "in", tmp_path / "out", "--skip-bad", hz=10).stderr
    assert "skipped demo_1" in said and "empty.h5 is empty" in said
    assert record_of(tmp_path / "out/demo.hdf5")["skipped"] == ["demo_1"]
    with h5py.File(tmp_path / "out/demo.hdf5") as file:
        assert list(file["data"]) == ["demo_0", "demo_2"] and file["data"].attrs["total"] == 18
        assert list(file["mask/train"]) == [b"demo_0", b"demo_2"] and len(file["mask/valid"]) == 0


def test_a_bad_episode_among_suffixes_is_left_out(tmp_path):
    arrays = {f"{name}_{e}": stamped(e, 6) for name in ("x", "actions") for e in range(3)}
    source = write(tmp_path / "a.h5", arrays | {"x_1": stamped(1, 2)})
    resample(source, tmp_path / "b.h5", *RATE, "--skip-bad", hz=5)
    with h5py.File(tmp_path / "b.h5") as file:
        assert sorted(file) == ["actions_0", "actions_2", "x_0", "x_2"]


@pytest.mark.parametrize(
    ("arrays", "spec", "message"),
    [
        ({}, "", "a.h5 states no rate; give .* --from-hz"),
        ({"t": ROWS[::-1]}, "time: t", "a.h5: t: the clock runs backwards at row 1"),
        ({"t": np.arange(6)}, "time: {path: t, unit: s}", "t: resolves only 1 s, so it cannot"),
        ({"t": ROWS, "y": ROWS}, "streams: {x: {time: t}}", "a.h5: y has no clock"),
        ({"n": np.arange(6)}, "hz: 1\nstreams: {n: {interp: linear}}", "line 3: .* stays int64"),
        ({}, "hz: 1\nstreams: {x: {kinds: {'0:4': quat_xyzw}}}", "line 3: "),
        ({}, "hz: 1\nstreams: {x: {}, z: {path: x, latency: 1}}", "'x' and 'z' take the same"),
        (
            {},
            "hz: 1\nstreams: {x: {kinds: {0: angle}}, z: {path: x, kinds: {0: discrete}}}",
            "same",
        ),
        ({}, "hz: 1\nstreams: {x: {}, z: {path: x, tolerance: 0.3}}", "'x' and 'z' take the same"),
        ({}, "hz: 1\nstreams: {xx: {}}", "xx: no such dataset; the nearest name is 'x'"),
    ],
)
def test_what_cannot_be_resampled_is_named(tmp_path, arrays, spec, message):
    write(tmp_path / "a.h5", {"x": ROWS} | arrays)
    (tmp_path / "s.yaml").write_text(f"data: a.h5\n{spec}")
    said = resample(tmp_path / "s.yaml", tmp_path / "b.h5", hz=5, status=1).stderr
    assert re.search(message, said), said
    assert sorted(os.listdir(tmp_path)) == ["a.h5", "s.yaml"]


def test_references_and_missing_sources_are_refused(tmp_path):
    with h5py.File(tmp_path / "scales.h5", "w") as file:
        file["x"], file["t"] = ROWS, ROWS
        file["x"].dims[0].attach_scale(file["t"])
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file["actions"] = ROWS
        layout = h5py.VirtualLayout((2,), "f4")
        layout[:] = h5py.VirtualSource("gone.h5", "x", (2,))
        file.create_virtual_dataset("other", layout)
    for name, message in (("scales", "object references"), ("virtual", "other: is a virtual")):
        said = resample(tmp_path / f"{name}.h5", tmp_path / "b.h5", *RATE, hz=5, status=1).stderr
        assert message in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs a PATH or SPEC"),
        ("a.h5 -o b.h5", "--hz F"),
        ("a.h5 --hz 0 -o b.h5", "'0' is no F for --hz"),
        ("a.h5 --hz 5 -o b.h5 --from-hz 5 --time t", "not both"),
        ("a.h5 --hz 5 -o b.h5 --unit ms", "--time, which is missing"),
        ("s.yaml --hz 5 -o b.h5 --from-hz 5", "with a spec"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run("resample", *arguments.split())
    assert result.returncode == 2 and message in result.stderr and not result.stdout


def test_a_terminal_gets_a_progress_bar(folder, tmp_path):
    ours, theirs = os.openpty()
    command = [COMMAND, "resample", folder / "in", "--from-hz", "10", "--hz", "13", "--cpu"]
    subprocess.run(
        [*command, "-o", tmp_path], stderr=theirs, env=program_environment(), check=True, timeout=60
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert re.search(r"Resampling \[[#.]{30}\] +\d+%", shown) and shown.endswith("\r\x1b[K")

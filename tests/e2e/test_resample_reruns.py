"""A run of `robocached resample` that follows its advice carries on, and redoes what changes."""

import json

import h5py
import numpy as np
import pytest

from support.files import write
from support.resampled import assert_same_contents, record_of, resample

ROWS = np.arange(40.0)[:, None] ** 2
FRAMES = np.zeros((20, 4, 4, 3), "u1")


@pytest.fixture
def folder(tmp_path):
    class Folder:
        source, output = tmp_path / "in", tmp_path / "out"

        def write(self, *episodes):
            for e, arrays in enumerate(episodes):
                write(self.source / f"e{e}.h5", {"action": ROWS + e} | arrays, {"/": {"fps": 20}})

        def run(self, *flags, status=0, hz=10):
            """Gives what was said, and the files that were written."""
            before = {path: path.stat().st_ino for path in self.output.glob("*.h5")}
            result = resample(
                self.source, self.output, "--threads", 1, *flags, hz=hz, status=status
            )
            new = [p.stem for p in self.output.glob("*.h5") if before.get(p) != p.stat().st_ino]
            return result.stderr, sorted(new)

        def assert_as_if_anew(self, *flags, hz=10):
            resample(self.source, anew := tmp_path / "anew", *flags, hz=hz)
            assert sorted(p.name for p in anew.iterdir()) == sorted(
                p.name for p in self.output.iterdir()
            )
            for path in anew.glob("*.h5"):
                assert_same_contents(path, self.output / path.name)

    return Folder()


@pytest.mark.parametrize(
    ("arrays", "flags"),
    [
        ({"cam": FRAMES}, ("--copy", "cam")),
        ({"delta_q": ROWS}, ("--accept", "undeclared_increment")),
    ],
)
def test_following_the_advice_carries_on(arrays, flags, folder):
    folder.write({}, {}, arrays, {})
    said, written = folder.run(status=1)
    assert " ".join(flags) in said.replace("'", "") and written == ["e0", "e1"]
    assert folder.run(*flags)[1] == ["e2", "e3"]
    assert folder.run(*flags)[1] == []
    folder.assert_as_if_anew(*flags)


def test_skipping_carries_on(folder):
    folder.write({}, {"delta_q": ROWS}, {})
    assert folder.run(status=1)[1] == ["e0"]
    assert folder.run("--skip-bad")[1] == ["e2"]
    assert folder.run("--skip-bad", "--accept", "undeclared_increment")[1] == ["e1"]


def test_only_the_files_that_a_new_copy_changes_are_redone(folder):
    folder.write({"table": ROWS}, {}, {"cam": FRAMES})
    assert folder.run(status=1)[1] == ["e0", "e1"]
    flags = ("--copy", "cam", "--copy", "table")
    assert folder.run(*flags)[1] == ["e0", "e2"]
    folder.assert_as_if_anew(*flags)
    assert folder.run(*flags, "--copy", "e1.h5")[1] == ["e1"]
    assert (folder.output / "e1.h5").read_bytes() == (folder.source / "e1.h5").read_bytes()


def test_episodes_that_were_left_out_come_back_with_their_lengths(folder):
    for e, name in enumerate(("delta_q", "q")):
        arrays = {"traj_0/actions": ROWS, "traj_1/actions": ROWS, f"traj_1/{name}": ROWS}
        write(folder.source / f"e{e}.h5", arrays, {"/": {"fps": 20}})
        listed = [{"episode_id": i, "elapsed_steps": 40} for i in range(2)]
        (folder.source / f"e{e}.json").write_text(json.dumps({"episodes": listed}))
    folder.run("--skip-bad")
    assert record_of(folder.output / "e0.h5")["skipped"] == ["traj_1"]
    assert folder.run("--skip-bad", "--accept", "undeclared_increment")[1] == ["e0"]
    listed = json.loads((folder.output / "e0.json").read_text())["episodes"]
    assert [episode["elapsed_steps"] for episode in listed] == [20, 20]


def test_a_run_that_carries_on_judges_by_the_finished_files_too(folder):
    wrapping = (np.linspace(0, 12, 40) + np.pi) % (2 * np.pi) - np.pi
    folder.write({"h": wrapping}, {"h": np.linspace(0, 1, 40)})
    folder.run(hz=30)
    recognised = record_of(folder.output / "e1.h5")["recognised"]
    assert recognised == {"h": {"kinds": {"0:1": "angle"}}}
    (folder.output / "e1.h5").unlink()
    assert folder.run(hz=30)[1] == ["e1"]
    assert record_of(folder.output / "e1.h5")["recognised"] == recognised


def test_a_new_file_that_changes_a_decision_has_the_others_redone(folder):
    times = np.arange(40) / 20
    folder.write({"t": times})
    folder.run("--time", "t")
    write(folder.source / "e1.h5", {"action": ROWS, "t": times + 5 * (times > 1)})
    assert folder.run("--time", "t")[1] == ["e0", "e1"]
    folder.assert_as_if_anew("--time", "t")


def test_a_file_that_was_changed_since_is_not_overwritten(folder):
    folder.write({"table": ROWS}, {})
    folder.run()
    for name in ("e0.h5", "e1.h5"):
        with h5py.File(folder.output / name, "a") as file:
            file["notes"] = "mine"
    assert folder.run()[1] == []
    said, written = folder.run("--copy", "table", status=1)
    assert "e0.h5 must be made again, but has been changed" in said and written == []
    assert folder.run("--copy", "table", "--force")[1] == ["e0"]


def test_a_foreign_file_is_not_overwritten(folder):
    folder.write({}, {"cam": FRAMES})
    folder.run(status=1)
    write(folder.output / "e1.h5", {"mine": ROWS})
    said, written = folder.run("--copy", "cam", status=1)
    assert "e1.h5 exists, and was not made from this input" in said and written == []


def test_the_threads_change_no_decision(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {f"demo_{e}/h": (rng.random() + np.arange(30) / 3) % (2 * np.pi) for e in range(50)}
    source = write(tmp_path / "a.h5", arrays, {"/": {"fps": 20}})
    records = []
    for threads in (1, 5):
        resample(source, tmp_path / f"{threads}.h5", "--threads", threads, hz=30)
        records.append(record_of(tmp_path / f"{threads}.h5") | {"written_ns": 0})
    assert records[0] == records[1] and records[0]["recognised"]
    assert_same_contents(tmp_path / "1.h5", tmp_path / "5.h5")

"""A holdout refuses data that holds one recording twice."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest

from support.c_client import Fault, Status
from support.files import write
from support.resampled import RECORD, record_of, resample


def record(path, seed=0, whole_file=False):
    rows = np.random.default_rng(seed).normal(size=(4, 21, 3))
    arrays = {"x": rows[0]} if whole_file else {f"data/demo_{e}/x": rows[e] for e in range(4)}
    return write(path, arrays, {"/": {"fps": 20}})


def copy_at(source, path, hz=10):
    resample(source, path, hz=hz)
    return path


def age_record(path):
    """To version 1, which has no digest."""
    old = record_of(path) | {"version": 1}
    del old["source"]["digest"], old["source_array"]
    with h5py.File(path, "a") as file:
        file.attrs[RECORD] = json.dumps(old)
    return path


@pytest.fixture
def hold_out(connect_cpu):
    def warnings_of(*data, part="val"):
        holdout = {"fraction": 0.5, "part": part}
        spec = {"data": data, "holdout": holdout, "outputs": {"x": {"from": "x"}}}
        with connect_cpu(spec) as client:
            return client.warnings

    return warnings_of


@pytest.mark.parametrize("part", ["train", "val"])
@pytest.mark.parametrize("whole_file", [False, True])
def test_a_file_beside_its_resampled_copy(whole_file, part, tmp_path, hold_out):
    copy_at(record(tmp_path / "a.h5", whole_file=whole_file), tmp_path / "slow.h5")
    message = r"line \d+: .*a\.h5 and .*slow\.h5 both hold .* one is a resampled copy of the other"
    with pytest.raises(Fault, match=message) as fault:
        hold_out(tmp_path, part=part)
    assert fault.value.status == Status.SPEC


def test_copies_of_copies_wherever_they_have_gone(tmp_path, hold_out):
    source = record(tmp_path / "raw/a.h5")
    half = copy_at(source.parent, tmp_path / "half") / "a.h5"
    quarter, fifth = copy_at(half, tmp_path / "b.h5", 5), copy_at(source, tmp_path / "c.h5", 4)
    moved = shutil.copyfile(source, tmp_path / "renamed.hdf5")
    for data, reason in [
        ((source, quarter), "one is a resampled copy of the other"),
        ((half.parent, moved), "one is a resampled copy of the other"),
        ((half, quarter), "they are resampled copies of one file"),
        ((quarter, fifth), "they are resampled copies of one file"),
        ((source, moved), "one is a copy of the other"),
    ]:
        with pytest.raises(Fault, match=f"both hold demo_0, since {reason}"):
            hold_out(*data)
    with pytest.raises(Fault, match=r"data lists demo_0 in .*a\.h5 twice"):
        hold_out(source, source.parent)


@pytest.mark.parametrize("whole_file", [False, True])
def test_a_source_that_has_changed_since_it_was_resampled(whole_file, tmp_path, hold_out):
    source = record(tmp_path / "raw/a.h5", whole_file=whole_file)
    before = copy_at(source, tmp_path / "before.h5")
    with h5py.File(source, "a") as file:
        file.attrs["note"] = "checked" * 2000
    after = copy_at(source, tmp_path / "after.h5", 5)
    moved = source.parent.rename(tmp_path / "moved")
    for data in ((moved, before), (before, after)):
        with pytest.raises(Fault, match=r"both hold .* resampled cop"):
            hold_out(*data)
    assert hold_out(record(tmp_path / "other/a.h5", 1, whole_file), before) == []


def test_other_recordings_of_the_same_name_size_and_date_pass(tmp_path, hold_out):
    a, b = (record(tmp_path / f"task_{seed}/episode_0.hdf5", seed) for seed in range(2))
    os.utime(b, ns=(0, a.stat().st_mtime_ns))
    assert a.stat().st_size == b.stat().st_size
    slow = copy_at(b, tmp_path / "slow/episode_0.hdf5", 19)
    assert hold_out(a, b) == hold_out(a, slow) == []


def test_large_files_that_differ_in_one_number_pass(tmp_path, hold_out):
    rows = np.zeros((1 << 17, 4), np.float32)
    write(tmp_path / "a.h5", {"x": rows})
    rows[2000, 0] = 1
    write(tmp_path / "b.h5", {"x": rows})
    assert hold_out(tmp_path) == []


def test_copies_that_share_no_episode_pass(tmp_path, hold_out):
    source = record(tmp_path / "a.h5")
    slow = copy_at(source, tmp_path / "b.h5")
    assert hold_out({"path": source, "select": [0, 1]}, {"path": slow, "select": [2, 3]}) == []


def test_a_record_of_version_1_is_judged_by_size_name_and_date(tmp_path, hold_out):
    source = record(tmp_path / "raw/a.h5")
    old = age_record(copy_at(source, tmp_path / "old.h5"))
    for other in (source.parent.rename(tmp_path / "moved"), copy_at(old, tmp_path / "new.h5", 5)):
        with pytest.raises(Fault, match="both hold demo_0"):
            hold_out(other, old)
    os.utime(tmp_path / "moved/a.h5", (0, 0))
    (warning,) = hold_out(tmp_path / "moved", old)
    assert "old.h5 may be a resampled copy" in warning
    with h5py.File(tmp_path / "moved/a.h5", "a") as file:
        file["mask/train"] = np.array([b"demo_0"] * 2000)
    assert hold_out(tmp_path / "moved", old) == [warning]
    assert hold_out(record(tmp_path / "b.h5", 1), old) == []

"""A resampled file with a record of version 1 or 2 keeps its meaning.

In v1, source.h5 was itself resampled to 20 Hz and then given a bad episode. resampled.h5 is what
FLAGS made of it at 8 Hz. Only their records state their rates. In v2, source.h5 has stamps with a
gap, and resampled.h5 is what FLAGS_2 made of it at 8 Hz.
"""

import json
import os
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT
from support.resampled import RECORD, assert_same_contents, at_times, record_of, resample, slerped

GOLDEN = ROOT / "tests/golden/resampled/v1"
FLAGS = ("--skip-bad", "--copy", "limits")
GOLDEN_2 = ROOT / "tests/golden/resampled/v2"
FLAGS_2 = ("--time", "t", "--accept", "undeclared_increment", "--copy", "limits")


def test_the_record_says_how_it_was_made():
    record = record_of(GOLDEN / "resampled.h5")
    assert record.pop("earlier") == record_of(GOLDEN / "source.h5")
    assert json.loads(record.pop("settings")) == {"data": ".", "bad_episodes": "skip"}
    assert record.pop("program").startswith("robocached ")
    size = (GOLDEN / "source.h5").stat().st_size
    assert record == {
        "version": 1,
        "hz": 8,
        "copy": ["limits"],
        "source": {"name": "source.h5", "bytes": size, "modified_ns": 1_700_000_000 * 10**9},
        "skipped": ["demo_1"],
        "linked": False,
    }


def test_a_loader_reads_it_at_the_records_rate(connect_cpu):
    spec = {"data": GOLDEN / "resampled.h5", "outputs": {k: {"from": k} for k in ("actions", "n")}}
    with connect_cpu(spec) as client:
        assert client.episode_names() == ["demo_0"]
        got = client.epoch()
    ticks = np.arange(9) / 8
    assert_allclose(got["timestamp"], ticks)
    with h5py.File(GOLDEN / "source.h5") as file:
        old, times = file["data/demo_0"], np.arange(21) / 20
        assert_allclose(got["actions"], at_times(old["actions"][()], times, ticks, "linear"), 1e-6)
        assert_array_equal(got["n"], at_times(old["n"][()], times, ticks, "previous"))


def as_left(golden, tmp_path):
    """As the run that wrote the sample left them."""
    for folder, name in (("in", "source.h5"), ("out", "resampled.h5")):
        (tmp_path / folder).mkdir()
        shutil.copyfile(golden / name, tmp_path / folder / "source.h5")
    os.utime(tmp_path / "in/source.h5", (1_700_000_000,) * 2)
    return tmp_path / "in", tmp_path / "out"


@pytest.fixture
def folders(tmp_path):
    return as_left(GOLDEN, tmp_path)


def test_it_does_not_count_as_done_but_equals_a_new_one(folders, tmp_path):
    said = resample(*folders, *FLAGS, hz=8, status=1).stderr
    assert "made by an earlier robocached" in said and "--force" in said
    resample(folders[0], tmp_path / "new", *FLAGS, hz=8)
    assert_same_contents(GOLDEN / "resampled.h5", tmp_path / "new/source.h5")


def test_a_later_record_is_not_taken_as_done(folders):
    with h5py.File(folders[1] / "source.h5", "a") as file:
        file.attrs[RECORD] = json.dumps(json.loads(file.attrs[RECORD]) | {"version": 3})
    assert "made by a later robocached" in resample(*folders, *FLAGS, hz=8, status=1).stderr


def test_version_2_says_what_was_recognised():
    record = record_of(GOLDEN_2 / "resampled.h5")
    assert json.loads(record.pop("settings")) == {"data": ".", "time": {"path": "t"}}
    assert record.pop("program").startswith("robocached ") and record.pop("written_ns") > 0
    assert len(record.pop("plan")) == len(record["source"].pop("digest")) == 16
    size = (GOLDEN_2 / "source.h5").stat().st_size
    assert record == {
        "version": 2,
        "hz": 8,
        "copy": ["limits"],
        "accept": ["undeclared_increment"],
        "skip_bad": False,
        "source": {"name": "source.h5", "bytes": size, "modified_ns": 1_700_000_000 * 10**9},
        "recognised": {
            "q": {"kinds": {"0:4": "quat"}},
            "next_q": {"role": "next", "of": "q"},
            "rewards": {"kinds": {"0:1": "increment"}},
            "frame_index": {"role": "counter"},
        },
        "totals": {
            "episodes": 1,
            "rows_before": 21,
            "rows_after": 17,
            "hz_before": pytest.approx(20),
        },
        "skipped": [],
        "linked": False,
        "earlier": None,
    }


def test_a_loader_reads_version_2_with_its_padding(connect_cpu):
    spec = {"data": GOLDEN_2 / "resampled.h5", "outputs": {"q": {"from": "q", "mask": True}}}
    with connect_cpu(spec) as client:
        got = client.epoch()
    ticks = np.arange(17) / 8
    in_gap = (ticks > 0.45) & (ticks < 1.5)
    assert_allclose(got["timestamp"], ticks)
    assert_array_equal(got["q_is_pad"].ravel(), in_gap)
    with h5py.File(GOLDEN_2 / "source.h5") as file:
        wanted = slerped(file["q"][()], file["t"][()], np.where(in_gap, 0.45, ticks))
    assert_allclose(got["q"], wanted, atol=1e-6)


def test_version_2_counts_as_done_and_equals_a_new_one(tmp_path):
    source, output = as_left(GOLDEN_2, tmp_path)
    assert resample(source, output, *FLAGS_2, hz=8).stdout == "1 file had been done before.\n"
    resample(source, tmp_path / "new", *FLAGS_2, hz=8)
    assert_same_contents(GOLDEN_2 / "resampled.h5", tmp_path / "new/source.h5")

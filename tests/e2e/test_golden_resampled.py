"""A resampled file with a record of version 1 keeps its meaning.

source.h5 was itself resampled to 20 Hz and then given a bad episode. resampled.h5 is what FLAGS
made of it at 8 Hz. Only their records state their rates.
"""

import json
import os
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT
from support.resampled import RECORD, assert_same_contents, at_times, record_of, resample

GOLDEN = ROOT / "tests/golden/resampled/v1"
FLAGS = ("--skip-bad", "--copy", "limits")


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


@pytest.fixture
def folders(tmp_path):
    """As the run that wrote the sample left them."""
    for folder, name in (("in", "source.h5"), ("out", "resampled.h5")):
        (tmp_path / folder).mkdir()
        shutil.copyfile(GOLDEN / name, tmp_path / folder / "source.h5")
    os.utime(tmp_path / "in/source.h5", (1_700_000_000,) * 2)
    return tmp_path / "in", tmp_path / "out"


def test_it_does_not_count_as_done_but_equals_a_new_one(folders, tmp_path):
    said = resample(*folders, *FLAGS, hz=8, status=1).stderr
    assert "made by an earlier robocached" in said and "--force" in said
    resample(folders[0], tmp_path / "new", *FLAGS, hz=8)
    assert_same_contents(GOLDEN / "resampled.h5", tmp_path / "new/source.h5")


def test_a_later_record_is_not_taken_as_done(folders):
    with h5py.File(folders[1] / "source.h5", "a") as file:
        file.attrs[RECORD] = json.dumps(json.loads(file.attrs[RECORD]) | {"version": 3})
    assert "made by a later robocached" in resample(*folders, *FLAGS, hz=8, status=1).stderr

"""Files whose recorder died: what it had flushed is read, and nothing else."""

import contextlib
import subprocess
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.commands import succeed
from support.resampled import resample

ROWS = np.arange(900.0).reshape(300, 3)
X = {"outputs": {"x": {"from": "x"}, "packed": {"from": "packed"}}}
MODES = {
    "default": "",
    "user block": "userblock_size=1024",
    "no lock": "locking=False",
    "1.8": "libver=('v108', 'v108')",
    "latest": "libver=('v110', 'v110')",
    "swmr": "libver=('v110', 'v110')",
}
RECORDER = """
import h5py, numpy as np, sys
file = h5py.File("a.h5", "w", {options})
rows = np.arange(900.0).reshape(300, 3)
streams = [
    file.create_dataset(name, (0, 3), "f8", maxshape=(None, 3), chunks=(50, 3), compression=how)
    for name, how in (("x", None), ("packed", "gzip"))
]
if {swmr}:
    file.swmr_mode = True
for end in (100, 200, 300):
    for stream in streams:
        stream.resize(end, 0)
        stream[end - 100 :] = rows[end - 100 : end]
    if end <= {flushed}:
        for each in streams if {swmr} else [file]:
            each.flush()
print(flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def recording(folder, script):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, **pipes) as recorder:
        try:
            assert recorder.stdout.readline()
            yield
        finally:
            recorder.kill()


def recorder(mode, flushed):
    return RECORDER.format(options=MODES[mode], swmr=mode == "swmr", flushed=flushed)


@pytest.mark.parametrize("mode", MODES)
def test_flushed_rows_are_read_once_the_writer_is_gone(tmp_path, connect_cpu, mode):
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update(x=ROWS[:5], packed=ROWS[:5])
    spec = X | {"data": tmp_path, "bad_episodes": "skip"}
    with recording(tmp_path, recorder(mode, 200)):
        with pytest.raises(Fault, match=r"a\.h5 (is open for writing|.*writer is still at work)"):
            connect_cpu(X | {"data": tmp_path})
        with connect_cpu(spec) as client:
            assert len(client.episodes) == 1
    before = (tmp_path / "a.h5").read_bytes()
    with connect_cpu(spec, 64) as client:
        got = client.epoch()
    for name in X["outputs"]:
        assert_array_equal(got[name], [*ROWS[:200], *ROWS[:5]])
    assert (tmp_path / "a.h5").read_bytes() == before


def test_the_commands_and_links_read_it_too(tmp_path, connect_cpu):
    with recording(tmp_path, recorder("swmr", 300)):
        pass
    with h5py.File(tmp_path / "top.h5", "w") as file:
        file.update({name: h5py.ExternalLink("a.h5", name) for name in X["outputs"]})
    with connect_cpu(X | {"data": tmp_path / "top.h5"}, 64) as client:
        assert_array_equal(client.epoch()["packed"], ROWS)
    assert "packed" in succeed("inspect", tmp_path / "a.h5").stdout
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 10, hz=5)
    with h5py.File(tmp_path / "b.h5") as file:
        assert_array_equal(file["packed"], ROWS[::2])


# So many groups that HDF5 writes the older ones out by itself, to make room in its cache.
OVERFLOWING = """
import h5py, sys
file = h5py.File("a.h5", "w")
data = file.create_group("data")
for i in range(6000):
    data[f"demo_{i}/x"] = [1.0, 2.0]
print(flush=True)
sys.stdin.read()
"""
UNFLUSHED = {mode: recorder(mode, 0) for mode in MODES if mode != "swmr"} | {
    "flushed while empty": recorder("default", 0).replace("rows = ", "file.flush(); rows = ", 1),
    "overflowing": OVERFLOWING,
}


@pytest.mark.parametrize("case", UNFLUSHED)
def test_a_file_that_was_never_flushed_is_an_error(tmp_path, connect_cpu, case):
    with recording(tmp_path, UNFLUSHED[case]):
        pass
    with pytest.raises(Fault, match=r"a\.h5 was never closed, and .* before it had flushed"):
        connect_cpu(X | {"data": tmp_path})

"""A file system that hangs, as a dead NFS mount does, is an error that names the file."""

import fcntl
import json
import re
import time
from contextlib import contextmanager

import pytest

from support.c_client import Client, Fault, assert_same_bytes
from support.daemon import Daemon
from support.files import assert_stamped, write_demos
from support.watching import READ_FAULTS

PATIENCE = {"timeout_ms": 1000}


@pytest.fixture
def daemon(tmp_path):
    """Its cache is too small for the data, so batches need the files."""
    env = READ_FAULTS | {"RC_CACHE_DIR": str(tmp_path / "cache")}
    with Daemon("--cpu", "--host-memory", "100K", "--threads", "4", env=env) as started:
        yield started


@contextmanager
def hanging(path, call):
    with open(f"{path}.{call}", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        yield


def names(path):
    return pytest.raises(Fault, match=rf"the file system of {re.escape(str(path))}/? hangs.* 1 s")


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("demos", "readdir"),
        ("demos/b.h5", "stat"),
        ("demos/b.h5", "open"),
        ("demos/b.h5", "fstat"),
        ("demos/b.h5", "read"),
        ("stats.json", "read"),
    ],
)
def test_a_call_that_hangs_while_opening_is_named(tmp_path, daemon, name, call):
    (tmp_path / "demos").mkdir()
    write_demos(tmp_path / "demos/a.h5", [10])
    spec = write_demos(tmp_path / "demos/b.h5", [10], first=1)
    statistics = {"version": 1, "outputs": {}}
    (tmp_path / "stats.json").write_text(json.dumps(statistics))
    spec |= {"data": str(tmp_path / "demos"), "stats": str(tmp_path / "stats.json")}
    with hanging(tmp_path / name, call), names(tmp_path / name):
        Client(spec, endpoint=daemon.endpoint, **PATIENCE)
    with Client(spec, endpoint=daemon.endpoint) as client:
        assert_stamped(client.next())


@pytest.mark.parametrize("call", ["stat", "open", "read"])
def test_a_cache_folder_that_hangs_is_named(tmp_path, daemon, call):
    spec = write_demos(tmp_path / "a.h5", [10])
    Client(spec, endpoint=daemon.endpoint).close()
    (entry,) = (tmp_path / "cache/index").glob("?" * 32)
    with hanging(entry, call), names(entry):
        Client(spec, endpoint=daemon.endpoint, **PATIENCE)


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (1, 64)}, {"compression": "gzip"}], ids=["plain", "rows", "gzip"]
)
def test_a_read_that_hangs_in_an_epoch_loses_no_batch(tmp_path, daemon, storage):
    path = tmp_path / "a.h5"
    spec = write_demos(path, [900] * 4, 64, **storage)
    options = {"endpoint": daemon.endpoint, "shuffle": True, "slots": 2}
    with Client(spec, **options, **PATIENCE) as client:
        batches = [client.next()]
        with hanging(path, "fstat"):
            for _ in range(2):
                with names(path):
                    while True:
                        batches.append(client.next())
        batches += [client.next() for _ in range(5)]
    with Client(spec, **options) as undisturbed:
        for batch in batches:
            assert_stamped(batch)
            assert_same_bytes(batch, undisturbed.next())


def test_a_client_behind_anothers_file_is_told_which(tmp_path, daemon):
    """Opening a file takes HDF5's lock."""
    first, second = (write_demos(tmp_path / name, [10]) for name in ("a.h5", "b.h5"))
    with hanging(tmp_path / "a.h5", "read"):
        for spec in first, second:
            with names(tmp_path / "a.h5"):
                Client(spec, endpoint=daemon.endpoint, **PATIENCE)


def test_a_slow_disk_is_waited_for(tmp_path, daemon):
    hung = write_demos(tmp_path / "hung.h5", [10])
    slow = write_demos(tmp_path / "slow.h5", [200] * 12, 64)
    (tmp_path / "slow.h5.slow").touch()
    with hanging(tmp_path / "hung.h5", "stat"):
        with names(tmp_path / "hung.h5"):
            Client(hung, endpoint=daemon.endpoint, **PATIENCE)
        start = time.monotonic()
        with Client(slow, endpoint=daemon.endpoint, slots=2, **PATIENCE):
            assert time.monotonic() - start > 2, "the disk was too quick to show anything"

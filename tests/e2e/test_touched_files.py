"""What a backup does to a file is no change of its rows. A write is, however it is hidden."""

import os
import signal

import h5py
import pytest

from support.c_client import Client, Fault
from support.caching import CachingDaemon
from support.daemon import Daemon, daemons_at, wait_for
from support.files import assert_stamped, write_demos

LENGTHS, COLUMNS = [400] * 3, 64
STORAGE = {"contiguous": {}, "gzip": {"compression": "gzip"}, "read by HDF5": {"dtype": ">f4"}}


def link_for_a_moment(path):
    os.link(path, path.with_name("moment"))
    path.with_name("moment").unlink()


TOUCHES = [
    lambda path: path.chmod(0o640),
    lambda path: path.chmod(0o640),  # this time nothing shows but the change time
    lambda path: os.chown(path, -1, 1 if os.getuid() == 0 else os.getgid()),
    lambda path: os.link(path, path.with_name("backup")),
    link_for_a_moment,
    lambda path: os.utime(path, ns=(0, path.stat().st_mtime_ns)),
]


def patch_unseen(path):
    """One row, in place, with the old time."""
    before = path.stat()
    with h5py.File(path, "r+") as file:
        file["data/demo_2/x"][399, 0] = 0
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def patch_and_chmod(path):
    patch_unseen(path)
    path.chmod(0o600)


def chmod_and_patch(path):
    path.chmod(0o600)
    patch_unseen(path)


@pytest.fixture(scope="module")
def small_daemon():
    """Its cache holds none of the episodes."""
    with Daemon("--cpu", "--host-memory", "100K") as daemon:
        yield daemon


def rest_of_epoch(client):
    count = 0
    while batch := client.next():
        assert_stamped(batch)
        count += len(batch["x"])
    return count


@pytest.mark.parametrize("storage", STORAGE)
def test_a_run_goes_on(tmp_path, small_daemon, storage):
    spec = write_demos(tmp_path / "a.h5", LENGTHS, COLUMNS, **STORAGE[storage])
    with Client(spec, 8, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
        for touch in TOUCHES:
            touch(tmp_path / "a.h5")
            for _ in range(5):
                assert_stamped(client.next())
        assert rest_of_epoch(client) == sum(LENGTHS) - 40 * len(TOUCHES)
        patch_unseen(tmp_path / "a.h5")
        with pytest.raises(Fault, match=r"a\.h5 has changed"):
            rest_of_epoch(client)


@pytest.mark.parametrize("harm", [patch_and_chmod, chmod_and_patch])
def test_a_chmod_hides_no_write(tmp_path, small_daemon, harm):
    spec = write_demos(tmp_path / "a.h5", LENGTHS, COLUMNS)
    with Client(spec, 8, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
        harm(tmp_path / "a.h5")
        with pytest.raises(Fault, match=r"a\.h5 has changed"):
            rest_of_epoch(client)
        with Client(spec, endpoint=small_daemon.endpoint) as later:
            assert later.get([(2, 399)])["x"][0, 0, 0] == 0


def noted(cache):
    return sum(path.stat().st_size for path in cache.glob("versions/*"))


def test_the_saved_index_outlives_only_a_chmod_that_a_daemon_saw(tmp_path):
    path, cache = tmp_path / "a.h5", tmp_path / "cache"
    spec = write_demos(path, LENGTHS, COLUMNS)
    with CachingDaemon(cache) as daemon:
        assert daemon.read(spec)[1]
        path.chmod(0o640)
        wait_for(lambda: noted(cache))
        assert not daemon.read(spec)[1]
    with CachingDaemon(cache) as daemon:
        rows, indexed = daemon.read(spec)
        assert not indexed
        assert_stamped(rows)
    patch_and_chmod(path)
    with CachingDaemon(cache) as daemon:
        rows, indexed = daemon.read(spec)
        assert indexed and rows["x"][-1, 0, 0] == 0


@pytest.mark.parametrize("is_written", [False, True])
def test_the_successor_of_a_daemon(tmp_path, runtime_dir, monkeypatch, is_written):
    monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "cache"))
    spec = write_demos(tmp_path / "a.h5", LENGTHS, COLUMNS)
    with Client(spec, 8, shuffle=True, slots=2) as client:
        assert_stamped(client.next())
        (tmp_path / "a.h5").chmod(0o640)
        wait_for(lambda: noted(tmp_path / "cache"))
        if is_written:
            patch_and_chmod(tmp_path / "a.h5")
        (daemon,) = daemons_at(runtime_dir)
        os.kill(daemon, signal.SIGKILL)
        if is_written:
            with pytest.raises(Fault, match=r"a\.h5"):
                rest_of_epoch(client)
        else:
            assert rest_of_epoch(client) == sum(LENGTHS) - 8

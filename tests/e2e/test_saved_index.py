"""The index in the cache folder: used while it is right, and never otherwise."""

import fcntl
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import robots
from support.c_client import Client, assert_same_bytes
from support.caching import CachingDaemon, with_checksum
from support.daemon import wait_for
from support.files import assert_stamped, stamped, write, write_demos

X = {"outputs": {"x": {"from": "x"}}}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with CachingDaemon(tmp_path_factory.mktemp("cache")) as daemon:
        yield daemon


@pytest.fixture
def own(tmp_path):
    with CachingDaemon(tmp_path / "cache") as daemon:
        yield daemon


def assert_saved_alike(first, second, spec):
    def describe(client):
        return client.warnings, [(e.file, e.name, e.task, e.length) for e in client.episodes]

    with first.open(spec) as fresh, second.open(spec) as saved:
        assert fresh.indexed and not saved.indexed
        assert describe(saved) == describe(fresh) and saved.save() == fresh.save()
        assert_same_bytes(saved.epoch(), fresh.epoch())


@pytest.fixture(scope="module")
def successor(shared):
    with CachingDaemon(shared.cache, "--host-memory", "4M") as daemon:
        yield daemon


@pytest.mark.parametrize("seed", range(6))
def test_another_daemon_serves_the_same_from_it(tmp_path, shared, successor, seed):
    assert_saved_alike(shared, successor, robots.random_case(seed, tmp_path))


def test_it_holds_every_kind_of_stream_and_the_warnings(tmp_path, shared, successor):
    write(tmp_path / "other.data", {"y": stamped(2, 6).astype(">f4")}, compression="gzip")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs.update(task="pour", gain=[1.5, 2.5])
        file["t"] = [0, 0.2, 0.1, 0.3, 0.3, 0.5]
        file["table"] = np.array([(i, i / 2) for i in range(6)], [("a", "i2"), ("b", "f4")])
        file["linked"] = h5py.ExternalLink("other.data", "y")
        file.create_dataset("packed", data=stamped(1, 6), chunks=(4, 2), compression="lzf")
    (tmp_path / "b.h5").write_text("not HDF5")
    streams = {
        "fields": {"path": "table", "fields": ["b", "a"], "unsorted": "sort"},
        "linked": {"path": "linked", "unsorted": "sort"},
        "columns": {"path": "packed", "columns": [2, 0], "unsorted": "sort"},
        "last": {"path": "packed", "constant": "last"},
        "gain": {"path": "@gain"},
    }
    spec = {"data": tmp_path, "time": "t", "streams": streams, "bad_episodes": "skip"}
    assert_saved_alike(shared, successor, spec | {"outputs": {n: {"from": n} for n in streams}})


def test_each_change_to_the_files_is_noticed(tmp_path, shared):
    def first_values():
        rows, indexed = shared.read({"data": tmp_path, "bad_episodes": "skip"} | X)
        assert indexed and not shared.read({"data": tmp_path, "bad_episodes": "skip"} | X)[1]
        return rows["x"][:, 0].tolist()

    path = write(tmp_path / "b.h5", {"x": stamped(1, 1, 2)})
    assert first_values() == [1000]
    before = path.stat()
    write(path, {"x": stamped(2, 2, 1)})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)
    assert first_values() == [2000, 2001]
    write(tmp_path / "c.h5", {"x": stamped(3, 1, 1)})
    assert first_values() == [2000, 2001, 3000]
    (tmp_path / "c.h5").rename(tmp_path / "a.h5")
    assert first_values() == [3000, 2000, 2001]
    with h5py.File(path, "w") as file:
        file["x"] = h5py.ExternalLink("linked.data", "x")
    assert first_values() == [3000]
    for episode in (4, 5):
        write(tmp_path / "linked.data", {"x": stamped(episode, episode - 3, 1)})
        assert first_values() == [3000, *(1000 * episode + np.arange(episode - 3))]
    path.unlink()
    assert first_values() == [3000]


def test_a_change_to_linked_stamps_is_noticed(tmp_path, shared):
    with h5py.File(write(tmp_path / "a.h5", {"x": stamped(0, 3)}), "a") as file:
        file["t"] = h5py.ExternalLink("t.data", "t")
    spec = {"data": tmp_path, "time": "t", "anchors": {"hz": 1}} | X
    for last in (2.0, 4.0):
        write(tmp_path / "t.data", {"t": [0, 1, last]})
        assert len(shared.read(spec)[0]["x"]) == last + 1


def test_only_what_decides_the_episodes_indexes_anew(tmp_path, shared):
    arrays = {f"d_{e}/{n}": stamped(e, 9) for e in range(4) for n in "xy"}
    arrays |= {f"d_{e}/t": np.arange(9.0) for e in range(4)} | {"mask/a": [b"d_1"]}
    path = write(tmp_path / "a.h5", arrays)
    base = {"data": path, "hz": 10} | X
    streams = [
        {"path": "y"},
        {"columns": [0]},
        {"columns": [1]},
        {"hz": 5},
        {"time": "t"},
        {"time": {"path": "t", "unit": "ms"}},
        {"latency": 0.1},
        {"max_gap": 1},
        {"tolerance": 0.01},
        {"interp": "nearest"},
    ]
    changes = [{}, {"hz": 20}, {"bad_episodes": "skip"}]
    changes += [{"streams": {"x": {"path": "x"} | stream}} for stream in streams]
    changes += [{"anchors": a} for a in ({"hz": 5}, {"skip_first": 1}, {"skip_last": 1})]
    changes += [{"data": [{"path": path, "select": s}]} for s in ([0], [1], ["d_2"])]
    changes += [{"data": [{"path": path, "split": "a"}]}, {"layout": {"groups": "d_[01]"}}]
    parts = [(0.5, "val", 0), (0.5, "train", 0), (0.5, "val", 1), (0.25, "val", 0)]
    changes += [{"holdout": dict(zip(("fraction", "part", "seed"), p, strict=True))} for p in parts]
    for change in changes:
        assert shared.read(base | change)[1], change
    windows = {"y": {"from": "x", "steps": [0, 1], "normalize": "min_max"}}
    assert not shared.read(base | {"outputs": windows})[1]


def test_a_damaged_index_is_rebuilt(tmp_path, own):
    spec = write_demos(tmp_path / "a.h5", [5, 7], compression="gzip")
    own.read(spec)
    (entry,) = own.entries()
    good = entry.read_bytes()
    body = good.split(b"\n", 1)[1]
    assert with_checksum(entry, body) == good
    damaged = [b"", good[:-1], good + b"\0", bytes(len(good)), good.replace(b"demo_1", b"demo_0")]
    damaged += [with_checksum(entry, b) for b in (b"", body[:-9], body + b"\0", b"\x7f" + body[1:])]
    for bad in damaged:
        entry.write_bytes(bad)
        rows, indexed = own.read(spec)
        assert_stamped(rows)
        assert indexed and entry.read_bytes() == good


def test_saved_statistics_of_another_shape_are_rebuilt(tmp_path, own):
    spec = {"data": write(tmp_path / "a.h5", {"x": [1.0, 3.0]})}
    spec["outputs"] = {"x": {"from": "x", "normalize": "mean_std"}}
    own.read(spec)
    (entry,) = own.entries("statistics")
    good = entry.read_bytes()
    for body in (b"{}", good.split(b"\n", 1)[1].replace(b"[2.0]", b"[7.0,7.0]")):
        entry.write_bytes(with_checksum(entry, body))
        assert_array_equal(own.read(spec)[0]["x"], [-1, 1])
        assert entry.read_bytes() == good


def test_eight_ranks_index_once(tmp_path, own):
    spec = write_demos(tmp_path / "a.h5", [8] * 8)
    own.read(spec)
    (entry,) = own.entries()
    entry.unlink()

    def rank(number):
        daemon = (own, other)[number % 2]
        with Client(spec, endpoint=daemon.endpoint, rank=number, world=8) as client:
            assert_stamped(client.epoch())

    def waiting(daemon):
        folder = f"/proc/{daemon.process.pid}/fd"
        return sum(os.path.realpath(f"{folder}/{fd}") == lock.name for fd in os.listdir(folder))

    with (
        CachingDaemon(own.cache) as other,
        ThreadPoolExecutor(8) as ranks,
        entry.with_suffix(".lock").open() as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = ranks.map(rank, range(8))
        wait_for(lambda: waiting(own) + waiting(other) == 8)
        fcntl.flock(lock, fcntl.LOCK_UN)
        list(done)
        assert (own.log + other.log).count("indexed the files") == 2


def test_a_cache_folder_that_cannot_be_made_costs_only_time(tmp_path):
    spec = write_demos(tmp_path / "a.h5", [5])
    with CachingDaemon(tmp_path / "a.h5" / "cache") as daemon:
        for _ in range(2):
            rows, indexed = daemon.read(spec)
            assert_stamped(rows)
            assert indexed
        assert "cannot save the index" in daemon.log


def test_a_full_disk_costs_only_time_and_leaves_nothing(tmp_path, own):
    spec = write_demos(tmp_path / "a.h5", [5] * 200)
    limits = resource.prlimit(own.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(own.process.pid, resource.RLIMIT_FSIZE, (16384, limits[1]))
    with own.open(spec, 8, slots=2) as client:
        assert_stamped(client.epoch())
    assert "cannot save the index: cannot write" in own.log
    assert [path.suffix for path in (own.cache / "index").iterdir()] == [".lock"]
    resource.prlimit(own.process.pid, resource.RLIMIT_FSIZE, limits)
    assert own.read(spec)[1] and not own.read(spec)[1]


@pytest.mark.parametrize(("count", "size", "kept"), [(600, 0, 508), (6, 2**30, 3)])
def test_the_entries_used_longest_ago_make_room(tmp_path, own, count, size, kept):
    used, new = (write_demos(tmp_path / name, [5]) for name in ("a.h5", "b.h5"))
    own.read(used)
    (entry,) = own.entries()
    assert entry.parent.stat().st_mode & 0o077 == 0
    others = [entry.with_name(f"{number:032x}") for number in range(count)]
    for age, path in enumerate([*others, entry.with_name("notes.txt")]):
        path.touch()
        os.truncate(path, size)
        os.utime(path, (0, 1000 - age))
    os.utime(entry, (0, 0))
    assert not own.read(used)[1] and own.read(new)[1]
    assert [path for path in others if path.exists()] == others[:kept]
    assert entry.exists() and entry.with_name("notes.txt").exists()

"""However a dataset is stored, it reads as HDF5 itself reads it, or is refused by name."""

import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import storage
from support.c_client import Client, Fault
from support.daemon import Daemon
from support.files import write


def exactly(names, file):
    return {
        name: {"from": name} | ({"dtype": "float64"} if file[name].dtype.kind == "f" else {})
        for name in names
    }


@pytest.fixture(scope="module")
def uncached():
    """Reads each window from its file."""
    with Daemon("--cpu", "--host-memory", "3M", "--threads", "3") as daemon:
        yield daemon


@pytest.mark.parametrize("seed", range(12))
def test_random_storage_reads_as_h5dread_reads_it(tmp_path, connect_cpu, uncached, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "a.h5"
    rows = int(rng.integers(1, 60))
    with storage.random_file(path, rng) as file:
        for i in range(30):
            storage.add_random_dataset(file, f"x{i}", rows, rng, storage.filters())
        file["t"] = rng.permutation(rows).astype("f8")
    with h5py.File(path) as file:
        outputs = exactly(file, file)
        wanted = {name: file[name][()] for name in file}
    shuffled = {"time": "t", "streams": {name: {"unsorted": "sort"} for name in outputs}}
    for more in ({}, shuffled):
        spec = {"data": path, "outputs": outputs} | more
        with connect_cpu(spec, 3, endpoint=uncached.endpoint, shuffle=True, slots=2) as client:
            got = client.epoch()
        for name, values in wanted.items():
            assert_array_equal(got[name], values[got["frame_index"]], name)


def test_many_small_chunks_and_large_ones(tmp_path, read_epoch):
    pixels = np.random.default_rng(0).integers(0, 9, (40, 200, 300, 3), np.uint8)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("small", data=pixels, chunks=(7, 16, 32, 1), compression="gzip")
        file.create_dataset("large", data=pixels, chunks=(33, 200, 300, 3), fletcher32=True)
    got = read_epoch({"data": tmp_path, "outputs": {n: {"from": n} for n in ("small", "large")}})
    assert_array_equal(got["small"], pixels)
    assert_array_equal(got["large"], pixels)


def test_filters_that_only_the_library_runs(tmp_path, connect_cpu):
    rows = np.random.default_rng(0).integers(0, 9, (70, 9), "i4")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for i, codec in enumerate(storage.filters()):
            file.create_dataset(f"x{i}", data=rows, scaleoffset=0, **codec)
        outputs = exactly(file, file)
    with connect_cpu({"data": tmp_path, "outputs": outputs}) as client:
        got = client.epoch()
    for name in outputs:
        assert_array_equal(got[name], rows)


@pytest.mark.parametrize("codec", range(1, 8))
def test_a_chunk_that_is_cut_is_an_error(tmp_path, connect_cpu, codec):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        rows = np.arange(600) // 7
        dataset = file.create_dataset("x", data=rows, chunks=(200,), **storage.filters()[codec])
        mask, stored = dataset.id.read_direct_chunk((200,))
        dataset.id.write_direct_chunk((200,), stored[: len(stored) // 2], mask)
    with (
        pytest.raises(Fault, match=r"a\.h5: x: cannot read rows 200 to 399: a"),
        connect_cpu({"data": tmp_path, "outputs": {"x": {"from": "x"}}}) as client,
    ):
        client.epoch()


def test_an_unknown_filter_is_refused_by_name(tmp_path, connect_cpu):
    bzip2 = pytest.importorskip("hdf5plugin").BZip2()
    path = write(tmp_path / "a.h5", {"x": np.zeros(999)}, **bzip2)
    with pytest.raises(Fault, match=r"x: is compressed with filter 307 \(.*bzip2"):
        connect_cpu({"data": path, "outputs": {"x": {"from": "x"}}})


@pytest.fixture(scope="module")
def leaky_daemon():
    """HDF5 1.10 loses 64 bytes on each type that is too new for it."""
    with Daemon("--cpu", env={"ASAN_OPTIONS": "detect_leaks=0"}) as daemon:
        yield daemon


@pytest.mark.parametrize("flag", ["bools", "packed", "pack*", "table/f0"])
def test_the_latest_format_is_read(tmp_path, leaky_daemon, flag):
    """A build with the system's HDF5 may name the way out instead."""
    ends = np.array([0, 0, 1, 0], bool)
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        file.update(x=np.arange(4.0), plain=[1, 0, 0, 0], bools=ends, table=ends.astype("u1,u1"))
        file.create_dataset("packed", data=ends.astype("u1"), compression="gzip")
    spec = {"data": tmp_path, "layout": {"flags": ["plain", flag]}, "outputs": {"x": {"from": "x"}}}
    try:
        with Client(spec, endpoint=leaky_daemon.endpoint) as client:
            assert_array_equal(client.epoch()["episode_index"], [0, 1, 1, 2])
    except Fault as fault:
        assert not storage.is_complete(), fault
        assert re.search(r"newer than this build's HDF5.*`./dev build`.*checkout", str(fault))


def test_a_linked_file_is_checked_and_never_locked(tmp_path, connect_cpu):
    spec = {"data": tmp_path, "outputs": {"x": {"from": "x"}}}
    write(tmp_path / "b.h5", {"x": np.arange(4, dtype=">i4")})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = h5py.ExternalLink("b.h5", "/x")
    with connect_cpu(spec) as client:
        assert_array_equal(client.epoch()["x"], [0, 1, 2, 3] * 2)
        with h5py.File(tmp_path / "b.h5", "a"), pytest.raises(Fault, match=r"b\.h5 is open for"):
            connect_cpu(spec | {"data": tmp_path / "a.h5"})


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_any_true_byte_is_one(tmp_path, read_epoch, storage):
    flags = np.array([0, 1, 255, 2], "u1").view(bool)
    table = np.zeros(4, [("flag", "?"), ("n", "i2")])
    table.view("u1")[::3] = flags.view("u1")
    spec = {
        "data": write(tmp_path / "a.h5", {"x": flags, "t": table}, **storage),
        "streams": {"t": {"fields": ["flag", "n"]}},
        "outputs": {"x": {"from": "x", "dtype": "float32"}, "t": {"from": "t"}},
    }
    got = read_epoch(spec)
    assert got["x"].tolist() == got["t"][:, 0].tolist() == [0, 1, 1, 1]


def test_integers_that_use_half_of_their_bits(tmp_path, read_epoch):
    values = np.array([-5, 7, -30000, 3], "i4")
    narrow, space = h5py.h5t.STD_I32BE.copy(), h5py.h5s.create_simple(values.shape)
    narrow.set_precision(16)
    narrow.set_offset(4)
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 4)
    record.insert(b"x", 0, narrow)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        h5py.Dataset(h5py.h5d.create(file.id, b"x", narrow, space))[:] = values
        h5py.Dataset(h5py.h5d.create(file.id, b"t", record, space))[:] = values.view([("x", "i4")])
        h5py.h5a.create(file["x"].id, b"a", narrow, space).write(values)
    outputs = {"x": {"from": "x"}, "t": {"from": "t/x"}, "a": {"from": "x@a"}}
    got = read_epoch({"data": tmp_path / "a.h5", "outputs": outputs})
    assert got["x"].tolist() == got["t"].tolist() == got["a"][0].tolist() == values.tolist()

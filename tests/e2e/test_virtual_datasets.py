"""Virtual datasets give h5py's values, and a source that is missing or has changed is an error."""

import os
import resource

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.c_client import Client, Fault
from support.caching import CachingDaemon
from support.commands import inspect
from support.daemon import Daemon
from support.families import jpegs
from support.files import stamped, write
from support.jpeg import ragged
from support.resampled import bits, resample

UNLIMITED = h5py.h5s.UNLIMITED
ALL = np.s_[...]
X = {"outputs": {"x": {"from": "x"}}}


def add_virtual(path, name, shape, dtype, mappings, maxshape=None, fill=None):
    """Each mapping is (place, file, dataset, part). Files are named from the folder of `path`."""
    layout = h5py.VirtualLayout(shape, dtype, maxshape)
    for place, file, dataset, part in mappings:
        with h5py.File(path if file == "." else path.parent / file) as opened:
            own, most = opened[dataset].shape, opened[dataset].maxshape
        source = h5py.VirtualSource(file.replace("%", "%%"), dataset, own, maxshape=most)
        layout[place] = source if part is ALL else source[part]
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(name, layout, fill)
    return path


def concatenate(folder, lengths, columns=3, **storage):
    ends = np.cumsum(lengths)
    mappings = []
    for i, rows in enumerate(lengths):
        write(folder / f"parts/{i}.h5", {"x": stamped(i, rows, columns)}, **storage)
        mappings.append((np.s_[ends[i] - rows : ends[i]], f"parts/{i}.h5", "x", ALL))
    return add_virtual(folder / "top.h5", "x", (ends[-1], columns), "f4", mappings)


@pytest.fixture(scope="module")
def uncached():
    with Daemon("--cpu", "--host-memory", "200K", "--threads", "3") as daemon:
        yield daemon


def assert_as_h5py(path, names, daemon):
    with h5py.File(path) as file:
        assert_served(path, {name: file[name][()] for name in names}, daemon)


def assert_served(path, wanted, daemon):
    for name, values in wanted.items():
        exact = {"dtype": "float64"} if values.dtype.kind == "f" else {}
        spec = {"data": path, "layout": "file", "outputs": {"x": {"from": name} | exact}}
        with Client(spec, 5, endpoint=daemon.endpoint, shuffle=True, slots=2) as client:
            got = client.epoch()
        assert len(got["x"]) == len(values), name
        assert_array_equal(got["x"], values[got["frame_index"]], name)


def test_every_kind_of_mapping(tmp_path, uncached):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 24, 6)).astype("f4")
    write(tmp_path / "a.h5", {"g/x": a, "one": 2.5, "wide": (a * 200).astype(">i4")})
    write(tmp_path / "sub/50%b.h5", {"x": b, "cube": b.reshape(4, 6, 6)}, compression="gzip")
    with h5py.File(write(tmp_path / "top.h5", {"own": a + 1}), "a") as file:
        file["linked"] = h5py.ExternalLink("a.h5", "g/x")
    s, first, second = np.s_, ("a.h5", "/g/x"), ("sub/50%b.h5", "x")
    absolute = (str(tmp_path / "a.h5"), "g/x")
    cases = {
        "joined": ((40, 6), "f4", [(s[:24], *first, ALL), (s[24:], *second, s[3:19])]),
        "beside": ((24, 9), "f4", [(s[:, :6], *absolute, ALL), (s[:, 6:], *second, s[:, ::2])]),
        "woven": ((48, 6), "f4", [(s[::2], *first, ALL), (s[1::2], *second, ALL)]),
        "thinned": ((8, 6), "f4", [(ALL, *second, s[1::3])]),
        "picked": ((4, 6), "f4", [(ALL, *first, s[[1, 2, 7, 20], :])]),
        "stacked": ((2, 24, 6), "f4", [(0, *first, ALL), (1, *second, ALL)]),
        "cameras": ((24, 2, 6), "f4", [(s[:, 0], *first, ALL), (s[:, 1], *second, ALL)]),
        "reshaped": ((16, 9), "f4", [(ALL, "sub/50%b.h5", "cube", ALL)]),
        "unrolled": ((36, 2), "f4", [(ALL, *first, s[1::2])]),
        "rolled": ((3, 8), "f4", [(ALL, *first, s[[0, 1, 5, 6, 7, 23], 1:5])]),
        "spread": ((9, 6), "f4", [(s[[0, 3, 4, 8], :], *first, s[2:6])]),
        "holes": ((30, 7), "f4", [(s[2:26, 1:], *first, ALL)], None, -7),
        "overlaid": ((24, 6), "f4", [(ALL, *first, ALL), (s[5:9], *second, s[:4])]),
        "widened": ((24, 6), "f8", [(ALL, *first, ALL)]),
        "clipped": ((24, 6), "i1", [(ALL, "a.h5", "wide", ALL)]),
        "singles": ((3,), "f8", [(0, "a.h5", "one", ALL), (2, "a.h5", "one", ALL)]),
        "inside": ((48, 6), "f4", [(s[:24], ".", "own", ALL), (s[24:], ".", "linked", ALL)]),
        "nested": ((20, 3), "f4", [(ALL, ".", "woven", s[7:27, 1:4])]),
        "unmapped": ((3, 2), "i4", [], None, 5),
    }
    for name, arguments in cases.items():
        add_virtual(tmp_path / "top.h5", name, *arguments)
    assert_as_h5py(tmp_path / "top.h5", cases, uncached)


def random_slice(rng, count, extent):
    step = int(rng.integers(1, (extent - 1) // max(count - 1, 1) + 1))
    start = int(rng.integers(extent - (count - 1) * step))
    return slice(start, start + (count - 1) * step + 1, step)


def test_random_mappings(tmp_path, uncached):
    """Against NumPy: where mappings overlap, HDF5 may leave out the fill value."""
    rng, wanted = np.random.default_rng(1), {}
    values = rng.integers(0, 999, (20, 7, 5), "i2")
    write(tmp_path / "a.h5", {"x": values}, chunks=(3, 4, 5), compression="lzf")
    for name in range(15):
        shape, mappings = tuple(rng.integers([5, 3, 3], [30, 9, 6]).tolist()), []
        wanted[f"x{name}"] = np.full(shape, -1, "i2")
        for _ in range(rng.integers(1, 5)):
            counts = [int(rng.integers(1, n + 1)) for n in np.minimum(shape, values.shape)]
            place, part = (
                tuple(random_slice(rng, *pair) for pair in zip(counts, extent, strict=True))
                for extent in (shape, values.shape)
            )
            mappings.append((place, "a.h5", "x", part))
            wanted[f"x{name}"][place] = values[part]
        add_virtual(tmp_path / "top.h5", f"x{name}", shape, "i2", mappings, fill=-1)
    assert_served(tmp_path / "top.h5", wanted, uncached)


def test_one_that_grows_with_its_sources(tmp_path, uncached):
    mappings = []
    for i in range(2):
        write(tmp_path / f"{i}.h5", {"x": stamped(i, 5)}, maxshape=(None, 3))
        mappings.append((np.s_[i:UNLIMITED:2, :], f"{i}.h5", "x", np.s_[0:UNLIMITED, :]))
    top = add_virtual(tmp_path / "top.h5", "x", (10, 3), "f4", mappings, (None, 3), -1)
    for rows in (5, 9, 2):
        write(tmp_path / "1.h5", {"x": stamped(1, rows)}, maxshape=(None, 3))
        assert_as_h5py(top, ["x"], uncached)


def test_frames_tables_and_names(tmp_path, connect_cpu):
    rng = np.random.default_rng(0)
    table = np.zeros(6, [("a", "f4"), ("note", h5py.string_dtype()), ("b", "i2")])
    table["a"], table["note"], table["b"] = rng.random(6), "text", range(6)
    names = np.array(["demo_1"], h5py.string_dtype())
    source = write(tmp_path / "a.h5", {"cam": ragged(jpegs(rng, 6)), "t": table, "names": names})
    with h5py.File(source) as file:
        types = {name: file[name].dtype for name in file}
    top = tmp_path / "top.h5"
    for episode, part in enumerate([np.s_[:3], np.s_[3:]]):
        for name in ("cam", "t"):
            mapping = (ALL, "a.h5", name, part)
            add_virtual(top, f"data/demo_{episode}/{name}", (3,), types[name], [mapping])
    add_virtual(top, "mask/second", (1,), types["names"], [(ALL, "a.h5", "names", ALL)])
    outputs = {"outputs": {"cam": {"from": "cam"}, "a": {"from": "t/a"}}}
    with connect_cpu({"data": source, "layout": "file"} | outputs) as client:
        plain = client.epoch()
    with connect_cpu({"data": [{"path": top, "split": "second"}]} | outputs) as client:
        got = client.epoch()
    assert_array_equal(got["a"], table["a"][3:])
    assert_array_equal(got["cam"], plain["cam"][3:])
    resample(top, tmp_path / "out/b.h5", "--from-hz", 10, hz=10)
    with h5py.File(source) as old, h5py.File(tmp_path / "out/b.h5") as new:
        assert bits(new["data/demo_1/cam"][()]) == bits(old["cam"][3:])
        assert list(new["data/demo_1/t"]["note"]) == [b"text"] * 3
        assert list(new["mask/second"]) == [b"demo_1"]


def remove_file(path):
    path.unlink()


def remove_dataset(path):
    write(path, {"y": stamped(1, 400, 64)})


def shorten(path):
    write(path, {"x": stamped(1, 399, 64)})


def cut_off(path):
    os.truncate(path, 9000)


@pytest.mark.parametrize("harm", [remove_file, remove_dataset, shorten, cut_off])
def test_a_source_that_is_missing_is_an_error(tmp_path, uncached, harm):
    top = concatenate(tmp_path, [400] * 3, 64)
    with Client(X | {"data": top}, endpoint=uncached.endpoint, slots=2) as client:
        assert client.next()["x"][0, 0] == 0
        harm(tmp_path / "parts/1.h5")
        with pytest.raises(Fault, match=r"parts/1\.h5"):
            client.epoch()
    with pytest.raises(Fault, match=r"top\.h5: x: is a virtual dataset .*parts/1\.h5"):
        Client(X | {"data": top}, endpoint=uncached.endpoint)
    assert "parts/1.h5" in str(inspect(top, status=1)["warnings"])


def test_one_that_is_its_own_source_is_an_error(tmp_path, connect_cpu):
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource(".", "x", (4,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    with pytest.raises(Fault, match="its sources lead back to it"):
        connect_cpu(X | {"data": tmp_path})


def test_sources_count_for_the_saved_index_and_the_cache(tmp_path):
    spec = X | {"data": concatenate(tmp_path, [4, 5])}
    with CachingDaemon(tmp_path / "cache") as daemon:
        assert daemon.read(spec)[1]
        rows, indexed = daemon.read(spec)
        assert not indexed and rows["x"][4, 0] == 1000
        with daemon.open(spec) as earlier:
            earlier.epoch()
            write(tmp_path / "parts/1.h5", {"x": stamped(7, 5)})
            rows, indexed = daemon.read(spec)
        assert indexed and rows["x"][4, 0] == 7000


def test_a_source_that_changes_before_its_first_read_is_an_error(tmp_path, uncached):
    top = concatenate(tmp_path, [400] * 3, 64)
    with Client(X | {"data": top}, endpoint=uncached.endpoint, slots=2) as client:
        write(tmp_path / "parts/2.h5", {"x": stamped(7, 400, 64)})
        # A loader that closes makes the daemon forget what it had open.
        Client(X | {"data": tmp_path / "parts/0.h5"}, endpoint=uncached.endpoint).close()
        with pytest.raises(Fault, match=r"has changed.*parts/2\.h5|parts/2\.h5 has changed"):
            client.epoch()


def test_many_sources_with_few_descriptors(tmp_path):
    count = 400
    top = concatenate(tmp_path, [2] * count, compression="gzip")
    with h5py.File(top, "a") as file:
        file["terminals"] = np.arange(2 * count) % 2 == 1
    with CachingDaemon(tmp_path / "cache", "--data-root", tmp_path) as daemon:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (128, 128))
        rows, _ = daemon.read(X | {"data": top})
    assert_array_equal(rows["x"], np.concatenate([stamped(i, 2) for i in range(count)]))
    assert_array_equal(rows["episode_index"], np.arange(2 * count) // 2)


def test_resample_writes_the_values(tmp_path):
    top = concatenate(tmp_path, [20, 21], compression="gzip")
    add_virtual(top, "gains", (2, 3), "f8", [(ALL, "parts/1.h5", "x", np.s_[4:6])])
    with h5py.File(top) as file:
        rows, gains = file["x"][()], file["gains"][()]
    source = tmp_path / "parts/1.h5"
    refused = resample(top, source, "--from-hz", 10, "--force", hz=5, status=2)
    assert "is an input" in refused.stderr
    resample(top, tmp_path / "out/b.h5", "--from-hz", 10, hz=5)
    with h5py.File(tmp_path / "out/b.h5") as file:
        assert not file["x"].is_virtual and not file["gains"].is_virtual
        assert file["x"].compression == "gzip"
        assert_array_equal(file["x"], rows[::2])
        assert_array_equal(file["gains"], gains)

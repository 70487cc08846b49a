"""LZ4, bitshuffle and Blosc2 chunks, against hdf5plugin in both directions."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import storage
from support.c_client import Fault
from support.files import write
from support.resampled import assert_same_form, resample

hdf5plugin = pytest.importorskip("hdf5plugin")
FILTERS = storage.optional_filters()
ROWS = 61


@pytest.fixture(params=FILTERS)
def codec(request):
    if not request.param.startswith("lz4") and not storage.is_complete():
        pytest.skip("this build has no Blosc2 from ./dev")
    return FILTERS[request.param]


def write_arrays(path, codec):
    """Smooth and noisy, in one and many axes, with blocks and elements that are left over."""
    rng = np.random.default_rng(0)
    table = np.zeros(ROWS, [("a", "i4"), ("b", "u1"), ("c", "i2")])
    table["a"] = rng.integers(0, 999, ROWS)
    arrays = {
        "line": (np.arange(ROWS, dtype="i8") // 3, {"chunks": (ROWS,)}),
        "noise": (rng.integers(0, 256, (ROWS, 1001), "u1"), {"chunks": (43, 1001)}),
        "checked": (rng.integers(0, 256, (ROWS, 3001), "u1"), {"fletcher32": True}),
        "zeros": (np.zeros((ROWS, 5), "i2"), {"chunks": (50, 3)}),
        "frames": (rng.integers(0, 9, (ROWS, 45, 67, 3), "u1"), {"chunks": (47, 45, 67, 3)}),
        "single": (rng.integers(0, 9, (ROWS, 9, 11, 3), "u1"), {"chunks": (1, 9, 11, 3)}),
        "tiles": (rng.integers(0, 99, (ROWS, 13, 7), "i4"), {"chunks": (5, 6, 3), "shuffle": True}),
        "swapped": (rng.integers(0, 99, (ROWS, 130), "i2").astype(">i2"), {"chunks": (55, 130)}),
        "table": (table, {"chunks": (40,)}),
    }
    with h5py.File(path, "w") as file:
        for name, (values, more) in arrays.items():
            file.create_dataset(name, data=values, **codec, **more)
    return {name: values for name, (values, _) in arrays.items()}


def test_they_read_as_h5py_wrote_them(tmp_path, connect_cpu, codec):
    arrays = write_arrays(tmp_path / "a.h5", codec)
    arrays["table/a"] = arrays.pop("table")["a"]
    outputs = {f"x{i}": {"from": name} for i, name in enumerate(arrays)}
    with connect_cpu({"data": tmp_path, "outputs": outputs}, 16) as client:
        got = client.epoch()
    for output, values in zip(outputs, arrays.values(), strict=True):
        assert_array_equal(got[output], values, outputs[output]["from"])


@pytest.mark.parametrize("step", [1, 4])
def test_h5py_reads_what_resample_writes(tmp_path, codec, step):
    """At a quarter of the rate, most chunks are longer than their dataset and get a new shape."""
    arrays = write_arrays(tmp_path / "a.h5", codec)
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 20, hz=20 / step)
    assert_same_form(tmp_path / "a.h5", tmp_path / "b.h5")
    with h5py.File(tmp_path / "b.h5") as file:
        for name, values in arrays.items():
            assert_array_equal(file[name][()], values[::step], name)
        assert file["frames"].id.get_chunk_info(0).filter_mask == 0


@pytest.mark.parametrize("shape", [(600,), (600, 5)])
def test_a_chunk_that_is_cut_is_an_error(tmp_path, connect_cpu, codec, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        rows = np.arange(np.prod(shape)).reshape(shape) // 7
        dataset = file.create_dataset("x", data=rows, chunks=(200, *shape[1:]), **codec)
        origin = (200, 0)[: len(shape)]
        mask, stored = dataset.id.read_direct_chunk(origin)
        dataset.id.write_direct_chunk(origin, stored[: len(stored) // 2], mask)
    with (
        pytest.raises(Fault, match=r"a\.h5: x: cannot read rows 200 to 399: a"),
        connect_cpu({"data": tmp_path, "outputs": {"x": {"from": "x"}}}) as client,
    ):
        client.epoch()


@pytest.mark.parametrize("name", ["blosc2", "bitshuffle"])
def test_a_build_without_blosc2_names_the_package(tmp_path, connect_cpu, name):
    rows = np.arange(99) // 5
    spec = {"data": write(tmp_path / "a.h5", {"x": rows}, **FILTERS[name])}
    try:
        with connect_cpu(spec | {"outputs": {"x": {"from": "x"}}}) as client:
            assert_array_equal(client.epoch()["x"], rows)
    except Fault as fault:
        assert not storage.is_complete(), fault
        assert "built without libblosc2-dev" in str(fault) and "`./dev build`" in str(fault)

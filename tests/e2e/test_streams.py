"""What a PATH can name: wildcards, fields, attributes, constants and JPEGs."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import families
from support.c_client import Fault
from support.files import stamped, write
from support.jpeg import padded, ragged

POINT = [("x", "f4"), ("y", "f4")]
RECORD = [("flag", "?"), ("n", "i8"), ("name", "S3"), ("at", POINT), ("m", "f8", (2, 3))]


def random_table(rows, dtype):
    table = np.zeros(rows, dtype)
    rng = np.random.default_rng(0)
    for column in (table["n"], table["at"]["x"], table["at"]["y"], table["m"]):
        column[...] = rng.uniform(-999, 999, column.shape)
    table["flag"], table["name"] = rng.random(rows) < 0.5, b"abc"
    return table


@pytest.fixture
def served(tmp_path, read_epoch):
    def read(streams):
        outputs = {name: {"from": name} for name in streams}
        return read_epoch({"data": tmp_path / "a.h5", "streams": streams, "outputs": outputs})

    return read


def test_a_wildcard_matches_once_in_each_episode(tmp_path, served):
    arrays = {"d_0/cams/[123]_left/x": stamped(0, 2), "d_1/cams/9_left/x": stamped(1, 2)}
    write(tmp_path / "a.h5", arrays | {"d_0/cams/5_right/x": [1], "d_0/cams/7_left/y": [1]})
    assert_array_equal(served({"x": {"path": "cams/*_left/x"}})["x"][:, 0], [0, 1, 1000, 1001])
    with pytest.raises(Fault, match=r"d_0/cams/\*/x: '\*' must match once, but matches both d_0"):
        served({"x": {"path": "cams/*/x"}})
    with pytest.raises(Fault, match=r"d_1/cams/\*_right/x: no dataset matches"):
        served({"x": {"path": "cams/*_right/x"}})


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip", "shuffle": True, "chunks": (4,)}])
@pytest.mark.parametrize("form", ["packed", "aligned", "big-endian", "with variable text"])
def test_fields_of_a_table(tmp_path, served, form, storage):
    text = [("frame", h5py.string_dtype())] if form == "with variable text" else []
    dtype = np.dtype(text + RECORD, align=form == "aligned")
    table = random_table(9, dtype.newbyteorder(">") if form == "big-endian" else dtype)
    if text:
        table["frame"] = "base_link"
    write(tmp_path / "a.h5", {"t": table}, **storage)
    got = served(
        {
            "n": {"path": "t/n"},
            "flag": {"path": "t/flag"},
            "y": {"path": "t/at/y"},
            "m": {"path": "t/m", "columns": [2, 0]},
            "yx": {"path": "t/at", "fields": ["y", "x"]},
            "mixed": {"path": "t", "fields": ["n", "m", "at/x"], "columns": [0, 6, 7]},
        }
    )
    x, y = table["at"]["x"], table["at"]["y"]
    assert got["n"].dtype == np.int64 and got["flag"].dtype == bool
    for name, wanted in {
        "n": table["n"],
        "flag": table["flag"],
        "y": y,
        "m": table["m"][..., [2, 0]].astype("f4"),
        "yx": np.stack([y, x], 1),
        "mixed": np.stack([table["n"], table["m"][:, 1, 2], x], 1).astype("f4"),
    }.items():
        assert_array_equal(got[name], wanted, name)


def test_attributes_and_constants(tmp_path, read_epoch):
    arrays, attributes = {}, {}
    for e in range(2):
        tail = np.full((1, 3), np.nan, "f4")
        arrays |= {f"d_{e}/x": np.vstack([stamped(e, 3), tail]), f"d_{e}/a@b": [e] * 3}
        arrays |= {f"d_{e}/embedding": stamped(e, 9), f"d_{e}/mass": e + 0.5}
        attributes |= {f"d_{e}": {"success": e == 1, "t": [0.0, 1, 3]}, f"d_{e}/g": {"k": [e, 7]}}
    streams = {
        "first": {"path": "x", "constant": "first"},
        "last": {"path": "x", "constant": "last", "columns": 0},
        "embedding": {"constant": "whole"},
        "mass": {"constant": "whole"},
    }
    outputs = {name: {"from": name} for name in ["@success", "g@k", "a@b", "x", *streams]}
    outputs["window"] = {"from": "mass", "steps": [-5, 5], "hz": 1, "pad": "zero"}
    path = write(tmp_path / "a.h5", arrays, attributes)
    got = read_epoch({"data": path, "time": "@t", "streams": streams, "outputs": outputs})
    e = np.repeat([0, 1], 3)
    assert_array_equal(got["timestamp"], [0, 1, 3] * 2)
    assert_array_equal(got["@success"], e == 1)
    assert_array_equal(got["g@k"], np.stack([e, e * 0 + 7], 1))
    assert_array_equal(got["a@b"], e)
    assert_array_equal(got["first"], [stamped(i, 1)[0] for i in e])
    assert_array_equal(got["last"], 1000 * e[:, None] + 2)
    assert_array_equal(got["embedding"], [stamped(i, 9) for i in e])
    assert_array_equal(got["window"], np.stack([e + 0.5] * 2, 1))
    assert not got["window_is_pad"].any()


@pytest.mark.parametrize("store", [padded, np.array, ragged])
def test_a_missing_jpeg_is_named(tmp_path, served, store):
    encoded = families.jpegs(np.random.default_rng(0), 5)
    for row, harmed in [(0, b""), (3, encoded[3][:-40])]:
        write(tmp_path / "a.h5", {"x": store([*encoded[:row], harmed, *encoded[row + 1 :]])})
        with pytest.raises(Fault, match=rf"a\.h5: x: row {row}: "):
            served({"x": {}})


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ({"path": "t"}, "t: is a compound table; name one field, as in 't/flag'"),
        ({"path": "t/at/xx"}, "t: has no numeric field 'at/xx'; the nearest is 'at/x'"),
        ({"path": "t/name"}, "t: has no numeric field 'name'"),
        ({"path": "t", "fields": ["n", "at/x"]}, "t: row 2: 9007199254740993 does not fit float64"),
        ({"path": "plain/x"}, "plain: is no compound table, so it has no field 'x'"),
        ({"path": "plain@gain"}, "plain@gain: no such attribute"),
        ({"path": "@operator"}, "@operator: holds text"),
        ({"path": "single"}, "single: is a single value.*`constant: whole`"),
        ({"path": "gif"}, "gif: row 0: is a GIF"),
        ({"path": "plain", "constant": "last"}, "every stream in use is a constant"),
        ({"path": "plain", "constant": "last", "hz": 1}, "is a constant, so it takes no 'hz'"),
    ],
)
def test_a_path_that_names_no_stream(tmp_path, connect_cpu, stream, message):
    table = random_table(3, RECORD)
    table["n"][2] = 2**53 + 1
    gif = np.array([b"GIF89a" * 20])
    arrays = {"t": table, "plain": [1.0], "single": 1.0, "gif": gif}
    path = write(tmp_path / "a.h5", arrays, {"/": {"operator": "someone"}})
    spec = {"data": path, "streams": {"x": stream}, "outputs": {"x": {"from": "x"}}}
    with pytest.raises(Fault, match=message), connect_cpu(spec) as client:
        client.epoch()

"""Rows that hold a picture's file are decoded or refused by name, and never served as bytes."""

import io

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from support.c_client import Fault
from support.files import write
from support.resampled import resample

FORMATS = {
    "a WebP": [{"format": "WEBP"}, {"format": "WEBP", "lossless": True}],
    "a JPEG 2000": [{"format": "JPEG2000"}, {"format": "JPEG2000", "no_jp2": True}],
    "an AVIF": [{"format": "AVIF"}],
    "a GIF": [{"format": "GIF"}],
    "a BMP": [{"format": "BMP"}],
    "a TIFF": [{"format": "TIFF"}, {"format": "TIFF", "big_tiff": True}],
    "a Netpbm picture": [{"format": "PPM"}],
    "a QOI picture": [{"format": "QOI"}],
}
# Pillow has no encoder for these: the starts of libjxl's bare codestream and of its container.
JPEG_XL = [b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"]
FRAMES = np.random.default_rng(0).integers(0, 256, (9, 16, 24, 3), np.uint8)


def encode(frame, **options):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, **options)
    return file.getvalue()


def padded(files, row_shape=(-1,)):
    width = max(map(len, files)) + 2
    rows = [np.frombuffer(file.ljust(width, b"\0"), np.uint8).reshape(row_shape) for file in files]
    return np.stack(rows)


def spec_of(folder, rows):
    return {"data": write(folder / "a.h5", {"cam": rows}), "outputs": {"cam": {"from": "cam"}}}


def each_way(files):
    ragged = np.empty(len(files), h5py.vlen_dtype(np.uint8))
    ragged[:] = [np.frombuffer(file, np.uint8) for file in files]
    # A camera that neither starts with the episode nor lasts to its middle.
    brief = [file if 1 <= i <= 3 else b"" for i, file in enumerate(files)]
    rows = padded(files)
    return [rows, rows.view("i1"), padded(files, (-1, 1)), padded(brief), np.array(files), ragged]


@pytest.mark.parametrize("name", FORMATS)
def test_other_formats_are_refused_by_name(tmp_path, connect_cpu, name):
    for options in FORMATS[name]:
        files = [encode(frame[: 7 + i], **options) for i, frame in enumerate(FRAMES)]
        for rows in each_way(files):
            with pytest.raises(Fault, match=rf"a\.h5: cam: row \d: is {name}; robocached reads"):
                connect_cpu(spec_of(tmp_path, rows))


@pytest.mark.parametrize("start", JPEG_XL)
def test_jpeg_xl_is_refused_by_name(tmp_path, connect_cpu, start):
    for rows in each_way([start + frame[: 7 + i].tobytes() for i, frame in enumerate(FRAMES)]):
        with pytest.raises(Fault, match=r"a\.h5: cam: .*row.*: is a JPEG XL"):
            connect_cpu(spec_of(tmp_path, rows))


def test_a_picture_shorter_than_any_jpeg_is_refused(tmp_path, connect_cpu):
    rows = padded([encode(FRAMES[0] * 0, format="WEBP", lossless=True)] * 3)
    assert rows.shape[1] < 100
    with pytest.raises(Fault, match="is a WebP"):
        connect_cpu(spec_of(tmp_path, rows))


def test_their_bytes_can_be_asked_for_and_resampled(tmp_path, connect_cpu):
    rows = padded([encode(frame, format="WEBP") for frame in FRAMES])
    with connect_cpu(spec_of(tmp_path, rows) | {"streams": {"cam": {"columns": ":"}}}) as client:
        assert_array_equal(client.epoch()["cam"], rows)
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 10, hz=6)
    with h5py.File(tmp_path / "b.h5") as file:
        assert_array_equal(file["cam"], rows[[0, 2, 3, 5, 7]])


@pytest.mark.parametrize("start", [b"BM", b"\xff\x0a", b"P6\n", b"RIFF"])
def test_raw_bytes_that_start_alike_are_served(tmp_path, connect_cpu, start):
    rows = FRAMES.reshape(len(FRAMES), -1).copy()
    rows[:, : len(start)] = list(start)
    with connect_cpu(spec_of(tmp_path, rows)) as client:
        assert_array_equal(client.epoch()["cam"], rows)


@pytest.mark.parametrize("row_shape", [(-1, 1), (1, -1), (1, -1, 1)])
def test_jpegs_with_axes_of_one_are_decoded(tmp_path, read_epoch, backend, row_shape):
    smooth = np.linspace(0, 120, FRAMES[0].size).reshape(FRAMES[0].shape).astype(np.uint8)
    files = [encode(smooth + 9 * i, format="JPEG", subsampling=0) for i in range(5)]
    wanted = np.stack([Image.open(io.BytesIO(file)) for file in files])
    got = read_epoch(spec_of(tmp_path, padded(files, row_shape)))["cam"]
    assert got.shape == wanted.shape
    assert np.abs(got.astype(int) - wanted).max() <= (0 if backend == "cpu" else 4)

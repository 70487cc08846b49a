"""PNGs: 8-bit frames are images, and 16-bit frames are numbers with their exact values."""

import io
import struct
import zlib

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support import jpeg, png
from support.c_client import Fault, Status
from support.commands import init, inspect, save, succeed
from support.files import write
from support.images import noise, transform
from support.jpeg import padded, ragged
from support.resampled import resample

STORES = pytest.mark.parametrize(
    "store", [padded, np.array, ragged], ids=["padded", "strings", "ragged"]
)


def encode(frame):
    file = io.BytesIO()
    Image.fromarray(frame.squeeze(-1) if frame.shape[-1] == 1 else frame).save(file, "PNG")
    return file.getvalue()


def by_pillow(files, mode):
    return np.array([np.atleast_3d(Image.open(io.BytesIO(file)).convert(mode)) for file in files])


def depths(count, height=20, width=24):
    return np.random.default_rng(0).integers(0, 2**16, (count, height, width, 1), np.uint16)


def spec_of(folder, arrays):
    outputs = {name: {"from": name} for name in arrays}
    return {"data": write(folder / "a.h5", arrays), "outputs": outputs}


@STORES
def test_pillow_s_frames_come_back(tmp_path, read_epoch, store):
    frames = {f"cam{channels}": noise(channels, 5, 20, 24, channels) for channels in (1, 3, 4)}
    frames["depth"] = depths(5)
    arrays = {name: store([encode(frame) for frame in each]) for name, each in frames.items()}
    got = read_epoch(spec_of(tmp_path, arrays))
    for name, wanted in frames.items():
        assert_array_equal(got[name], wanted, strict=True)


@pytest.mark.parametrize("interlaced", [False, True])
def test_every_kind_of_8_bits_or_fewer_gives_pillow_s_pixels(tmp_path, read_epoch, interlaced):
    rng = np.random.default_rng(0)
    # A decoder that heeded these would change every level.
    gamma = png.chunk(b"gAMA", struct.pack(">I", 100000)) + png.chunk(b"iCCP", b"faulty")
    kinds = [(8, png.RGB, "RGB", b""), (8, png.RGBA, "RGBA", b""), (8, png.GREY_ALPHA, "RGBA", b"")]
    kinds += [(8, png.RGB, "RGB", png.chunk(b"tRNS", bytes(6)))]
    for bits in (1, 2, 4, 8):
        palette = png.chunk(b"PLTE", rng.bytes(3 << bits))
        kinds += [(bits, png.GREY, "L", b""), (bits, png.GREY, "L", png.chunk(b"tRNS", bytes(2)))]
        kinds += [(bits, png.PALETTE, "RGB", palette)]
        kinds += [(bits, png.PALETTE, "RGBA", palette + png.chunk(b"tRNS", rng.bytes(2)))]
    arrays, wanted = {}, {}
    for i, (bits, colours, mode, chunks) in enumerate(kinds):
        frames = rng.integers(0, 1 << bits, (3, 11, 13, png.CHANNELS[colours]))
        files = [png.encode(frame, bits, colours, interlaced, chunks) for frame in frames]
        wanted[f"cam{i}"] = by_pillow(files, mode)
        files[1] = png.encode(frames[1], bits, colours, interlaced, gamma + chunks)
        arrays[f"cam{i}"] = padded(files)
    got = read_epoch(spec_of(tmp_path, arrays))
    for name in arrays:
        assert_array_equal(got[name], wanted[name], name, strict=True)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("colours", [png.GREY, png.GREY_ALPHA, png.RGB, png.RGBA])
def test_16_bits_keep_their_values(tmp_path, read_epoch, colours, interlaced):
    shape = (3, 11, 13, png.CHANNELS[colours])
    frames = np.random.default_rng(0).integers(0, 2**16, shape, np.uint16)
    files = [png.encode(frame, 16, colours, interlaced) for frame in frames]
    got = read_epoch(spec_of(tmp_path, {"cam": ragged(files)}))["cam"]
    wanted = frames[..., [0, 0, 0, 1]] if colours == png.GREY_ALPHA else frames
    assert_array_equal(got, wanted, strict=True)
    # Of colours, Pillow keeps the upper byte.
    mode = {1: "I", 3: "RGB", 4: "RGBA"}[got.shape[-1]]
    assert_array_equal(got if mode == "I" else got >> 8, by_pillow(files, mode))


def test_8_bits_take_every_stage_beside_other_cameras(tmp_path, read_epoch):
    frames = noise(0, 6, 40, 48, 3)
    arrays = {"png": padded([encode(frame) for frame in frames]), "raw": frames}
    arrays["blue"] = ragged([encode(frame[..., ::-1]) for frame in frames])
    arrays["jpeg"] = ragged([jpeg.encode(frame) for frame in frames])
    stages = {"flip_vertical": True, "resize": {"size": [9, 9]}, "axes": "chw"}
    output = stages | {"from": ["png", "blue", "raw", "jpeg"], "steps": [-1, 0]}
    output |= {"crop": {"size": [30, 30], "mode": "random"}, "jitter": {"contrast": 0.3}}
    outputs = {"all": output | {"normalize": "imagenet"}, "small": stages | {"from": "png"}}
    spec = spec_of(tmp_path, arrays) | {"streams": {"blue": {"channels": "bgr"}}}
    got = read_epoch(spec | {"outputs": outputs})
    assert_array_equal(got["all"][:, :, 0], got["all"][:, :, 2])
    assert_array_equal(got["all"][:, :, 1], got["all"][:, :, 2])
    assert_allclose(got["small"], transform(frames, stages), 0, 0.6)


def test_episodes_of_png_jpeg_and_raw_frames_mix(tmp_path, read_epoch, backend):
    jpegs = [jpeg.encode(frame) for frame in noise(0, 9, 16, 16, 3)]
    frames = jpeg.decoded(jpegs)
    arrays = {"demo_0/cam": padded([encode(frame) for frame in frames[:2]])}
    arrays |= {"demo_1/cam": frames[2:5], "demo_2/cam": ragged(jpegs[5:])}
    got = read_epoch({"data": write(tmp_path / "a.h5", arrays), "outputs": {"x": {"from": "cam"}}})
    assert_array_equal(got["x"][:5], frames[:5])
    assert_allclose(got["x"].astype(int), frames, 0, 0 if backend == "cpu" else 3)


@pytest.mark.parametrize("size", [(20, 24), (3, 5), (16, 200)])
def test_depth_takes_the_nearest_row_and_is_normalised_by_channel(tmp_path, read_epoch, size):
    frames = depths(6, *size)
    spec = spec_of(tmp_path, {"range": padded([encode(frame) for frame in frames])}) | {"hz": 10}
    spec["outputs"] = {
        "late": {"from": "range", "steps": [1], "hz": 12.5},
        "scaled": {"from": "range", "normalize": "mean_std"},
    }
    got = read_epoch(spec)
    assert_array_equal(got["late"][:5, 0], frames[1:], strict=True)
    assert_allclose(got["scaled"], (frames - frames.mean()) / frames.std(), 0, 2e-3)


FRAME = noise(1, 20, 24, 3)
SOUND = encode(FRAME)
ROWS = b"".join(b"\0" + row.tobytes() for row in FRAME)


def with_data(data):
    return png.header(20, 24, 8, png.RGB) + png.chunk(b"IDAT", data) + png.chunk(b"IEND")


DAMAGES = {
    "a changed bit": (SOUND[:500] + bytes([SOUND[500] ^ 1]) + SOUND[501:], "cannot be decoded"),
    "a wrong CRC": (SOUND[:-16] + bytes(4) + SOUND[-12:], "CRC error"),
    "a wrong Adler sum": (with_data(zlib.compress(ROWS)[:-4] + bytes(4)), "cannot be decoded"),
    "cut": (SOUND[:-200], "is cut short"),
    "no end": (SOUND[:-12], "is cut short"),
    "too few rows": (with_data(zlib.compress(ROWS[:-73])), "cannot be decoded"),
    "too many rows": (with_data(zlib.compress(ROWS * 2)), "cannot be decoded"),
    "another size": (encode(FRAME[1:]), r"shape \[19, 24, 3\], but its stream has \[20, 24, 3\]"),
    "vast": (png.header(2**30, 2**30, 8, png.RGB) + SOUND[33:], r"has shape \[1073741824, "),
    "16 bits": (png.encode(FRAME, 16, png.RGB), "holds uint16, but its stream holds uint8"),
    "empty": (b"", "is not a PNG"),
    "a JPEG": (jpeg.encode(FRAME), "is not a PNG"),
}


@pytest.mark.parametrize("store", [padded, ragged])
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_an_error_that_names_the_row(tmp_path, read_epoch, damage, store):
    damaged, words = DAMAGES[damage]
    spec = spec_of(tmp_path, {"cam": store([SOUND] * 3 + [damaged, SOUND])})
    with pytest.raises(Fault, match=rf"a\.h5: cam: row 3: .*{words}") as caught:
        read_epoch(spec)
    assert caught.value.status == Status.DATA


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    ("side", "words"), [(20000, "may have at most"), (2**31 - 1, "row 0: is a PNG of .* 2 GiB")]
)
def test_a_size_beyond_the_limits_is_refused(tmp_path, connect_cpu, side, words, bits):
    vast = png.header(side, side, bits, png.GREY) + SOUND[33:]
    with pytest.raises(Fault, match=rf"a\.h5: cam.*{words}"):
        connect_cpu(spec_of(tmp_path, {"cam": padded([vast] * 3)}))


@pytest.fixture
def recording(tmp_path):
    frames = {"cam": noise(0, 10, 20, 24, 3), "depth": depths(10)}
    arrays = {name: ragged([encode(frame) for frame in each]) for name, each in frames.items()}
    arrays["action"] = np.random.default_rng(0).normal(size=(10, 2))
    return write(tmp_path / "a.h5", arrays), frames


def test_inspect_init_and_check_know_them(tmp_path, recording):
    path, _ = recording
    streams = {s["path"]: [s["kind"], s["dtype"], s["shape"]] for s in inspect(path)["streams"]}
    assert streams["cam"] == ["png", "uint8", [20, 24, 3]]
    assert streams["depth"] == ["png", "uint16", [20, 24, 1]]
    assert "PNG" in succeed("inspect", path).stdout
    assert "cam" in init(path)
    spec = save(tmp_path, {"data": path, "outputs": {n: {"from": n} for n in ("cam", "depth")}})
    report = succeed("check", spec).stdout
    assert report.count(" of PNG ") == 2
    assert "all rows  23.4 KiB in the device's cache\n" in report  # 4,800 pixels of 3 and 2 bytes
    with h5py.File(path, "r+") as file:
        file["depth"][7] = file["depth"][7][:-20]
    result = succeed("check", spec, status=1)
    assert "depth: row 7: the PNG is cut short" in result.stdout + result.stderr


@STORES
def test_resample_carries_their_bytes(tmp_path, read_epoch, store):
    frames = {"cam": noise(0, 9, 20, 24, 3), "depth": depths(9)}
    spec = spec_of(tmp_path, {n: store([encode(f) for f in each]) for n, each in frames.items()})
    resample(spec["data"], tmp_path / "b.h5", "--from-hz", 10, hz=6)
    got = read_epoch(spec | {"data": str(tmp_path / "b.h5")})
    for name, each in frames.items():
        assert_array_equal(got[name], each[[0, 2, 3, 5, 7]], strict=True)

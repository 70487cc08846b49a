"""JPEGs, and frames that come from a cache or from their files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.c_client import Client, Fault, Status, assert_same_bytes
from support.daemon import Daemon, wait_for
from support.files import write
from support.images import noise, transform
from support.jpeg import decoded, encode, padded, ragged


@pytest.fixture
def levels(backend):
    """How far the back end's decoder may be from libjpeg."""
    return 0 if backend == "cpu" else 3


@pytest.mark.parametrize("store", [padded, np.array, ragged], ids=["padded", "strings", "ragged"])
@pytest.mark.parametrize(("channels", "stored"), [("rgb", [220, 30, 10]), ("bgr", [10, 30, 220])])
def test_red_and_blue_are_not_swapped(tmp_path, read_epoch, store, channels, stored):
    patch = np.full((32, 48, 3), stored, np.uint8)
    path = write(tmp_path / "a.h5", {"jpeg": store([encode(patch)] * 3), "raw": [patch] * 3})
    streams = {name: {"channels": channels} for name in ("jpeg", "raw")}
    outputs = {name: {"from": name} for name in streams}
    outputs["small"] = {"from": ["jpeg", "raw"], "resize": {"size": [5, 5]}}
    got = read_epoch({"data": path, "streams": streams, "outputs": outputs})
    assert got["jpeg"].shape == (3, 32, 48, 3) and got["jpeg"].dtype == np.uint8
    for name in outputs:
        assert np.abs(got[name].astype(int) - [220, 30, 10]).max() <= 3


def test_every_kind_of_jpeg_gives_libjpeg_s_pixels(tmp_path, read_epoch, levels):
    kinds = [{"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2}, {"progressive": True}]
    kinds += [{"optimize": True}, {"restart_marker_blocks": 2}, {"keep_rgb": True}]
    kinds += [{"qtables": [[300] * 64] * 2, "quality": 50}, {"quality": 100}]
    frames = noise(0, len(kinds), 11, 15, 3).repeat(3, 1).repeat(3, 2)
    colour = [encode(frame, **kind) for frame, kind in zip(frames, kinds, strict=True)]
    grey = [encode(frame[..., :1]) for frame in frames]
    path = write(tmp_path / "a.h5", {"colour": padded(colour), "grey": ragged(grey)})
    staged = {"from": "colour", "flip_vertical": True, "resize": {"size": [9, 9]}, "axes": "chw"}
    outputs = {"colour": {"from": "colour"}, "grey": {"from": "grey"}, "staged": staged}
    got = read_epoch({"data": path, "outputs": outputs})
    assert_allclose(got["colour"].astype(int), decoded(colour), 0, levels)
    assert_allclose(got["grey"].astype(int), decoded(grey)[..., None], 0, levels)
    assert_allclose(got["staged"], transform(got["colour"], staged), 0, 0.6)


def test_raw_and_jpeg_episodes_mix(tmp_path, read_epoch, levels):
    jpegs = [encode(frame) for frame in noise(0, 9, 16, 16, 3)]
    frames = decoded(jpegs)
    arrays = {"demo_0/cam": padded(jpegs[:2]), "demo_1/cam": frames[2:5]}
    path = write(tmp_path / "a.h5", arrays | {"demo_2/cam": ragged(jpegs[5:])})
    got = read_epoch({"data": path, "outputs": {"x": {"from": "cam"}}})
    assert_allclose(got["x"].astype(int), frames, 0, levels)


def cut(jpeg):
    return jpeg[:-200]


def with_a_hole(jpeg):
    return jpeg[:-1200] + jpeg[-700:]


def with_zeros(jpeg):
    return jpeg[:-1200] + bytes(500) + jpeg[-700:]


def with_unknown_codes(jpeg):
    return jpeg[:1000] + b"\xff\0" * 4 + jpeg[1008:]


def of_another_size(_):
    return encode(noise(0, 64, 95, 3))


def empty(_):
    return b""


@pytest.mark.parametrize("store", [padded, ragged])
@pytest.mark.parametrize(
    "damage", [cut, with_a_hole, with_zeros, with_unknown_codes, of_another_size, empty]
)
def test_a_damaged_jpeg_is_named_at_its_own_batch(tmp_path, connect, store, damage, levels):
    jpegs = [encode(frame) for frame in noise(0, 8, 64, 96, 3)]
    stored = [*jpegs[:5], damage(jpegs[5]), *jpegs[6:]]
    # Row 1 is superseded, so the fault is at the clock's row 4.
    path = write(tmp_path / "a.h5", {"cam": store(stored), "t": [0.0, 1, 1, 2, 3, 4, 5, 6]})
    with connect({"data": path, "time": "t", "outputs": {"x": {"from": "cam"}}}, 2) as client:
        for rows in ([0, 2], [3, 4]):
            assert_allclose(client.next()["x"].astype(int), decoded(jpegs)[rows], 0, levels)
        with pytest.raises(Fault, match=r"a\.h5: cam.* row 5\b.*JPEG") as fault:
            client.next()
        assert fault.value.status == Status.DATA


@pytest.fixture
def small_flags(backend):
    return ["--host-memory", "3M"] + (["--gpu-memory", "24M"] if backend == "gpu" else [])


def test_a_frame_is_decoded_once_for_a_batch(tmp_path, backend_flags, small_flags, device, levels):
    jpegs = [encode(frame) for frame in noise(0, 40, 64, 96, 3)]
    window = {"from": "cam", "steps": [-1, 0, 0, 1], "crop": {"size": [2, 2]}}
    outputs = {"x": window, "y": {"from": "cam", "crop": {"size": [4, 4]}}}
    too_many_to_keep = padded(jpegs * 35)
    spec = {"data": write(tmp_path / "a.h5", {"cam": too_many_to_keep}), "outputs": outputs}
    with Daemon(*backend_flags, *small_flags) as daemon:
        with Client(spec, 40, endpoint=daemon.endpoint, device=device) as client:
            got = client.get([(0, row) for row in range(40)])
        assert daemon.wait_for_log(r"client 1: decoded (\d+) JPEGs")[1] == "41"
    rows = np.clip(np.arange(40)[:, None] + window["steps"], 0, None) % 40
    assert_allclose(got["x"], transform(decoded(jpegs)[rows], window), 0, levels)


def test_the_cache_changes_no_byte(tmp_path, backend_flags, small_flags, device):
    arrays = {}
    for e in range(10):
        arrays[f"demo_{e}/raw"] = noise(e, 25, 160, 200, 3)
        frames = noise([e, 1], 25, 96, 128, 3)
        arrays[f"demo_{e}/jpeg"] = ragged([encode(frame, quality=98) for frame in frames])
    output = {"from": ["jpeg", "raw"], "steps": [-1, 0], "resize": {"size": [8, 8]}}
    output |= {"crop": {"size": [20, 24], "mode": "random"}, "jitter": {"contrast": 0.3}}
    spec = {"data": write(tmp_path / "a.h5", arrays), "outputs": {"x": output}}

    def read(daemon):
        with Client(spec, 50, endpoint=daemon.endpoint, device=device, shuffle=True) as client:
            epochs.append(client.epoch())
        made, cached = daemon.cache_use(len(epochs))
        return cached / made

    epochs = []
    with Daemon(*backend_flags, *small_flags) as daemon:
        assert read(daemon) < 0.5
    wanted, epochs = epochs[0], []
    with Daemon(*backend_flags) as daemon:
        wait_for(lambda: read(daemon) == 1)
    for epoch in epochs:
        assert_same_bytes(epoch, wanted)


def test_one_frame_may_have_more_uses_than_a_buffer_holds(
    tmp_path, backend_flags, small_flags, device
):
    jpeg = encode(noise(0, 8, 8, 3))
    output = {"from": "cam", "steps": {"count": 9000}, "crop": {"size": [1, 1]}}
    path = write(tmp_path / "a.h5", {"cam": padded([jpeg])})
    spec = {"data": path, "outputs": {"x": output}}
    with (
        Daemon(*backend_flags, *small_flags) as daemon,
        Client(spec, 1, endpoint=daemon.endpoint, device=device) as client,
    ):
        got = client.next()
    assert_array_equal(got["x"], np.broadcast_to(got["x"][0, 0], (1, 9000, 1, 1, 3)))
    assert_allclose(got["x"][0, 0, 0, 0].astype(int), decoded([jpeg])[0, 4, 4], 0, 3)
    assert got["x_is_pad"][0, 1:].all()


@pytest.mark.parametrize("channels", [1, 3])
def test_a_progressive_jpeg_that_ends_between_scans_is_refused(channels, tmp_path, read_epoch):
    whole = encode(noise(0, 16, 16, channels), progressive=True)
    scans = [at for at in range(len(whole)) if whole[at : at + 2] == b"\xff\xda"]
    assert len(scans) > 5
    for at in scans[1:]:
        path = write(tmp_path / f"{at}.h5", {"x": padded([whole, whole[:at] + b"\xff\xd9", whole])})
        with pytest.raises(Fault, match=r"row 1: .*lacks its last scans"):
            read_epoch({"data": path, "outputs": {"x": {"from": "x"}}})

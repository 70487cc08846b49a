"""The image stages, on raw frames."""

import colorsys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from support import reference
from support.c_client import Fault, Status, assert_same_bytes, join
from support.files import write
from support.images import noise, transform

EXACT = [
    {"flip_vertical": True},
    {"crop": {"size": [8, 12]}, "normalize": "unit", "axes": "chw", "dtype": "bfloat16"},
    {"crop": {"size": [10, 14], "mode": "center"}, "flip_vertical": True, "dtype": "float32"},
    {"normalize": "signed", "dtype": "float16"},
    {"normalize": {"mean": 0.4, "std": 0.3}, "dtype": "float64"},
    {"axes": "chw"},
    {"axes": "hwc", "resize": {"size": [13, 19]}},
]
RESIZES = [
    {"size": [24, 24]},
    {"size": [24, 24], "antialias": False},
    {"size": [100, 7]},
    {"size": [28, 28], "mode": "letterbox"},
    {"size": [90, 201], "mode": "letterbox"},
]
JITTERS = [
    {"brightness": [1.3, 1.3]},
    {"contrast": [0.6, 0.6]},
    {"saturation": [1.5, 1.5]},
    {"hue": [-0.2, -0.2]},
    {"brightness": [1.2] * 2, "contrast": [1.4] * 2, "saturation": [0.5] * 2, "hue": [0.5] * 2},
]


def named(outputs, **common):
    return {f"out{i}": common | output for i, output in enumerate(outputs)}


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("pad", ["edge", "zero"])
def test_stages_without_resize_or_jitter_are_exact(tmp_path, read_epoch, channels, pad):
    arrays = {}
    for e, rows in enumerate([9, 4]):
        stamps = np.cumsum(np.random.default_rng(e).uniform(0.03, 0.15, (2, rows)), axis=1)
        for c, camera in enumerate(["left", "right"]):
            arrays[f"demo_{e}/{camera}"] = noise([e, c], rows, 13, 19, channels)
            arrays[f"demo_{e}/{camera}_t"] = stamps[c]
    path = write(tmp_path / "a.h5", arrays)
    streams = {"left": {"time": "left_t"}, "right": {"time": "right_t", "max_gap": 0.1}}
    spec = {"data": path, "streams": streams, "anchors": {"stream": "left"}}
    window = {"from": ["left", "right"], "steps": [-2, 0, 1], "hz": 12, "pad": pad}
    plain = reference.epoch(path, ["demo_0", "demo_1"], spec | {"outputs": {"x": window}})
    if channels > 1:
        streams["right"]["channels"] = "bgr"
        plain["x"][:, :, 1, ..., :3] = plain["x"][:, :, 1, ..., 2::-1]
    own = {"mean": [0.1, 0.2, 0.3, 0.4][:channels], "std": [0.5, 1, 0.7, 0.1][:channels]}
    extra = [{}, {"normalize": own}] + [{"normalize": "imagenet"}] * (channels == 3)
    outputs = named(EXACT + extra, **window)
    got = read_epoch(spec | {"outputs": outputs}, batch_size=5)
    for name, output in outputs.items():
        dtype = output.get("dtype", "float32" if "normalize" in output else "uint8")
        wanted = transform(plain["x"], output, torch.float64 if dtype == "float64" else torch.float)
        assert got[name].dtype == dtype.replace("bfloat16", "float32")
        assert_array_equal(got[name], wanted, err_msg=str(output))
        assert_array_equal(got[f"{name}_is_pad"], plain["x_is_pad"])


@pytest.mark.parametrize("channels", [1, 3])
def test_resize_and_jitter_are_within_a_level_of_torchvision(tmp_path, read_epoch, channels):
    frames = noise(0, 3, 60, 81, channels)
    frames[1] = frames[1, :10, :9].repeat(6, 0).repeat(9, 1)
    stages = [{"resize": resize} for resize in RESIZES] + [{"jitter": each} for each in JITTERS]
    stages += [{"flip_vertical": True, "crop": {"size": [57, 76]}} | stages[3] | stages[-1]]
    outputs = named(stages, **{"from": "cam"})
    got = read_epoch({"data": write(tmp_path / "a.h5", {"cam": frames}), "outputs": outputs})
    for name, output in outputs.items():
        assert_allclose(got[name], transform(frames, output), 0, 0.6, err_msg=str(output))
        if "jitter" not in output:
            wanted = transform(frames, output, torch.uint8)
            assert_allclose(got[name].astype(int), wanted, 0, 1, err_msg=str(output))


def test_zero_padding_comes_after_jitter_and_before_normalize(tmp_path, read_epoch):
    output = {"from": "cam", "steps": [-1], "pad": "zero", "normalize": "signed"}
    output |= {"resize": {"size": [3, 3]}, "jitter": {"contrast": [0.5, 0.5]}}
    path = write(tmp_path / "a.h5", {"cam": np.full((2, 4, 4, 3), 255, np.uint8)})
    got = read_epoch({"data": path, "outputs": {"x": output}})["x"]
    assert (got[0] == -1).all() and (got[1] == 1).all()


def test_cameras_and_datasets_of_other_sizes_join_by_resizing(tmp_path, read_epoch):
    shapes = [[(20, 30), (9, 9)], [(16, 12), (20, 30)]]
    frames = [[noise([*shape, i], 3, *shape, 3) for shape in own] for i, own in enumerate(shapes)]
    data = [
        {"path": write(tmp_path / "a.h5", {"a": frames[0][0], "b": frames[0][1]})},
        {
            "path": write(tmp_path / "b.h5", {"a": frames[1][0], "b": frames[1][1][..., ::-1]}),
            "streams": {"b": {"channels": "bgr"}},
        },
    ]
    output = {"from": ["a", "b"], "resize": {"size": [9, 9]}}
    wanted = [np.stack([transform(camera, output) for camera in own], 1) for own in frames]
    got = read_epoch({"data": data, "outputs": {"x": output}})
    assert_allclose(got["x"], np.concatenate(wanted), 0, 0.6)


@pytest.fixture
def grid(tmp_path):
    """Two cameras whose pixels hold their own row and column."""
    frames = np.zeros((600, 7, 9, 3), np.uint8)
    frames[..., 0], frames[..., 1] = np.mgrid[:7, :9]
    return write(tmp_path / "a.h5", {"a": frames, "b": frames + 100})


@pytest.mark.parametrize("per", ["sample", "frame"])
def test_random_crops_take_every_offset_and_cameras_share_them(grid, read_epoch, per):
    crop = {"size": [5, 6], "mode": "random", "per": per}
    output = {"from": ["a", "b"], "steps": [0, 0], "crop": crop}
    got = read_epoch({"data": grid, "outputs": {"x": output}})["x"][..., :2]
    corners = got[:, :, 0, 0, 0]
    inside = np.moveaxis(np.mgrid[:5, :6], 0, -1)
    assert_array_equal(got[:, :, 0], corners[:, :, None, None] + inside)
    assert_array_equal(got[:, :, 1], got[:, :, 0] + 100)
    offsets, counts = np.unique(corners[:, 0], axis=0, return_counts=True)
    assert offsets.tolist() == [[top, left] for top in range(3) for left in range(4)]
    assert counts.min() > 25 and counts.max() < 75
    same = (corners[:, 0] == corners[:, 1]).all(axis=1).mean()
    assert same == 1 if per == "sample" else 0.04 < same < 0.14


def test_jitter_is_drawn_evenly_once_a_sample(tmp_path, read_epoch):
    frames = np.tile(np.uint8([60, 140]).reshape(1, 2, 1), (600, 1, 1, 1))
    output = {"from": ["a", "a"], "steps": [0, 1], "jitter": {"brightness": 0.5, "contrast": 0.5}}
    got = read_epoch({"data": write(tmp_path / "a.h5", {"a": frames}), "outputs": {"x": output}})
    pixels = got["x"].reshape(600, 4, 2).astype(float)
    assert (pixels == pixels[:, :1]).all()
    brightness = pixels[:, 0].mean(axis=1) / 100
    contrast = np.diff(pixels[:, 0])[:, 0] / 80 / brightness
    for factors in (brightness, contrast):
        assert_allclose(
            np.quantile(factors, np.linspace(0, 1, 5)), np.linspace(0.5, 1.5, 5), 0, 0.06
        )
    assert abs(np.corrcoef(brightness, contrast)[0, 1]) < 0.15


def test_saturation_and_hue_are_drawn_evenly_and_apart(tmp_path, read_epoch):
    frames = np.tile(np.uint8([80, 160, 80]), (600, 1, 1, 1))
    output = {"from": "a", "jitter": {"saturation": 0.5, "hue": 0.1}}
    got = read_epoch({"data": write(tmp_path / "a.h5", {"a": frames}), "outputs": {"x": output}})
    pixels = got["x"].reshape(600, 3).astype(float)
    saturation = np.ptp(pixels, axis=1) / 80
    hue = np.array([colorsys.rgb_to_hsv(*pixel)[0] for pixel in pixels]) - 1 / 3
    quarters = np.linspace(0, 1, 5)
    assert_allclose(np.quantile(saturation, quarters), 0.5 + quarters, 0, 0.06)
    assert_allclose(np.quantile(hue, quarters), (quarters - 0.5) / 5, 0, 0.015)
    assert abs(np.corrcoef(saturation, hue)[0, 1]) < 0.15


def test_outputs_of_other_names_draw_their_own_crops(grid, read_epoch):
    output = {"from": "a", "crop": {"size": [1, 1], "mode": "random"}}
    got = read_epoch({"data": grid, "outputs": {"x": output, "y": output}})
    assert (got["x"] != got["y"]).any(axis=(1, 2, 3)).mean() > 0.95


def test_augmentation_is_a_function_of_seed_epoch_position_and_name(grid, connect):
    output = {"from": "b", "crop": {"size": [3, 3], "mode": "random"}, "jitter": {"brightness": 1}}

    def read(outputs, batch_size=60, epoch=0, **options):
        with connect({"data": grid, "outputs": outputs}, batch_size, **options) as client:
            client.set_epoch(epoch)
            return client.batches()

    wanted = join(read({"x": output}))["x"]
    ranks = [read({"x": output}, 25, rank=rank, world=2) for rank in range(2)]
    assert_array_equal(join([b for step in zip(*ranks, strict=True) for b in step])["x"], wanted)
    beside = join(read({"y": output, "x": output}))
    assert_array_equal(beside["x"], wanted)
    for other in (read({"x": output}, seed=1), read({"x": output}, epoch=1), [{"x": beside["y"]}]):
        assert (join(other)["x"] != wanted).any(axis=(1, 2, 3)).mean() > 0.95

    with connect({"data": grid, "outputs": {"x": output}}, 60) as client:
        client.next()
        asked = client.get([(0, 7), (0, 8)])
        state = client.save()
        assert_array_equal(client.epoch()["x"], wanted[60:])
        assert_same_bytes(client.get([(0, 7), (0, 8)]), asked)
        client.load(state)
        assert_array_equal(client.epoch()["x"], wanted[60:])


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ({"crop": {"size": [9, 4]}}, r"a\.h5: rgb, of shape \[8, 6, 3\]: its crop is larger"),
        ({"crop": {"size": 4}}, r"size must be \[height, width\]"),
        ({"crop": [4, 4]}, "crop must be a mapping"),
        ({"resize": {"size": [4, 0]}}, "size must be a whole number from 1"),
        ({"resize": {"size": [4, 4], "mode": "fit"}}, "mode must be stretch or letterbox"),
        ({"jitter": {"hue": 0.6}}, "hue must be a number from 0 to 0.5"),
        ({"jitter": {"contrast": [1.2, 0.8]}}, r"contrast must be a number or \[least, most\]"),
        ({"jitter": {"brigthness": 0.1}}, "did you mean 'brightness'"),
        ({"normalize": {"mean": [123, 116, 103], "std": 58}}, "divide both by 255"),
        ({"normalize": {"mean": 0.5, "std": 58}}, "divide both by 255"),
        ({"crop": {"size": [2, 2], "per": "frame"}}, "per: frame needs mode: random"),
        ({"normalize": {"mean": 0.5, "std": 0}}, "std must be a number from"),
        ({"normalize": {"mean": [0.5] * 3, "std": [1, 1]}}, "one for each channel"),
        ({"normalize": "unit", "dtype": "uint8"}, "cannot be uint8"),
        ({"from": "rgba", "normalize": "imagenet"}, "another number of channels"),
        ({"from": "rgba", "jitter": {"hue": 0.1}}, "jitter needs 1 or 3 channels"),
        ({"from": ["rgb", "small"], "axes": "chw"}, "resize gives them one size"),
        ({"from": "depth", "flip_vertical": False}, "flip_vertical is for images .* float32 rows"),
        ({"from": "depth", "normalize": "unit"}, "normalize is for images"),
        ({"from": "planes"}, r"channels is for images .* shape \[3, 8, 6\]"),
        ({"from": "blended", "axes": "chw"}, "cannot blend the frames of rgb"),
    ],
)
def test_stages_that_do_not_fit_are_refused(tmp_path, connect_cpu, output, message):
    shapes = {"rgb": (8, 6, 3), "rgba": (8, 6, 4), "small": (4, 4, 3), "planes": (3, 8, 6)}
    arrays = {name: noise(0, 2, *shape) for name, shape in shapes.items()}
    path = write(tmp_path / "a.h5", arrays | {"depth": np.ones((2, 8, 6, 1), "f4")})
    streams = {"planes": {"channels": "bgr"}, "blended": {"path": "rgb", "interp": "linear"}}
    with pytest.raises(Fault, match=message) as fault:
        connect_cpu({"data": path, "streams": streams, "outputs": {"x": {"from": "rgb"} | output}})
    assert fault.value.status == Status.SPEC


@pytest.mark.parametrize("types", [("u1", "f4"), ("f4", "u1"), ("u1", "u2")])
def test_frames_of_two_types_are_refused(types, tmp_path, connect_cpu):
    arrays = {f"data/demo_{e}/cam": np.ones((2, 4, 4, 3), own) for e, own in enumerate(types)}
    output = {"from": "cam", "dtype": "float32"}
    with pytest.raises(Fault, match=r"mixes images and numbers: .*demo_1/cam is .* as uint8"):
        connect_cpu({"data": write(tmp_path / "a.h5", arrays), "outputs": {"x": output}})

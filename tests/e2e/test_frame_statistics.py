"""Frames have a statistic for each channel, and are measured only to be normalised."""

import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robocached import Normalizer
from support.c_client import Client, Fault
from support.commands import save, succeed
from support.daemon import Daemon
from support.files import write

# A row's shape, its channel axis, its type and what its stream declares.
FRAMES = {
    "depth": ((20, 24), None, "f4", {}),
    "depth in millimetres": ((20, 24), None, "u2", {}),
    "depth with an axis": ((20, 24, 1), -1, "f4", {}),
    "depth with an axis in front": ((1, 20, 24), -3, "f4", {}),
    "a small grey frame": ((3, 5), None, "u1", {"image": "grey"}),
    "channels first": ((3, 20, 24), -3, "u1", {}),
    "as many channels as columns": ((5, 4, 5), -3, "f4", {"image": "chw"}),
    "a stack, channels first": ((2, 3, 16, 18), -3, "f8", {}),
    "channels last": ((20, 24, 3), -1, "f4", {}),
    "declared bytes, channels last": ((4, 5, 3), -1, "u1", {"image": "hwc"}),
}


def frames_of(shape, axis, dtype, rows=6):
    """Each channel has a level of its own."""
    frames = np.random.default_rng(0).uniform(0, 40, (rows, *shape))
    if axis:
        frames += 30 * np.arange(shape[axis]).reshape(-1, *[1] * (-1 - axis))
    return frames.astype(dtype)


def measures(frames, axis):
    """Each to broadcast over the frames."""
    others = tuple(i for i in range(-frames.ndim, 0) if i != axis)
    x, keys = frames.astype(np.float64), {"axis": others, "keepdims": True}
    found = {name: getattr(np, f"nan{name}")(x, **keys) for name in ("mean", "std", "min", "max")}
    return found | {f"q{q:02}": np.nanquantile(x, q / 100, **keys) for q in (1, 99)}


def spec_of(path, stream=None, **keys):
    output = {"from": "x", "normalize": "mean_std"} | keys
    return {"data": path, "streams": {"x": stream or {}}, "outputs": {"x": output}}


@pytest.mark.parametrize("name", FRAMES)
def test_normalize_has_one_statistic_for_each_channel(name, tmp_path, connect):
    shape, axis, dtype, stream = FRAMES[name]
    frames = frames_of(shape, axis, dtype)
    path = write(tmp_path / "a.h5", {"data/demo_0/x": frames[:4], "data/demo_1/x": frames[4:]})
    wanted = measures(frames, axis)
    normalised = (frames - wanted["mean"]) / wanted["std"]
    spec = spec_of(path, stream, steps=[0, 0])
    with connect(spec) as client:
        stats, got = client.stats(), client.epoch()["x"]
    for key, numbers in wanted.items():
        assert_allclose(stats["outputs"]["x"][key], numbers.ravel(), rtol=1e-12, err_msg=key)
    assert_allclose(got, np.stack([normalised] * 2, 1), atol=1e-5)
    normalizer = Normalizer(stats)
    assert_allclose(normalizer.apply("x", frames), normalised, atol=1e-9)
    assert_allclose(normalizer.invert("x", normalised[0]), frames[0], atol=1e-9)
    (tmp_path / "s.json").write_text(json.dumps(stats))
    one = {"data": [{"path": path, "select": [1]}], "stats": tmp_path / "s.json"}
    with connect(spec | one) as client:
        assert client.warnings == [] and client.stats() == stats
        assert_array_equal(client.epoch()["x"], got[4:])


def test_a_flat_wall_stays_flat(tmp_path, read_epoch):
    """Only its right edge sees a door open."""
    depth = np.full((8, 16, 20), 2, np.float32)
    depth[4:, :, -3:] = 5
    got = read_epoch(spec_of(write(tmp_path / "a.h5", {"x": depth}), normalize="min_max"))["x"]
    assert_allclose(got, np.where(depth == 2, -1, 1), atol=1e-6)


def test_joined_and_relative_frames(tmp_path, connect):
    a, b = np.split(frames_of((3, 16, 36), -3, "f4"), 2, -1)
    joined = np.concatenate([a, b], -1).astype(np.float64)
    changes = joined[[1, 2, 3, 4, 5, 5]] - joined
    path, output = write(tmp_path / "a.h5", {"a": a, "b": b}), {"from": ["a", "b"], "steps": [1]}
    for keys, values, population in [
        ({}, joined[[1, 2, 3, 4, 5, 5]], joined),
        ({"relative": {"to": ["a", "b"]}}, changes, changes),
    ]:
        wanted = measures(population, -3)
        spec = {"data": path, "outputs": {"x": output | {"normalize": "mean_std"} | keys}}
        with connect(spec) as client:
            got = client.epoch()["x"][:, 0]
        assert_allclose(got, (values - wanted["mean"]) / wanted["std"], atol=1e-5)


def test_a_channel_is_named_once_with_its_first_row(tmp_path, connect_cpu):
    frames = frames_of((3, 16, 18), -3, "f4")
    frames[:, 0], frames[4, 1, 0, 0], frames[2, 1, 9, 9] = 7, np.nan, np.nan
    path = write(tmp_path / "a.h5", {"x": frames})
    with connect_cpu(spec_of(path)) as client:
        holed, flat = client.warnings
    assert holed.startswith("channel 1 of 'x' is NaN in places") and holed.endswith("x, row 2")
    assert flat.startswith("channel 0 of 'x' is constant")
    frames[3, 2, 5, 5] = np.inf
    with pytest.raises(Fault, match="x, row 3: channel 2 of 'x' is infinite"):
        connect_cpu(spec_of(write(tmp_path / "b.h5", {"x": frames})))


@pytest.mark.parametrize(
    ("name", "entry", "mean", "suits_a_normalizer"),
    [
        ("depth", {"mean": 3, "std": 2}, 3, True),
        ("depth", {"mean": [*range(24)], "std": [2] * 24}, np.arange(24), True),
        ("channels first", {"mean": [*range(24)], "std": [2] * 24}, np.arange(24), True),
        ("channels first", {"mean": [0, 1, 2], "std": [2] * 3}, np.c_[:3][..., None], False),
    ],
)
def test_a_file_by_hand_has_channels_or_columns(
    name, entry, mean, suits_a_normalizer, tmp_path, connect
):
    frames, file = frames_of(*FRAMES[name][:3]), tmp_path / "s.json"
    file.write_text(json.dumps({"outputs": {"x": entry}}))
    spec, wanted = spec_of(write(tmp_path / "a.h5", {"x": frames})), (np.float64(frames) - mean) / 2
    with connect(spec | {"stats": file}) as client:
        assert ["'image'" in text for text in client.warnings] == [True] * (not suits_a_normalizer)
        assert_allclose(client.epoch()["x"], wanted, atol=1e-5)
        for stats in (client.stats(), file)[: 1 + suits_a_normalizer]:
            assert_allclose(Normalizer(stats).apply("x", frames), wanted)
    file.write_text('{"outputs": {"x": {"mean": [0, 0], "std": [1, 1]}}}')
    with pytest.raises(Fault, match=r"has 2 numbers, but 'x' has \d channels? when"):
        connect(spec | {"stats": file})


def test_frames_that_are_not_normalised_are_not_measured(tmp_path, monkeypatch):
    arrays = {f"x{i}": frames_of(*case[:3]) for i, case in enumerate(FRAMES.values())}
    streams = {f"x{i}": case[3] for i, case in enumerate(FRAMES.values())}
    arrays["joints"] = np.arange(12.0).reshape(6, 2)
    outputs = {name: {"from": name} for name in arrays}
    outputs["change"] = {"from": "x0", "steps": [1], "relative": {"to": "x0"}}
    spec = {"data": write(tmp_path / "a.h5", arrays), "streams": streams, "outputs": outputs}
    monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "cache"))
    with Daemon("--cpu") as daemon, Client(spec, endpoint=daemon.endpoint) as client:
        stats, got = client.stats(), client.epoch()
        assert daemon.log.count("measured the statistics") == 1
    assert list(stats["outputs"]) == ["joints", "change"]
    depth = arrays["x0"]
    assert_allclose(Normalizer(stats).apply("change", depth[1:2], depth[0]), got["change"][0], 1e-6)


def repeat_frame(path, frame, count):
    with h5py.File(path, "w") as file:
        video = file.create_dataset("x", (count, *frame.shape), frame.dtype)
        for row in range(count):
            video[row] = frame
    return spec_of(path)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_the_quantiles_of_a_long_video(dtype, tmp_path):
    frame = (
        np.random.default_rng(0).uniform(-9e3 * (dtype == "f4"), 65535, (500, 500)).astype(dtype)
    )
    spec = save(tmp_path, repeat_frame(tmp_path / "a.h5", frame, 120))
    entry = json.loads(succeed("stats", spec).stdout)["outputs"]["x"]
    ordered, places = np.sort(frame, None).astype(float), np.array([0.01, 0.99]) * (3e7 - 1)
    below, above = (ordered[(places.astype(int) + i) // 120] for i in (0, 1))
    wanted = below + (above - below) * (places % 1)
    assert_allclose(entry["q01"] + entry["q99"], wanted, 2**-16 if dtype == "f4" else 1e-12)
    assert_allclose(entry["mean"] + entry["std"], [ordered.mean(), ordered.std()], 1e-12)
    assert entry["min"] + entry["max"] + entry["count"] == [ordered[0], ordered[-1], 3e7]


def test_measuring_takes_no_more_memory_for_a_longer_video(tmp_path):
    """Exact quantiles of the longer one would take 40 MB."""
    frame, peaks = np.random.default_rng(0).integers(0, 256, (500, 500), np.uint8), []
    with Daemon("--cpu", "--threads=2", "--gpu-memory=16M", "--host-memory=16M") as daemon:
        if daemon.is_sanitized():
            pytest.skip("a sanitizer keeps freed memory")
        for count in (120, 500):
            spec = repeat_frame(tmp_path / f"{count}.h5", frame, count)
            with Client(spec, 1, endpoint=daemon.endpoint):
                peaks.append(daemon.status_field("VmHWM"))
    assert peaks[1] - peaks[0] < 12 << 20

"""relative, normalize and pad_to, alone and with every other stage, against SciPy and NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import poses, reference, robots
from support.c_client import Client, Fault, Status, assert_same_bytes, join
from support.daemon import Daemon
from support.files import write

POSE = {"kinds": {"3:7": "quat_xyzw"}}


@pytest.mark.parametrize("seed", range(21))
def test_random_stages_equal_the_reference(seed, tmp_path, read_epoch):
    spec = robots.random_case(seed, tmp_path)
    wanted = reference.epoch(spec["data"], robots.GROUPS, spec)
    reference.assert_matches(read_epoch(spec), wanted, spec)


def test_cache_size_kernel_threads_and_back_end_change_no_byte(tmp_path, backend, monkeypatch):
    specs = [robots.random_case(seed, tmp_path, seconds=40) for seed in range(100, 107)]

    def serve(*flags):
        monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "".join(flags)))
        with Daemon(*flags) as daemon:
            epochs = []
            for spec in specs:
                with Client(spec, 1, endpoint=daemon.endpoint, slots=1, shuffle=True) as client:
                    epochs.append(join([client.next() for _ in range(100)]))
            made, cached = np.sum([daemon.cache_use(i + 1) for i in range(len(specs))], axis=0)
        return epochs, cached / made

    wanted, _ = serve("--cpu", "--threads=1")
    own, small = (
        ("--cpu", "--host-memory=100K") if backend == "cpu" else ("--gpu=0", "--gpu-memory=6M")
    )
    for flag in ("--kernel=baseline", "--kernel=optimized", "--threads=5", small):
        epochs, cached = serve(own, flag)
        assert cached < 0.7 if flag == small else cached > 0.7, (flag, cached)
        for got, epoch in zip(epochs, wanted, strict=True):
            assert_same_bytes(got, epoch)


def test_se3_is_the_product_of_homogeneous_matrices(tmp_path, read_epoch):
    rng = np.random.default_rng(0)
    turns, positions = poses.hard_rotations(rng), rng.normal(size=(94, 3))
    frames = np.tile(np.eye(4), (94, 1, 1))
    frames[:, :3, :3], frames[:, :3, 3] = turns.as_matrix(), positions
    output = {"from": "x", "steps": {"count": 9}, "rotation": "matrix", "dtype": "float64"}
    path = write(tmp_path / "a.h5", {"x": np.hstack([positions, turns.as_quat()])})
    outputs = {"x": output | {"relative": {"to": "x", "mode": "se3"}}}
    got = read_epoch({"data": path, "streams": {"x": POSE}, "outputs": outputs})["x"]
    rows = np.minimum(np.arange(94)[:, None] + np.arange(9), 93)
    wanted = np.linalg.inv(frames)[:, None] @ frames[rows]
    assert_allclose(got[..., :3], wanted[..., :3, 3], atol=1e-13)
    assert_allclose(got[..., 3:].reshape(94, 9, 3, 3), wanted[..., :3, :3], atol=1e-13)
    assert_array_equal(got[:, 0], np.tile([0, 0, 0, *np.eye(3).ravel()], (94, 1)))


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        ({"mode": "subtract"}, [-96, -93, -93]),
        ({"mode": "delta"}, [-96, 3, 0]),
        ({"mode": "subtract", "pad": "zero"}, [-96, -93, 0]),
    ],
)
def test_the_base_is_read_at_the_anchor(keys, last, tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"act": [1, 2, 4, 7], "obs": [70, 80, 90, 100]})
    relative = {"to": "obs", "mode": keys["mode"]}
    output = {
        "from": "act",
        "steps": [-1, 0, 1],
        "relative": relative,
        "pad": keys.get("pad", "edge"),
    }
    got = read_epoch({"data": path, "outputs": {"act": output}})
    assert got["act"].dtype == np.float32
    assert_array_equal(got["act"][-1], last)
    assert_array_equal(got["act_is_pad"][-1], [0, 0, 1])


def test_a_constant_is_a_base_and_counts_once_in_its_statistics(tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"data/demo_0/x": [1.0, 2, 4], "data/demo_1/x": [5.0, 8]})
    outputs = {"way": {"from": "x", "relative": {"to": "goal"}}}
    outputs["goal"] = {"from": "goal", "normalize": "mean_std"}
    streams = {"goal": {"path": "x", "constant": "last"}}
    got = read_epoch({"data": path, "streams": streams, "outputs": outputs})
    assert_array_equal(got["way"], [-3, -2, 0, -3, 0])
    assert_array_equal(got["goal"], [-1, -1, -1, 1, 1])


def test_a_small_move_far_from_zero_keeps_its_digits(tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"x": 5e6 + np.arange(4) / 1000})
    output = {"from": "x", "steps": [1], "relative": {"to": "x", "mode": "subtract"}}
    assert_allclose(read_epoch({"data": path, "outputs": {"x": output}})["x"][:3], 1e-3, rtol=1e-6)


def test_a_relative_angle_takes_the_shorter_arc(tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"x": [170.0, -170]})
    output = {"from": "x", "steps": [1], "relative": {"to": "x", "mode": "subtract"}}
    spec = {"data": path, "streams": {"x": {"kinds": {0: "angle_deg"}}}, "outputs": {"x": output}}
    assert read_epoch(spec)["x"][0, 0] == 20


def test_zero_padding_goes_in_before_normalize_and_pad_to_after(tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"x": [1.0, 5.0]})
    output = {"from": "x", "steps": [1], "pad": "zero", "normalize": "mean_std", "pad_to": 2}
    got = read_epoch({"data": path, "outputs": {"x": output}})
    assert_array_equal(got["x"], [[[1, 0]], [[-1.5, 0]]])


def test_clip_bounds_numbers_and_leaves_nan(tmp_path, read_epoch):
    rows = np.concatenate([[np.nan], np.arange(101.0)])
    output = {"from": "x", "normalize": {"mode": "quantile", "clip": True}}
    got = read_epoch({"data": write(tmp_path / "a.h5", {"x": rows}), "outputs": {"x": output}})
    assert_allclose(got["x"], np.clip((rows - 50) / 49, -1, 1), atol=1e-7)


@pytest.mark.parametrize("dtype", ["bool", "u1", "i2", "i8"])
def test_pad_to_keeps_an_integer_type(dtype, tmp_path, read_epoch):
    rows = np.random.default_rng(0).integers(0, 2**62, (5, 3)).astype(dtype)
    path = write(tmp_path / "a.h5", {"x": rows})
    got = read_epoch({"data": path, "outputs": {"x": {"from": "x", "pad_to": 5}}})["x"]
    assert got.dtype == rows.dtype
    assert_array_equal(got, np.pad(rows, [(0, 0), (0, 2)]))


@pytest.mark.parametrize("shape", [(700, 7), (2, 3, 7), (2100,)])
def test_wide_rows_and_rows_of_many_lines(shape, tmp_path, read_epoch):
    rows = np.random.default_rng(0).normal(size=(6, *shape)).astype("f4")
    relative = {"to": "x", "mode": "se3", "columns": "0:7"}
    output = {"from": "x", "steps": [0, 1, 5], "relative": relative, "rotation": "rot6d"}
    spec = {
        "data": write(tmp_path / "a.h5", {"x": rows}),
        "streams": {"x": POSE},
        "outputs": {
            "x": output
            | {"normalize": {"mode": "min_max", "columns": "1:"}, "pad_to": shape[-1] + 3}
        },
    }
    reference.assert_matches(read_epoch(spec), reference.epoch(spec["data"], ["/"], spec), spec)


def test_many_streams_and_many_outputs(tmp_path, read_epoch):
    rows = np.random.default_rng(0).normal(size=(256, 9))
    names = [f"s{i}" for i in range(256)]
    relative = {"to": names[::-1], "mode": "delta"}
    outputs = {"all": {"from": names, "steps": {"count": 7}, "relative": relative}}
    outputs |= {
        name: {"from": name} | ({"pad_to": 2} if i % 2 else {}) for i, name in enumerate(names[:40])
    }
    spec = {
        "data": write(tmp_path / "a.h5", dict(zip(names, rows, strict=True))),
        "outputs": outputs,
    }
    reference.assert_matches(read_epoch(spec), reference.epoch(spec["data"], ["/"], spec), spec)


def relative(mode="subtract", to="pose", **keys):
    return {"relative": {"to": to, "mode": mode} | keys}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"from": "bare", "rotation": "rot6d"}, "'x' has no declared rotation"),
        ({"from": "bare"} | relative("se3", "bare"), "se3 takes three position columns"),
        (relative("se3"), "se3 takes three position columns"),
        (relative("se3", columns="1:7"), "se3 takes three position columns"),
        (relative(to="bare"), "column 3 of 'x' is quat_xyzw, but in its `to` it is plain"),
        (
            {"from": "bare"} | relative(),
            "column 3 of 'x' is plain, but in its `to` it is quat_xyzw",
        ),
        (relative(columns="0:5"), "only part of the quat_xyzw that starts at column 3"),
        (relative(columns=[4, 3, 5, 6]), "only part of the quat_xyzw that starts at column 3"),
        (relative(to="short"), "'x' has 8 columns and its `to` has 3"),
        (relative(to="short", columns=-1), "'x' has 8 columns and its `to` has 3"),
        (relative(to="short", columns=7), "the `to` of 'x' has 3 columns"),
        (relative(to="cloud"), r"cannot relate 'pose', with rows of \[8\], and 'cloud'"),
        (relative(columns=[0, "0:2"]), "column 0 of 'x' is chosen twice"),
        (
            {"relative": [relative(columns=0)["relative"]] * 2},
            "column 0 of 'x' is made relative twice",
        ),
        ({"relative": {"mode": "se3"}}, "relative needs 'to'"),
        (relative("rel"), "mode must be subtract, se3 or delta"),
        ({"rotation": "angle"}, "rotation must be quat_xyzw"),
        ({"rotation": "rot6d", "pad_to": 9}, "'x' has 10 columns, more than its pad_to of 9"),
        ({"rotation": "rotvec", "normalize": {"mode": "min_max", "columns": 7}}, "has 7 columns"),
        (
            {"normalize": ["min_max", {"mode": "quantile", "columns": 2}]},
            "2 of 'x' is normalised twice",
        ),
        ({"normalize": {"mode": "mean_std", "clip": True}}, "clip bounds min_max and quantile"),
        ({"normalize": "zscore"}, "normalize must be mean_std, min_max or quantile"),
        ({"from": "image", "normalize": "imagnet"}, "imagenet .* for an image, not 'imagnet'"),
        ({"normalize": {"mean": 0.1, "std": 1}}, "numbers take mean_std.* `stats` file"),
        ({"normalize": {"mean": 5, "std": 2}}, "numbers take mean_std.* `stats` file"),
        ({"normalize": {"mean": [0] * 8, "std": [1] * 8}}, "numbers take mean_std.* `stats` file"),
        (relative("delta") | {"pad": "zero", "steps": [-1, 0]}, "negative or unordered steps"),
        (relative("delta") | {"pad": "zero", "steps": [0, 2, 1]}, "negative or unordered steps"),
        ({"normalize": "min_max", "dtype": "uint8"}, "cannot hold the result of normalize"),
        ({"from": "image", "normalize": "mean_std"}, "'image' is an image, .* takes unit"),
        (
            {"from": "image", "pad_to": 4},
            "'image' is an image, and the pad_to of 'x' is for numbers",
        ),
    ],
)
def test_wrong_stages_are_refused(keys, message, tmp_path, connect_cpu):
    arrays = {"pose": np.ones((4, 8)), "bare": np.ones((4, 8)), "short": np.ones((4, 3))}
    arrays |= {"cloud": np.ones((4, 2, 8)), "image": np.ones((4, 2, 2, 3), "u1")}
    spec = {"data": write(tmp_path / "a.h5", arrays), "streams": {"pose": POSE}}
    with pytest.raises(Fault, match=rf"line \d+: .*{message}") as fault:
        connect_cpu(spec | {"outputs": {"x": {"from": "pose"} | keys}})
    assert fault.value.status == Status.SPEC


def test_zeroed_deltas_are_refused_where_a_stream_starts_late(tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"x": [1.0, 2, 4, 8], "y": np.zeros(4)})
    output = {"from": "x", "steps": [0, 1], "pad": "zero"} | relative("delta", "y")
    spec = {"data": path, "hz": 1, "streams": {"x": {"latency": -1}}, "outputs": {"x": output}}
    with pytest.raises(Fault, match="x starts after the first step of 'x', so pad: zero would"):
        connect_cpu(spec | {"anchors": {"stream": "y"}})
    with connect_cpu(spec | {"anchors": {"stream": "y", "skip_first": 1}}) as client:
        assert_array_equal(client.epoch()["x"], [[1, 1], [2, 2], [4, 4]])


def test_a_constant_lies_outside_no_window(tmp_path, read_epoch):
    arrays = {"t": np.arange(4) / 10, "e": [7.0, 8], "cam": np.full((4, 2, 2, 3), 200, "u1")}
    window = {"steps": [-1, 0, 1], "pad": "zero"}
    spec = {
        "data": write(tmp_path / "a.h5", arrays),
        "layout": "file",
        "time": "t",
        "streams": {"e": {"constant": "whole"}, "goal": {"path": "cam", "constant": "last"}},
        "anchors": {"stream": "cam"},
        "outputs": {
            "plain": {"from": "e"} | window,
            "staged": {"from": "e", "pad_to": 2} | window,
            "goal": {"from": "goal", "axes": "chw"} | window,
        },
    }
    got = read_epoch(spec)
    for name, value in {"plain": [7, 8], "staged": [7, 8], "goal": 200}.items():
        assert (got[name] == value).all() and not got[f"{name}_is_pad"].any()


@pytest.mark.parametrize(
    ("keys", "limits"),
    [
        ({"ops": [{"op": "relu_scale", "scale": 1}]}, ["2^24"]),
        ({"normalize": {"mode": "mean_std", "columns": "1:"}}, ["2^24"]),
        ({"normalize": {"mode": "mean_std", "columns": 0}}, []),
        ({"dtype": "float32"}, []),
        (relative(to=["big", "x"]) | {"dtype": "float64"}, ["2^53"]),
        ({"from": "x"} | relative(to="big"), ["2^53"]),
    ],
)
def test_integers_that_may_lose_digits_warn(keys, limits, tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"big": np.arange(4) * 2**60, "x": np.arange(4.0)})
    with connect_cpu({"data": path, "outputs": {"x": {"from": ["big", "x"]} | keys}}) as client:
        assert [text.split("only up to ")[1][:4] for text in client.warnings] == limits

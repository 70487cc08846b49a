"""`ops` in a spec, against NumPy in float64 on what the same output holds without them."""

import itertools
import re

import h5py
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtr

from support.c_client import Client, Fault, Status, assert_same_bytes, join
from support.daemon import Daemon
from support.files import write

ROUNDING = {"float32": 2**-24, "float16": 2**-11, "bfloat16": 2**-8}
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * ndtr(x),
    "silu": lambda x: x * expit(x),
}
SHAPES = {
    "one": (),
    "gain": (24,),
    "shift": (24,),
    "places": (1, 40, 24),
    "plane": (40, 24),
    "narrow": (7, 24),
    "narrow_bias": (7,),
    "wide": (192, 24),
    "wide_bias": (192,),
    "back": (24, 32),
    "per_step": (40, 1),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("ops"), np.random.default_rng(0)
    arrays = {}
    for episode, rows in enumerate([45, 9, 12]):
        arrays[f"data/demo_{episode}/x"] = rng.normal(size=(rows, 24)).astype(np.float32)
        arrays[f"data/demo_{episode}/count"] = rng.integers(-5, 5, rows, np.int16)
        arrays[f"data/demo_{episode}/image"] = np.zeros((rows, 4, 4, 3), np.uint8)
    write(folder / "a.h5", arrays)
    weights = {name: rng.normal(size=shape) / 4 for name, shape in SHAPES.items()}
    weights["huge"] = np.where(np.arange(48).reshape(2, 24) == 30, 1e5, 0)
    write(folder / "weights.h5", weights)
    return folder


def array(name):
    return {"file": "weights.h5", "path": name}


def spec_of(folder, **outputs):
    window = {"from": "x", "steps": {"start": -3, "count": 40}}
    outputs = {name: window | own for name, own in outputs.items()}
    return {"data": str(folder / "a.h5"), "outputs": outputs}


def softmax(x):
    weights = np.exp(x - np.nan_to_num(x.max(-1, keepdims=True)))
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def expect(op, x, is_pad, folder, dtype):
    def given(key, default=None):
        if not isinstance(op.get(key), dict):
            return op.get(key, default)
        with h5py.File(folder / op[key]["file"]) as file:
            stored = np.asarray(file[op[key]["path"]])
        return stored.astype(getattr(ml_dtypes, dtype, dtype)).astype(np.float64)

    match op["op"]:
        case "silu_mul":
            gate, up = np.split(x, 2, -1)
            return ACTIVATIONS["silu"](gate) * up
        case "relu_scale":
            return np.maximum(x, 0) * given("scale")
        case "softmax":
            return softmax(x)
        case "linear":
            return ACTIVATIONS[given("activation")](x @ given("weight").T + given("bias", 0))
        case "layer_norm":
            x, weight = x + given("residual", 0), given("weight", np.ones(1))
            axes = tuple(range(-weight.ndim, 0))
            spread = np.sqrt(x.var(axes, keepdims=True) + given("eps", 1e-5))
            return (x - x.mean(axes, keepdims=True)) / spread * weight + given("bias", 0)
    q, k, v = x.reshape(*x.shape[:2], 3, op["heads"], -1).transpose(2, 0, 3, 1, 4)
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[-1])
    weights = softmax(np.where(is_pad[:, None, None], -np.inf, scores))
    return (weights @ v).swapaxes(1, 2).reshape(*x.shape[:2], -1)


ALONE = [
    {"op": "silu_mul"},
    {"op": "relu_scale", "scale": -2.5},
    *({"op": "relu_scale", "scale": array(name)} for name in ("one", "gain", "places", "per_step")),
    {"op": "softmax"},
    {"op": "layer_norm", "eps": 0.1},
    {
        "op": "layer_norm",
        "weight": array("gain"),
        "bias": array("shift"),
        "residual": array("places"),
    },
    {"op": "layer_norm", "weight": array("plane"), "residual": array("gain")},
    {"op": "linear", "weight": array("narrow")},
    {"op": "linear", "weight": array("narrow"), "bias": array("narrow_bias"), "activation": "relu"},
    {"op": "linear", "weight": array("wide"), "bias": array("wide_bias"), "activation": "gelu"},
    {"op": "attention", "heads": 1},
    {"op": "attention", "heads": 4},
]
BLOCK = [
    {"op": "layer_norm", "weight": array("gain"), "residual": array("places")},
    {"op": "linear", "weight": array("wide"), "bias": array("wide_bias")},
    {"op": "attention", "heads": 2},
    {"op": "silu_mul"},
    {"op": "linear", "weight": array("back"), "activation": "silu"},
    {"op": "softmax"},
]


def assert_op(got, op, x, is_pad, folder, dtype):
    wanted = expect(op, x.astype(np.float64), is_pad, folder, dtype)
    absolute = 1e-5 + (2 * ROUNDING[dtype] if op["op"] == "attention" else 0)
    assert got.shape == wanted.shape
    assert_allclose(got, wanted, 1.1 * ROUNDING[dtype], absolute, equal_nan=False, err_msg=str(op))


@pytest.mark.parametrize("dtype", ROUNDING)
def test_each_op_alone(folder, read_epoch, dtype):
    outputs = {f"op{i}": {"ops": [op], "dtype": dtype} for i, op in enumerate(ALONE)}
    got = read_epoch(spec_of(folder, x={"dtype": dtype}, **outputs), base_dir=str(folder), slots=2)
    for name, op in zip(outputs, ALONE, strict=True):
        assert got[name].dtype == got["x"].dtype
        assert_op(got[name], op, got["x"], got["x_is_pad"], folder, dtype)
        assert_array_equal(got[f"{name}_is_pad"], got["x_is_pad"])


@pytest.mark.parametrize("dtype", ROUNDING)
def test_ops_follow_each_other_and_the_other_stages(folder, read_epoch, dtype):
    stages = {"dtype": dtype, "normalize": "mean_std", "relative": {"to": "x"}}
    outputs = {f"after{n}": stages | {"ops": BLOCK[:n] or None} for n in range(len(BLOCK) + 1)}
    got = read_epoch(spec_of(folder, **outputs), base_dir=str(folder), slots=2)
    for n, op in enumerate(BLOCK):
        assert_op(got[f"after{n + 1}"], op, got[f"after{n}"], got["after0_is_pad"], folder, dtype)


def test_attention_sees_a_mask_that_is_not_delivered(folder, read_epoch):
    op, steps = {"op": "attention", "heads": 2}, [5, 6, 8]
    outputs = {"x": {"steps": steps}, "y": {"steps": steps, "ops": [op], "mask": False}}
    got = read_epoch(spec_of(folder, **outputs))
    assert "y_is_pad" not in got
    assert_op(got["y"], op, got["x"], got["x_is_pad"], folder, "float32")
    all_padding = got["x_is_pad"].all(1)
    assert all_padding.sum() == 15 and not got["y"][all_padding].any()


def test_a_scale_broadcasts_along_any_axes(tmp_path, connect_cpu):
    rng = np.random.default_rng(0)
    x = rng.random((4, 3, 4, 5), np.float32)
    shapes = itertools.product([1], [1, 2], [1, 3], [1, 4], [1, 5])
    scales = {f"scale{i}": rng.random(shape, np.float32) for i, shape in enumerate(shapes)}
    path = write(tmp_path / "a.h5", {"data/demo_0/x": x, **scales})
    window = {"from": "x", "steps": [0, 0]}
    outputs = {n: window | one("relu_scale", scale={"file": path, "path": n}) for n in scales}
    with connect_cpu({"data": path, "outputs": outputs}) as client:
        got = client.epoch()
    for name, scale in scales.items():
        assert_array_equal(got[name], np.stack([x, x], 1) * scale)


def test_integers_become_float32(folder, read_epoch):
    plain = {"from": "count", "steps": None}
    scaled = plain | {"ops": [{"op": "relu_scale", "scale": 0.5}]}
    got = read_epoch(spec_of(folder, x=plain, y=scaled))
    assert got["y"].dtype == np.float32
    assert_array_equal(got["y"], np.maximum(got["x"], 0) / 2)


def test_batch_size_ranks_and_threads_change_no_byte(folder, connect, backend_flags):
    outputs = {dtype: {"ops": BLOCK, "dtype": dtype} for dtype in ROUNDING}
    outputs |= {f"op{i}": {"ops": [op], "dtype": "float16"} for i, op in enumerate(ALONE)}
    spec, base = spec_of(folder, **outputs), {"base_dir": str(folder), "slots": 3}
    with connect(spec, 66, **base) as client:
        wanted = client.epoch()
        assert_same_bytes(client.get([(0, 41)]), {k: v[41:42] for k, v in wanted.items()})
    with connect(spec, 1, rank=1, world=2, **base) as client:
        assert_same_bytes(client.epoch(), {k: v[1::2] for k, v in wanted.items()})
    with (
        Daemon(*backend_flags, "--threads=5") as other,
        Client(spec, 13, endpoint=other.endpoint, **base) as client,
    ):
        assert_same_bytes(join(client.batches()), wanted)


def test_weights_count_against_the_budget(tmp_path):
    path = write(tmp_path / "a.h5", {"x": np.ones((5, 1024), np.float32)})
    weights = write(tmp_path / "w.h5", {"w": np.ones((1024, 1024), np.int8)})
    op = {"op": "linear", "weight": {"file": weights, "path": "w"}}
    spec = {"data": path, "outputs": {"x": {"from": "x", "ops": [op]}}}
    with Daemon("--cpu", "--host-memory=3M") as daemon:
        with pytest.raises(Fault, match=r"weights and results of the ops.*--host-memory") as fault:
            Client(spec, 1, endpoint=daemon.endpoint)
        assert fault.value.status == Status.RESOURCE
        spec["outputs"]["x"]["dtype"] = "float16"
        for _ in range(2):  # the first loader's weights have to make room
            with Client(spec, 1, endpoint=daemon.endpoint) as client:
                assert (client.epoch()["x"] == 1024).all()


def one(op, **keys):
    return {"ops": [{"op": op, **keys}]}


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (one("sofmax"), "softmax, linear or attention, not 'sofmax'"),
        ({"ops": ["softmax"]}, "must be a mapping, such as {op: softmax}"),
        (one("softmax", heads=2), "unknown key 'heads'"),
        (one("relu_scale"), "needs 'scale'"),
        (one("linear"), "needs 'weight'"),
        (one("linear", weight=[1]), "weight must name an array in HDF5"),
        (one("linear", weight=array("wide"), activation="tanh"), "relu, gelu or silu, not 'tanh'"),
        (one("linear", weight=array("back")), "back has the shape [24, 32], but the weight of"),
        (one("linear", weight=array("wide"), bias=array("gain")), "for each row of the weight"),
        (one("linear", weight=array("absent")), "weights.h5: absent: no such dataset"),
        (one("linear", weight={"file": "absent.h5", "path": "w"}), "absent.h5: No such file"),
        (one("linear", weight={"file": "*.h5", "path": "w"}), "must be one file"),
        (one("layer_norm", weight=array("narrow")), "must have the last axes of a sample"),
        (one("layer_norm", weight=array("gain"), bias=array("plane")), "the shape of the weight"),
        (one("layer_norm", residual=array("narrow")), "the residual of layer_norm must broadcast"),
        (one("attention", heads=5), "a multiple of 3 times `heads`"),
        (one("attention") | {"steps": None}, "attention takes an output with steps"),
        (one("silu_mul") | {"pad_to": 25}, "'x' reaches it with samples of shape [40, 25]"),
        (one("softmax") | {"from": "count", "steps": None}, "at least one axis"),
        (one("softmax") | {"dtype": "float64"}, "float32, float16 or bfloat16"),
        (one("softmax") | {"dtype": "uint8"}, "float32, float16 or bfloat16"),
        (one("softmax") | {"from": "image"}, "holds images, and ops are for numbers"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(folder, connect_cpu, output, message):
    with pytest.raises(Fault, match=rf"line \d+: .*{re.escape(message)}"):
        connect_cpu(spec_of(folder, x=output), base_dir=str(folder), slots=2)


def test_a_weight_that_overflows_its_type_is_refused(folder, connect_cpu):
    spec = spec_of(folder, x=one("linear", weight=array("huge")) | {"dtype": "float16"})
    with pytest.raises(Fault, match=r"weights.h5.*huge.*100000 in row 1, .* no finite float16"):
        connect_cpu(spec, base_dir=str(folder), slots=2)

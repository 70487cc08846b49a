"""The kernels, in the caller's process: on NumPy arrays, and on PyTorch tensors on any device.

On CUDA an op is queued in the current stream and waits for nothing, so a CUDA graph can capture it.
The fused ops have PyTorch's shapes and meanings. They take float32, float16 or bfloat16, the same
for all arguments, compute in float32, and give no gradients.
"""

import math
import numbers
from typing import Any, Literal, TypeVar, cast

import numpy as np

from . import _native
from ._arrays import Array, Shape, address, common_shape
from ._errors import WrongTypeError, WrongValueError

__all__ = [
    "attention",
    "layer_norm",
    "linear",
    "relu_scale",
    "resample_trajectories",
    "resample_trajectories_optimized",
    "silu_mul",
    "softmax",
]

_Array = TypeVar("_Array")
_KERNELS = ("auto", "optimized", "baseline")
_ACTIVATIONS = (None, "relu", "gelu", "silu")
_TIME_TYPES = ("float32", "float64")
_DATA_TYPES = ("float16", "bfloat16", *_TIME_TYPES)
_FUSED_TYPES = ("float32", "float16", "bfloat16")
_LIBRARY_SCRATCH_BYTES = 32 << 20  # what cuBLASLt asks for on Hopper


def __dir__() -> list[str]:
    return __all__


def _check_order(times: Any) -> None:
    wrong = np.isnan(times)
    wrong[:, 1:] |= times[:, 1:] < times[:, :-1]
    if wrong.any():
        item, row = np.argwhere(wrong)[0]
        raise WrongValueError(f"src_times[{item}] is NaN or runs backwards at row {row}")


def resample_trajectories(
    data: _Array,
    src_times: _Array,
    tgt_times: _Array,
    kernel: Literal["auto", "optimized", "baseline"] = "auto",
) -> _Array:
    """Interpolates each trajectory linearly at its target times, and holds its ends.

    Args:
        data: [B, S, D] of float16, bfloat16, float32 or float64.
        src_times: [B, S] of float32 or float64, never decreasing. Their order is checked on the
            host, but not on CUDA, where that would need a wait.
        tgt_times: [B, T] of the same type, in any order.
        kernel: On CUDA, "optimized" does not take float64 data.

    Returns:
        [B, T, D], of the type and on the device of `data`.
    """
    if kernel not in _KERNELS:
        raise WrongValueError(f"kernel must be one of {list(_KERNELS)}, not {kernel!r}")
    rows = Array("data", data, _DATA_TYPES)
    stamps = rows.partner("src_times", src_times, _TIME_TYPES)
    targets = rows.partner("tgt_times", tgt_times, (stamps.dtype,))
    for array, axes in ((rows, "BSD"), (stamps, "BS"), (targets, "BT")):
        if len(array.shape) != len(axes):
            raise array.wrong_shape(*axes)
    (batch, sources, width), count = rows.shape, targets.shape[1]
    stamps.shaped((batch, sources))
    targets.shaped((batch, count))
    if sources == 0 and batch * count * width:
        raise WrongValueError("data has no rows to interpolate")
    if not rows.is_cuda():
        _check_order(np.asarray(stamps.value))

    out = rows.empty((batch, count, width))
    addresses = (rows.dense(), stamps.dense(), targets.dense(), address(out))
    sizes = (batch, sources, count, width)
    _native.resample(*rows.queue(), kernel, addresses, sizes, rows.dtype, stamps.dtype)
    return cast(_Array, out)


def resample_trajectories_optimized(data: _Array, src_times: _Array, tgt_times: _Array) -> _Array:
    """`resample_trajectories` with the optimised kernel."""
    return resample_trajectories(data, src_times, tgt_times, "optimized")


def _number(name: str, value: object) -> float:
    if not isinstance(value, float | numbers.Real):
        raise WrongTypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)


def _on_rows(op: str, x: Array, other: Array | None = None, axes: int = 1, **job: Any) -> Any:
    """Runs an op that keeps the shape of `x`, on rows that are its last `axes` axes."""
    shape = x.shape
    rows, width = math.prod(shape[:-axes]), math.prod(shape[-axes:])
    if other is not None:
        if other.shape != shape:  # the kernel repeats an array that lacks only leading axes
            other.drop_leading_ones()
            other.broadcast(shape[-max(len(other.shape), axes) :])
        job["other_rows"] = math.prod(other.shape[:-axes])
        job["other"] = other.operand(job["other_rows"], width)
    out = x.empty(shape)
    operands = x.operand(rows, width), (address(out), width)
    _native.run_op(*x.queue(), op, x.dtype, rows, width, *operands, **job)
    return out


def _with_partner(x: Array, name: str, value: object) -> Array:
    """The second array of an op, with `x` broadcast to the shape of the result."""
    other = x.partner(name, value)
    if other.shape != x.shape:
        x.broadcast(common_shape((x, x.shape), (other, other.shape)))
    return other


def silu_mul(gate: _Array, up: _Array) -> _Array:
    """`silu(gate) * up`. The two halves of one array are read in place."""
    x = Array("gate", gate, _FUSED_TYPES)
    return cast(_Array, _on_rows("silu_mul", x, _with_partner(x, "up", up)))


def relu_scale(x: _Array, scale: float | _Array) -> _Array:
    """`relu(x) * scale`, for a number or an array."""
    rows = Array("x", x, _FUSED_TYPES)
    if isinstance(scale, float | numbers.Real):
        return cast(_Array, _on_rows("relu_scale", rows, number=float(scale)))
    return cast(_Array, _on_rows("relu_scale", rows, _with_partner(rows, "scale", scale)))


def layer_norm(
    x: _Array,
    weight: _Array | None,
    bias: _Array | None,
    residual: _Array | None = None,
    eps: float = 1e-5,
) -> _Array:
    """LayerNorm of `x + residual`, over the last axis or as many as `weight` or `bias` have."""
    rows = Array("x", x, _FUSED_TYPES)
    if not (eps := _number("eps", eps)) >= 0:
        raise WrongValueError(f"eps must be 0 or more, not {eps}")
    other = None if residual is None else _with_partner(rows, "residual", residual)
    given = (("weight", weight), ("bias", bias))
    terms = [rows.partner(name, value) for name, value in given if value is not None]
    axes = max(len(terms[0].shape), 1) if terms else 1
    job = {term.name: term.shaped(rows.shape[-axes:]).dense() for term in terms}
    return cast(_Array, _on_rows("layer_norm", rows, other, axes, number=eps, **job))


def softmax(x: _Array) -> _Array:
    """Over the last axis. A row that is all -inf gives zeros."""
    return cast(_Array, _on_rows("softmax", Array("x", x, _FUSED_TYPES)))


def linear(
    x: _Array,
    weight: _Array,
    bias: _Array | None = None,
    activation: Literal["relu", "gelu", "silu"] | None = None,
) -> _Array:
    """`activation(x @ weight.T + bias)`, for `x` [..., in], `weight` [out, in] and `bias` [out].

    GELU is the exact form, PyTorch's default. float32 keeps its precision, whatever PyTorch's TF32
    settings are.
    """
    if activation not in _ACTIVATIONS:
        raise WrongValueError(f"activation must be one of {list(_ACTIVATIONS)}, not {activation!r}")
    inputs = Array("x", x, _FUSED_TYPES)
    matrix = inputs.partner("weight", weight)
    if not inputs.shape:
        raise inputs.wrong_shape("...", "in")
    *leading, depth = inputs.shape
    if matrix.shape[1:] != (depth,):
        raise matrix.wrong_shape("out", depth)
    rows, width = math.prod(leading), matrix.shape[0]
    offsets = None if bias is None else inputs.partner("bias", bias).shaped((width,))
    out = inputs.empty((*leading, width))
    scratch = None
    if inputs.is_cuda():
        scratch = out.new_empty(_LIBRARY_SCRATCH_BYTES // out.element_size())
    _native.run_op(
        *inputs.queue(),
        "linear",
        inputs.dtype,
        rows,
        width,
        inputs.operand(rows, depth),
        (address(out), width),
        depth=depth,
        weight=matrix.dense(),
        bias=offsets.dense() if offsets else 0,
        activation=activation or "none",
        scratch=0 if scratch is None else address(scratch),
        scratch_bytes=_LIBRARY_SCRATCH_BYTES,
    )
    return cast(_Array, out)


def _leading_axes(queries: Array, keys: Array, values: Array) -> Shape:
    """Checks attention's shapes, and broadcasts the axes before the last two."""
    if len(queries.shape) < 2:
        raise queries.wrong_shape("...", "L", "E")
    if len(keys.shape) < 2 or keys.shape[-1] != queries.shape[-1]:
        raise keys.wrong_shape("...", "S", queries.shape[-1])
    if len(values.shape) < 2 or values.shape[-2] != keys.shape[-2]:
        raise values.wrong_shape("...", keys.shape[-2], "Ev")
    leading = queries.shape[:-2]
    if not leading == keys.shape[:-2] == values.shape[:-2]:
        leading = common_shape(*((each, each.shape[:-2]) for each in (queries, keys, values)))
        for each in queries, keys, values:
            each.broadcast(leading + each.shape[-2:])
    return leading


def attention(q: _Array, k: _Array, v: _Array, is_pad: _Array | None = None) -> _Array:
    """`softmax(q @ k.mT / sqrt(E)) @ v`, as PyTorch's `scaled_dot_product_attention`.

    Args:
        q: [B, H, L, E], or with any other axes before the last two.
        k: [B, H, S, E].
        v: [B, H, S, Ev].
        is_pad: bool [B, S], true for the keys to ignore, whatever they hold. It may have more of
            the leading axes, or none, and those of length 1 broadcast. Where every key is padding
            the result is zero.

    Returns:
        [B, H, L, Ev].
    """
    queries = Array("q", q, _FUSED_TYPES)
    keys, values = queries.partner("k", k), queries.partner("v", v)
    leading = _leading_axes(queries, keys, values)
    (rows, depth), (key_count, width) = queries.shape[-2:], values.shape[-2:]
    padding, item_axes = None, 1
    if is_pad is not None:
        padding = queries.partner("is_pad", is_pad, ("bool",))
        item_axes = max(len(padding.shape) - 1, 0)
        shape = (*leading[:item_axes], key_count)
        if len(padding.shape) == len(shape) and padding.shape[-1] == key_count:
            sizes = zip(padding.shape, shape, strict=True)
            padding.broadcast(tuple(size if own == 1 else own for own, size in sizes))
        padding.shaped(shape)
    items, heads = math.prod(leading[:item_axes]), math.prod(leading[item_axes:])
    out = queries.empty((*leading, rows, width))
    _native.run_op(
        *queries.queue(),
        "attention",
        queries.dtype,
        rows,
        width,
        queries.operand(items, heads, rows, depth),
        (address(out), width, rows * width, heads * rows * width),
        depth=depth,
        items=items,
        heads=heads,
        key_count=key_count,
        keys=keys.operand(items, heads, key_count, depth),
        values=values.operand(items, heads, key_count, width),
        is_pad=padding.dense() if padding else 0,
    )
    return cast(_Array, out)

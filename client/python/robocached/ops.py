"""The kernels, in the caller's process: on NumPy arrays, and on PyTorch tensors on any device.

On CUDA an op is queued in the current stream and waits for nothing, so a CUDA graph can capture it.
"""

import functools
import os
import sys
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np

from . import _native
from ._errors import WrongTypeError, WrongValueError

__all__ = ["resample_trajectories", "resample_trajectories_optimized"]

_Array = TypeVar("_Array")
_KERNELS = ("auto", "optimized", "baseline")
_TIME_TYPES = ("float32", "float64")
_DATA_TYPES = ("float16", "bfloat16", *_TIME_TYPES)

_backend = functools.cache(_native.open_backend)
os.register_at_fork(after_in_child=_backend.cache_clear)  # a back end's threads stay behind


class _Input(NamedTuple):
    array: Any  # dense and aligned
    dtype: str
    place: str  # "numpy", or a PyTorch device


def _input(name: str, value: object, axes: str, dtypes: tuple[str, ...]) -> _Input:
    torch = sys.modules.get("torch")
    if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
        native = value.dtype.newbyteorder("=") if not value.dtype.isnative else value.dtype
        result = _Input(np.require(value, native, ["C", "A", "E"]), value.dtype.name, "numpy")
    elif torch and isinstance(value, torch.Tensor):
        if value.requires_grad:
            raise WrongValueError(f"{name} requires a gradient, which this op does not compute")
        if value.device.type not in ("cpu", "cuda") or value.layout != torch.strided:
            raise WrongValueError(f"{name} must be a dense tensor on the CPU or a CUDA device")
        dtype = str(value.dtype).removeprefix("torch.")
        result = _Input(value.resolve_neg().contiguous(), dtype, str(value.device))
    else:
        kind = type(value).__name__
        raise WrongTypeError(f"{name} must be a NumPy array or a PyTorch tensor, not {kind}")
    if result.dtype not in dtypes:
        raise WrongTypeError(f"{name} must be {' or '.join(dtypes)}, not {result.dtype}")
    if result.array.ndim != len(axes):
        shape = list(result.array.shape)
        raise WrongValueError(f"{name} must have the shape [{', '.join(axes)}], not {shape}")
    return result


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
    rows = _input("data", data, "BSD", _DATA_TYPES)
    stamps = _input("src_times", src_times, "BS", _TIME_TYPES)
    targets = _input("tgt_times", tgt_times, "BT", (stamps.dtype,))
    (batch, sources, width), count = rows.array.shape, targets.array.shape[1]
    for name, times, wanted in (
        ("src_times", stamps, (batch, sources)),
        ("tgt_times", targets, (batch, count)),
    ):
        if times.place != rows.place:
            raise WrongValueError(f"{name} is on {times.place}, but data is on {rows.place}")
        if tuple(times.array.shape) != wanted:
            shape = list(times.array.shape)
            raise WrongValueError(f"{name} must have the shape {list(wanted)}, not {shape}")
    if sources == 0 and batch * count * width:
        raise WrongValueError("data has no rows to interpolate")

    device, stream = -1, 0
    if rows.place.startswith("cuda"):
        device = rows.array.device.index
        stream = sys.modules["torch"].cuda.current_stream(device).cuda_stream
    else:
        _check_order(np.asarray(stamps.array))
    if rows.place == "numpy":
        out: Any = np.empty((batch, count, width), rows.array.dtype)
        addresses = tuple(x.ctypes.data for x in (rows.array, stamps.array, targets.array, out))
    else:
        out = rows.array.new_empty((batch, count, width))
        addresses = tuple(x.data_ptr() for x in (rows.array, stamps.array, targets.array, out))
    sizes = (batch, sources, count, width)
    _native.resample(_backend(device), stream, kernel, addresses, sizes, rows.dtype, stamps.dtype)
    return cast(_Array, out)


def resample_trajectories_optimized(data: _Array, src_times: _Array, tgt_times: _Array) -> _Array:
    """`resample_trajectories` with the optimised kernel."""
    return resample_trajectories(data, src_times, tgt_times, "optimized")

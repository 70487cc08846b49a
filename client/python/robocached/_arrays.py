"""An op's arguments, checked and laid out for the kernels, whether NumPy's or PyTorch's."""

import functools
import os
import sys
from typing import Any

import numpy as np

from . import _native
from ._errors import WrongTypeError, WrongValueError

Shape = tuple[int, ...]

_backend = functools.cache(_native.open_backend)
os.register_at_fork(after_in_child=_backend.cache_clear)  # a back end's threads stay behind


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


class Array:
    """Holds what its methods give the address of, so it must outlive the call that uses it."""

    __slots__ = ("_is_numpy", "dtype", "name", "place", "shape", "value")

    def __init__(self, name: str, value: Any, dtypes: tuple[str, ...]) -> None:
        torch = sys.modules.get("torch")
        self.place: Any  # "numpy", or a PyTorch device
        if torch and isinstance(value, torch.Tensor):
            if value.requires_grad:
                if torch.is_grad_enabled():
                    raise WrongValueError(
                        f"{name} requires a gradient, which this op does not compute"
                    )
                value = value.detach()
            if not (value.is_cuda or value.is_cpu) or value.layout != torch.strided:
                raise WrongValueError(f"{name} must be a dense tensor on the CPU or a CUDA device")
            self.value, self.place = value.resolve_neg() if value.is_neg() else value, value.device
        elif isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
            native = value.dtype if value.dtype.isnative else value.dtype.newbyteorder("=")
            self.value, self.place = np.require(value, native, ["A", "E"]), "numpy"
        else:
            kind = type(value).__name__
            raise WrongTypeError(f"{name} must be a NumPy array or a PyTorch tensor, not {kind}")
        self.name, self.dtype = name, _dtype_name(value.dtype)
        self._is_numpy = type(self.value) is np.ndarray
        self.shape: Shape = tuple(value.shape)
        if self.dtype not in dtypes:
            raise WrongTypeError(f"{name} must be {' or '.join(dtypes)}, not {self.dtype}")

    def partner(self, name: str, value: Any, dtypes: tuple[str, ...] = ()) -> "Array":
        """Another argument, which must lie in the same place, and by default has the same type."""
        other = Array(name, value, dtypes or (self.dtype,))
        if other.place != self.place:
            raise WrongValueError(f"{name} is on {other.place}, but {self.name} is on {self.place}")
        return other

    def wrong_shape(self, *wanted: object) -> WrongValueError:
        axes = ", ".join(map(str, wanted))
        return WrongValueError(f"{self.name} must have the shape [{axes}], not {list(self.shape)}")

    def shaped(self, shape: Shape) -> "Array":
        if self.shape != shape:
            raise self.wrong_shape(*shape)
        return self

    def broadcast(self, shape: Shape) -> None:
        if shape != self.shape:
            spread = np.broadcast_to if self._is_numpy else sys.modules["torch"].broadcast_to
            self.value, self.shape = spread(self.value, shape), shape

    def drop_leading_ones(self) -> None:
        while len(self.shape) > 1 and self.shape[0] == 1:
            self.value, self.shape = self.value[0], self.shape[1:]

    def dense(self) -> int:
        """The address of its elements in order."""
        value = self.value
        self.value = np.ascontiguousarray(value) if self._is_numpy else value.contiguous()
        return address(self.value)

    def operand(self, *shape: int) -> tuple[int, ...]:
        """Its address in this shape, then its strides from the rows' outwards.

        It is copied only if strides cannot give it that shape with dense rows.
        """
        value = self.value
        if shape != self.shape:
            if len(shape) == 2 and not self._is_numpy and value.is_contiguous():
                return value.data_ptr(), shape[1]  # a reshape takes as long as a small op
            value = value.reshape(shape)
        if self._is_numpy:
            strides = tuple(stride // value.itemsize for stride in value.strides)
        else:
            strides = value.stride()
        self.value, self.shape = value, shape
        if strides[-1] == 1 or shape[-1] == 1 or 0 in shape:
            return (address(value), *strides[-2::-1])
        self.dense()
        return self.operand(*shape)

    def empty(self, shape: Shape) -> Any:
        """A new array of its type, in its place."""
        value = self.value
        return np.empty(shape, value.dtype) if self._is_numpy else value.new_empty(shape)

    def is_cuda(self) -> bool:
        return not self._is_numpy and self.value.is_cuda

    def queue(self) -> tuple[object, int]:
        """Its back end, and the current stream there."""
        if not self.is_cuda():
            return _backend(-1), 0
        torch, device = sys.modules["torch"], self.place.index
        # The public way takes longer than a small op does.
        raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
        stream = raw(device) if raw else torch.cuda.current_stream(device).cuda_stream
        return _backend(device), stream


def address(array: Any) -> int:
    found: int = array.ctypes.data if type(array) is np.ndarray else array.data_ptr()
    return found


def common_shape(*shapes: tuple[Array, Shape]) -> Shape:
    """What these parts of the arrays' shapes broadcast to."""
    try:
        return np.broadcast_shapes(*(shape for _, shape in shapes))
    except ValueError:
        listed = " and ".join(f"{array.name} {list(array.shape)}" for array, _ in shapes)
        raise WrongValueError(f"the shapes of {listed} do not broadcast") from None

"""Each batch is copied once, from its slot into new tensors of the user's framework."""

import importlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._cuda import Pool
from ._dlpack import CPU, CUDA, DLPackTensor, Form
from ._errors import Error, WrongValueError
from ._host import LARGE, Bytes, Recycler, aligned

HOST = -1
_LABELS = ("episode_index", "frame_index", "timestamp")


class Destination(NamedTuple):
    tensors: list[Any]
    addresses: list[int]
    stream: int = 0


def _require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(f"{purpose} needs the package {module}: {error}") from error


def _ordinal(device: object, current: Callable[[], int] = lambda: 0) -> int:
    """Takes None, an ordinal, or a name such as PyTorch's and JAX's devices print."""
    name = "cpu" if device is None else str(device)
    if name == "cuda":
        return current()
    if match := re.fullmatch(r"(?:cuda:)?(\d{1,4})", name):
        return int(match[1])
    if re.fullmatch(r"(?i)(tfrt_)?cpu([:_]\d+)?", name):
        return HOST
    raise WrongValueError(f"device must be None, 'cpu', 'cuda' or 'cuda:N', not {device!r}")


class Framework:
    device: int
    forms: list[Form]
    _recyclers: Sequence[Recycler] = ()

    def __init__(self, device: object) -> None:
        self.device = _ordinal(device)

    def prepare(self, forms: list[Form]) -> None:
        """Refuses types that the framework could not hold exactly."""
        self.forms = forms
        self._recyclers = [Recycler() for _ in forms]

    def _large_blocks(self, count: int) -> list[Bytes | None]:
        """Host memory for each tensor, or None for one that is small."""
        return [
            recycler.lease(size) if (size := count * form.size) >= LARGE else None
            for form, recycler in zip(self.forms, self._recyclers, strict=True)
        ]

    def allocate(self, count: int) -> Destination:
        raise NotImplementedError

    def finish(self, destination: Destination) -> list[Any]:
        """Called once the copies have been made or queued."""
        return destination.tensors

    def close(self) -> None:
        for recycler in self._recyclers:
            recycler.forget()


class NumPy(Framework):
    def __init__(self, device: object) -> None:
        super().__init__(device)
        if self.device != HOST:
            raise WrongValueError(f"NumPy arrays lie in host memory; device cannot be {device!r}")

    def prepare(self, forms: list[Form]) -> None:
        super().prepare(forms)
        self._dtypes = [
            _require("ml_dtypes", f"'{form.name}' is bfloat16, which in NumPy").bfloat16
            if form.dtype == "bfloat16"
            else np.dtype(form.dtype)
            for form in forms
        ]

    def allocate(self, count: int) -> Destination:
        parts = zip(self.forms, self._dtypes, self._large_blocks(count), strict=True)
        arrays = [np.ndarray((count, *form.shape), dtype, block) for form, dtype, block in parts]
        return Destination(arrays, [array.ctypes.data for array in arrays])


class Torch(Framework):
    def __init__(self, device: object) -> None:
        self._torch = _require("torch", "framework='torch', the default,")
        if _ordinal(device) != HOST and not self._torch.cuda.is_available():
            raise Error(f"device is {device!r}, but PyTorch sees no GPU")
        self.device = _ordinal(device, self._torch.cuda.current_device)
        self._place = self._torch.device("cpu" if self.device == HOST else f"cuda:{self.device}")

    def prepare(self, forms: list[Form]) -> None:
        super().prepare(forms)
        for form in forms:
            if not hasattr(self._torch, form.dtype):
                raise Error(f"'{form.name}' is {form.dtype}, which this PyTorch lacks; set `dtype`")
        self._makers = [(self._empty_of(form.dtype).new_empty, form.shape) for form in forms]

    def _empty_of(self, dtype: str) -> Any:
        """Its new_empty is quicker than torch.empty, which has a type and a device to parse."""
        return self._torch.empty(0, dtype=getattr(self._torch, dtype), device=self._place)

    def _on_host(self, count: int) -> list[Any]:
        def wrap(block: Bytes, form: Form) -> Any:
            flat = self._torch.frombuffer(block, dtype=getattr(self._torch, form.dtype))
            return flat.resize_(count, *form.shape)  # a view could not be detached in place

        parts = zip(self.forms, self._makers, self._large_blocks(count), strict=True)
        return [
            make(count, *shape) if block is None else wrap(block, form)
            for form, (make, shape), block in parts
        ]

    def allocate(self, count: int) -> Destination:
        if self.device == HOST:
            tensors, stream = self._on_host(count), 0
        else:
            tensors = [make(count, *shape) for make, shape in self._makers]
            stream = self._torch.cuda.current_stream(self.device).cuda_stream
        return Destination(tensors, [tensor.data_ptr() for tensor in tensors], stream)


class DLPack(Framework):
    _pool: Pool | None = None

    def allocate(self, count: int) -> Destination:
        sizes = [count * form.size for form in self.forms]
        owners: list[Any]
        if self.device == HOST:
            blocks = zip(self._large_blocks(count), sizes, strict=True)
            owners = [aligned(size) if block is None else block for block, size in blocks]
            addresses = [owner.ctypes.data for owner in owners]
            device, stream = (CPU, 0), 0
        else:
            self._pool = self._pool or Pool(self.device)
            owners = self._pool.lease(sizes)
            addresses = [owner.address for owner in owners]
            device, stream = (CUDA, self.device), self._pool.stream.address
        tensors = [
            DLPackTensor(owner, address, device, form, count)
            for owner, address, form in zip(owners, addresses, self.forms, strict=True)
        ]
        return Destination(tensors, addresses, stream)

    def finish(self, destination: Destination) -> list[Any]:
        # The stream holds these copies alone, and afterwards every other stream may read them.
        if self._pool:
            self._pool.wait_for_stream()
        return destination.tensors

    def close(self) -> None:
        super().close()
        self._pool = None


class Jax(DLPack):
    """JAX gives out neither its stream nor writable memory, so it takes over DLPack tensors."""

    def __init__(self, device: object) -> None:
        super().__init__(device)
        self._jax = _require("jax", "framework='jax'")
        if self.device != HOST and self._jax.default_backend() != "gpu":
            raise Error(f"device is {device!r}, but JAX sees no GPU")

    def prepare(self, forms: list[Form]) -> None:
        super().prepare(forms)
        for form in forms:
            if form.bits == 64 and form.name not in _LABELS and not self._jax.config.jax_enable_x64:
                raise Error(
                    f"'{form.name}' is {form.dtype}, which JAX would cut to 32 bits; set "
                    "jax_enable_x64, or give the output another `dtype`"
                )

    def finish(self, destination: Destination) -> list[Any]:
        return [self._jax.numpy.from_dlpack(tensor) for tensor in super().finish(destination)]


FRAMEWORKS: dict[str, type[Framework]] = {
    "torch": Torch,
    "numpy": NumPy,
    "jax": Jax,
    "dlpack": DLPack,
}

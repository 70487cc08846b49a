"""Tensors for any framework that speaks DLPack."""

import math
from typing import Any, NamedTuple

from . import _native

CPU, CUDA = 1, 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


class Form(NamedTuple):
    """One sample of one of the batch's tensors."""

    name: str
    code: int
    bits: int
    shape: tuple[int, ...]

    @property
    def dtype(self) -> str:
        return f"{_KINDS[self.code]}{self.bits}" if self.code in _KINDS else "bool"

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.bits // 8


class DLPackTensor:
    """A finished tensor that any `from_dlpack` takes without a copy, on any stream."""

    __module__ = "robocached"

    def __init__(
        self, owner: object, address: int, device: tuple[int, int], form: Form, count: int
    ) -> None:
        self._owner, self._address, self._device, self._form = owner, address, device, form
        self.shape = (count, *form.shape)
        self.dtype = form.dtype

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self._device):
            raise BufferError("a DLPackTensor is only handed over where it is, without a copy")
        form = self._form
        return _native.capsule(
            self._owner, self._address, self._device, form.code, form.bits, self.shape
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __repr__(self) -> str:
        where = "cpu" if self._device[0] == CPU else f"cuda:{self._device[1]}"
        return f"DLPackTensor(shape={self.shape}, dtype={self.dtype}, device={where})"

"""Host memory for large tensors. Fresh pages take longer to fault in than a batch takes to make."""

import contextlib
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

LARGE = 1 << 20
_ALIGNMENT = 256  # as DLPack asks
_REMEMBERED = 4

Bytes = NDArray[np.uint8]


def aligned(size: int) -> Bytes:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][:size]


class _Lease:
    """Every array and view that is made of it keeps it alive."""

    def __init__(self, block: Bytes) -> None:
        self._block = block
        self.__array_interface__ = block.__array_interface__


class Recycler:
    """Lends one tensor's last few blocks again, once nothing refers to them."""

    def __init__(self) -> None:
        self._loans: deque[tuple[Bytes, weakref.ref[_Lease]]] = deque(maxlen=_REMEMBERED)

    def _idle_or_new(self, size: int) -> Bytes:
        # A loan is taken out before it is looked at, so that two threads cannot both have it.
        with contextlib.suppress(IndexError):
            for _ in range(len(self._loans)):
                block, lease = self._loans.popleft()
                if lease() is not None:
                    self._loans.append((block, lease))
                elif block.size == size:
                    return block
        return aligned(size)

    def lease(self, size: int) -> Bytes:
        block = self._idle_or_new(size)
        lease = _Lease(block)
        self._loans.append((block, weakref.ref(lease)))
        return np.asarray(lease)

    def forget(self) -> None:
        self._loans.clear()

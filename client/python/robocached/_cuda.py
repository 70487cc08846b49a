"""GPU memory for tensors that no framework allocates for us: JAX's and plain DLPack's."""

import ctypes
import os
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import Error

_NOT_READY, _DEINITIALIZED = 600, 4
_NON_BLOCKING, _WITHOUT_TIMING = 1, 2

Pointer = ctypes.c_void_p


class _Device:
    """A GPU's primary context, which the frameworks use too. It is kept until the process ends."""

    def __init__(self, ordinal: int) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.process = os.getpid()
        self.context, device = Pointer(), ctypes.c_int()
        self.call("cuDeviceGet", ctypes.byref(device), ordinal)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), device)

    def call(self, function: str, *arguments: object) -> bool:
        """False means not ready."""
        result = getattr(self.driver, function)(*arguments)
        if result not in (0, _NOT_READY, _DEINITIALIZED):
            text = ctypes.c_char_p(b"unknown error")
            self.driver.cuGetErrorString(result, ctypes.byref(text))
            raise Error(f"{function}: {(text.value or b'').decode()} (CUDA error {result})")
        return bool(result == 0)

    def create(self, function: str, argument: object) -> Pointer:
        handle = Pointer()
        self.call(function, ctypes.byref(handle), argument)
        return handle

    @contextmanager
    def current(self) -> Iterator[None]:
        self.call("cuCtxPushCurrent_v2", self.context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", ctypes.byref(Pointer()))

    def destroy(self, function: str, handle: Pointer) -> None:
        if self.process == os.getpid():  # CUDA does not work in a forked child
            with self.current():
                self.call(function, handle)


class _Resource:
    """A block of memory, an event or a stream, for as long as it is referenced."""

    def __init__(self, device: _Device, create: str, argument: object, destroy: str) -> None:
        self.handle = device.create(create, argument)
        self.address = self.handle.value or 0
        weakref.finalize(self, device.destroy, destroy, self.handle).atexit = False


class Lease:
    """A block that goes back to its pool when the last tensor in it has gone."""

    def __init__(self, block: _Resource, size: int, pool: "Pool") -> None:
        self.address, self._entry = block.address, (size, block)
        self._dropped = weakref.ref(pool.dropped)

    def __del__(self) -> None:
        if (dropped := self._dropped()) is not None:
            dropped.append(self._entry)


class Pool:
    """Reuses blocks, since freeing one waits for the whole device.

    A dropped tensor may still be read by work on any stream. So its block is reused only when all
    the work that the context had by then has ended, which an event tells without a wait.
    """

    def __init__(self, ordinal: int) -> None:
        self._device = device = _Device(ordinal)
        self.dropped: deque[tuple[int, _Resource]] = deque()
        self._cooling: deque[tuple[_Resource, list[tuple[int, _Resource]]]] = deque()
        self._idle: defaultdict[int, list[_Resource]] = defaultdict(list)
        with device.current():
            self.stream = _Resource(device, "cuStreamCreate", _NON_BLOCKING, "cuStreamDestroy_v2")

    def _recycle(self) -> None:
        device = self._device
        if blocks := [self.dropped.popleft() for _ in range(len(self.dropped))]:
            event = _Resource(device, "cuEventCreate", _WITHOUT_TIMING, "cuEventDestroy_v2")
            if hasattr(device.driver, "cuCtxRecordEvent"):  # from CUDA 12.5 on
                device.call("cuCtxRecordEvent", device.context, event.handle)
            else:
                device.call("cuCtxSynchronize")
            self._cooling.append((event, blocks))
        while self._cooling and device.call("cuEventQuery", self._cooling[0][0].handle):
            for size, block in self._cooling.popleft()[1]:
                self._idle[size].append(block)

    def _lease(self, size: int) -> Lease:
        # Few distinct sizes, at most an eighth too large, so that idle blocks find a use.
        step = 1 << max(size.bit_length() - 4, 9)
        size = max(-(-size // step), 1) * step
        if idle := self._idle[size]:
            return Lease(idle.pop(), size, self)
        try:
            return Lease(self._allocate(size), size, self)
        except Error:
            self._idle.clear()
            return Lease(self._allocate(size), size, self)

    def _allocate(self, size: int) -> _Resource:
        return _Resource(self._device, "cuMemAlloc_v2", ctypes.c_size_t(size), "cuMemFree_v2")

    def lease(self, sizes: list[int]) -> list[Lease]:
        with self._device.current():
            self._recycle()
            return [self._lease(size) for size in sizes]

    def wait_for_stream(self) -> None:
        with self._device.current():
            self._device.call("cuStreamSynchronize", self.stream.handle)

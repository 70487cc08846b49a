"""Just enough of the CUDA driver to look at a batch on the GPU."""

import contextlib
import ctypes
import functools


@functools.cache
def driver():
    """None without a GPU."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    context = ctypes.c_void_p()
    if library.cuInit(0) or library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        return None
    library.context = context
    return library


def download(array, address):
    assert driver().cuCtxSetCurrent(driver().context) == 0
    to, source = ctypes.c_void_p(array.ctypes.data), ctypes.c_void_p(address)
    assert driver().cuMemcpyDtoH_v2(to, source, ctypes.c_size_t(array.nbytes)) == 0


@contextlib.contextmanager
def memory_taken():
    """Leaves the GPU less than 2 MiB, as a trainer's allocator can."""
    assert driver().cuCtxSetCurrent(driver().context) == 0
    blocks, size = [], 1 << 36
    try:
        while size >= 1 << 21:
            block = ctypes.c_void_p()
            if driver().cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(size)) == 0:
                blocks.append(block)
            else:
                size //= 2
        yield
    finally:
        for block in blocks:
            driver().cuMemFree_v2(block)

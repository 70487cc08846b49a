"""Just enough of the CUDA driver to look at a batch on the GPU."""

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

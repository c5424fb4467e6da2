"""The driver through ctypes, for the other scripts. It also plays an installed package."""

import ctypes

driver = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0


def allocate(size_bytes):
    address = ctypes.c_uint64()
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size_bytes)) == 0
    return address.value


def restart():
    assert driver.cuDevicePrimaryCtxRelease_v2(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0


def free(address):
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuMemFree_v2(ctypes.c_uint64(address)) == 0

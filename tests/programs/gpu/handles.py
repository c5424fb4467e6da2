"""handles.py [clean] cublas|cufft|nvrtc|driver: leaves one resource open through ctypes."""

import ctypes
import sys

clean = sys.argv[1] == "clean"
handle = ctypes.c_void_p()


def check(status):
    if status != 0:
        sys.exit(70)


def cublas():
    library = ctypes.CDLL("libcublas.so.13")
    check(library.cublasCreate_v2(ctypes.byref(handle)))
    return lambda: library.cublasDestroy_v2(handle)


def cufft():
    library = ctypes.CDLL("libcufft.so.12")
    check(library.cufftPlan1d(ctypes.byref(handle), 1 << 20, 0x29, 1))
    return lambda: library.cufftDestroy(handle)


def nvrtc():
    library = ctypes.CDLL("libnvrtc.so.13")
    check(library.nvrtcCreateProgram(ctypes.byref(handle), b"", b"empty.cu", 0, None, None))
    return lambda: library.nvrtcDestroyProgram(ctypes.byref(handle))


def driver():
    library = ctypes.CDLL("libcuda.so.1")
    check(library.cuInit(0))
    check(library.cuGraphCreate(ctypes.byref(handle), 0))
    return lambda: library.cuGraphDestroy(handle)


release = globals()[sys.argv[-1]]()
if clean:
    check(release())

# A script opens 500 files through ctypes and closes none.
# run => fails here entries=1 mib=100..160
import ctypes

z = ctypes.CDLL("libz.so.1")
z.gzopen.restype = ctypes.c_void_p
z.gzputs.argtypes = (ctypes.c_void_p, ctypes.c_char_p)
for _ in range(500):
    z.gzputs(z.gzopen(b"/dev/null", b"wb"), b"x")  # HERE

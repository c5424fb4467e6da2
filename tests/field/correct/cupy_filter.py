# CuPy filters frames with an FFT and a kernel of the script's own.
# needs: gpu cupy
# run => passes clear entries=5
import cupy as cp
import numpy as np

clamp = cp.RawKernel(
    r"""
    extern "C" __global__ void clamp_to(float *x, float limit, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) x[i] = fminf(fmaxf(x[i], -limit), limit);
    }
    """,
    "clamp_to",
)
side = 512
rng = np.random.default_rng(0)
frequencies = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
low_pass = cp.asarray((frequencies < 0.1).astype(np.float32))
energies = []
for _ in range(300):
    frame = cp.asarray(rng.standard_normal((side, side), dtype=np.float32))
    smooth = cp.ascontiguousarray(cp.fft.irfft2(cp.fft.rfft2(frame) * low_pass), dtype=cp.float32)
    clamp((smooth.size // 256,), (256,), (smooth, np.float32(0.3), np.int32(smooth.size)))
    energies.append(float((smooth * smooth).sum()))
print(np.mean(energies))

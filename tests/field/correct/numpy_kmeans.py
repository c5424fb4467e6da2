# NumPy clusters points, with large temporaries in each round, and saves the result.
# needs: numpy
# run => passes clear entries=5
import numpy as np

rng = np.random.default_rng(0)
points = rng.normal(size=(10000, 16))
centres = points[:8].copy()
inertia = []
for _ in range(80):
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    nearest = distances.argmin(1)
    centres = np.stack([points[nearest == k].mean(0) for k in range(len(centres))])
    inertia.append(distances.min(1).sum())
np.savez_compressed("clusters.npz", centres=centres, inertia=inertia)
print(np.linalg.svd(centres, compute_uv=False)[0], np.abs(np.fft.rfft(inertia))[1])

"""Keeps a view of a file at each cycle, and drops another. Python unmaps them all as it ends."""

import mmap
import tempfile

import culeak

views = []
with tempfile.TemporaryFile() as file:
    file.truncate(1 << 20)
    for _ in range(24):
        views.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))  # views[*]
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        culeak.mark()

"""Stores a capture of the current format version here. Run it after `make`.

It works on a copy of the project in a temporary folder, and under another host name, so that the capture
holds no path or name of whoever made it. Its programs put rows into every table.
"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SCRIPT = "import device\n\ndef load_batch():\n    device.allocate(4096)\n\nload_batch()\n"
# Without the site module, which would make the capture twice as large.
SCRIPT += """from culeak import _agent, _imports
_imports.watch()
_agent.array_made(1 << 40, 512, 0)
kept = [bytes(1 << 20) for _ in range(16)]
"""
RUN = """
    ./kinds plain_memory managed_memory pinned_memory flat_array plain_stream plain_event empty_graph
    ./misuse interior
    ./usage out_of_memory
    CYCLES=12 ./growth marked
    ./reach in_heap_block
    ./handles blas_handle
    ./leak
    cp leak gone; ./gone; rm gone
    /usr/bin/python3 -BS train.py
    ./own_malloc
"""


def prepare(folder):
    for name in "build/bin", "build/lib", "include", "tests":
        shutil.copytree(ROOT / name, folder / name)
    sys.path.insert(0, str(folder / "tests"))
    from harness import PROGRAMS, Builder
    from standin_driver import Gpu, build_standins

    gpu = Gpu(build_standins(folder), Builder(folder / "build"), None)
    neutral = f"-fdebug-prefix-map={Path.cwd()}={folder}"
    for name in "kinds", "misuse", "usage", "growth", "reach":
        shutil.copy(gpu.build(name, neutral), folder)
    shutil.copy(
        gpu.build("handles", neutral, libraries=["libcuda.so.1", "libcublas.so.13", "libcufft.so.12"]), folder
    )
    for name in "leak", "own_malloc":
        shutil.copy(gpu.builder(f"host/{name}.c", neutral), folder)
    shutil.copy(PROGRAMS / "scripts/device.py", folder)
    (folder / "train.py").write_text(SCRIPT)


def main():
    with tempfile.TemporaryDirectory(prefix="example.", dir="/tmp") as name:
        folder = Path(name)
        prepare(folder)
        (folder / "run.sh").write_text(RUN)
        subprocess.run(
            ["unshare", "-ru", "sh", "-c", "hostname example && build/bin/culeak -o run.db sh run.sh"],
            cwd=folder,
            env={"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": name},
            check=True,
        )
        with closing(sqlite3.connect(folder / "run.db")) as capture:
            ((version,),) = capture.execute("PRAGMA user_version")
        print("Stored", shutil.copy(folder / "run.db", HERE / f"version-{version}.db"))


if __name__ == "__main__":
    main()

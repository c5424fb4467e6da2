"""tidy.py SOURCE...: runs clang-tidy in parallel, also on the sources that CMake does not build."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CUDA_INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
TOOLKIT_HEADER = re.compile(r"^#include <(cu(da|blas|dnn|fft|rand|solver|sparse)|nv|nccl)", re.MULTILINE)
PROCESSORS = ("x86_64", "aarch64")
INCLUDE_FOLDERS = ("include", "src", "tests", "tests/programs", "tests/standin", "tests/standin/include")

# A tenth of the default number of paths per function, which would take minutes.
ANALYZER_EFFORT = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=22500")

# These programs leak, crash and misuse memory on purpose.
FAULTY_FOLDERS = ("bench", "examples", "tests/programs", "tests/gpu", "tests/windows")
DELIBERATE_FAULTS = (
    "-clang-analyzer-unix.Malloc",
    "-clang-analyzer-cplusplus.NewDelete*",
    "-clang-analyzer-core.NullDereference",
    "-clang-analyzer-optin.portability.UnixAPI",
)


def built_sources() -> set[Path]:
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    return {Path(entry["directory"], entry["file"]).resolve() for entry in entries}


def is_for_windows(source: Path) -> bool:
    return source.parent.name == "windows"


def arguments(source: Path, built: bool) -> list[str]:
    # The compiler's own warnings are the build's job, and clang does not know all of GCC's.
    words = ["--quiet", "--extra-arg=-w", "--extra-arg=-Wno-error", str(source)]
    words += [f"--extra-arg={word}" for word in ANALYZER_EFFORT]
    if any(source.is_relative_to(ROOT / folder) for folder in FAULTY_FOLDERS):
        words.append("--checks=" + ",".join(DELIBERATE_FAULTS))
    if built:
        return [*words, "-p", str(ROOT / "build")]
    language = ["-std=gnu++17", "-fsized-deallocation"] if source.suffix == ".cpp" else ["-std=gnu17"]
    includes = [f"-I{ROOT / folder}" for folder in INCLUDE_FOLDERS]
    target = [f"--target={name}-linux-gnu" for name in PROCESSORS if source.stem.endswith(name)]
    if is_for_windows(source):
        target = [
            "--target=x86_64-w64-mingw32",
            "-isystem/usr/x86_64-w64-mingw32/include",
            '-DCULEAK_VERSION="0"',
        ]
    return [*words, "--", *target, *language, "-D_GNU_SOURCE", *includes, f"-isystem{CUDA_INCLUDE}"]


def passes(source: Path, built: bool) -> bool:
    if not CUDA_INCLUDE.exists() and TOOLKIT_HEADER.search(source.read_text()):
        print(f"clang-tidy: skipped {source.relative_to(ROOT)}, which needs the CUDA toolkit")
        return True
    command = [str(ROOT / "scripts/clang-tool"), "clang-tidy", *arguments(source, built)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    sources = [Path(name).resolve() for name in sys.argv[1:]]
    built = built_sources()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: passes(source, source in built), sources))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

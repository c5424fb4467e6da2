"""A pytest plugin that runs the end-to-end tests for another system than this machine's.

    CULEAK_ARM_ROOT=FOLDER    aarch64 under qemu-user, on the libraries from scripts/arm-sysroot
    CULEAK_PAGE_BYTES=N       with pages of that size
    CULEAK_OLD_GLIBC=FOLDER   programs are built for the glibc in that sysroot, and run on its loader and libc

The tests stay as they are: their calls of compilers and of Arm programs are rewritten on the way out.
"""

import fnmatch
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parent / "emulation"
ARM_ROOT = os.environ.get("CULEAK_ARM_ROOT")
OLD_GLIBC = os.environ.get("CULEAK_OLD_GLIBC")
PAGE_BYTES = int(os.environ.get("CULEAK_PAGE_BYTES", os.sysconf("SC_PAGESIZE")))
IS_ARM = bool(ARM_ROOT) or os.uname().machine == "aarch64"
STACK_BYTES = 8 << 20
TRIPLE = "aarch64-linux-gnu"
ARM_MACHINE = (183).to_bytes(2, "little")

# Why a test can't run, and patterns for the ids of those tests.
NOT_EMULATED = {
    "packaging and the page don't depend on the processor": "dist.py::* install.py::* html.py::*",
    "it needs a program or library that is installed only for this machine's processor": (
        "heap.py::*valgrind* suppressions.py::*that_valgrind* explain.py::test_valgrind* "
        "*::*tcmalloc* *::*sanitized_program* jobs.py::*mpirun* r.py::* "
        "formats.py::test_r_frames hazards.py::test_an_installed_programs* unwinder.py::test_pytorch "
        "python.py::test_frames?3.* python.py::test_an_unknown_version* python.py::test_the_pytest_plugin* "
        "compatibility.py::test_ctest* real_programs.py::* cudart.py::*real* "
        "explain.py::*xml* explain.py::test_repeated* explain.py::*leak_sanitizer* explain.py::test_the_pool*"
    ),
    "NVIDIA's Arm wheels lack some of the toolkit's headers": "declarations.py::*",
    "this machine's shell, or libc, starts a program past the emulator": (
        "processes.py::*[[]system] processes.py::*[[]popen] processes.py::*[[]fexecve] "
        "hazards.py::test_system_keeps* hazards.py::*another_namespace* writes.py::test_a_full_disk "
        "running.py::test_job_control[[]job] running.py::*suspends_itself* "
        "faults.py::test_disk* faults.py::*does_not_fit* faults.py::test_culeak_under_a_limit*"
    ),
    "under qemu-user, a limit on memory or files is ignored or hits the emulator": (
        "faults.py::*under_a_limit[[]-[vdf]* faults.py::test_most_of_a_limit* faults.py::test_ledger_is_full"
    ),
    "qemu-user's vfork and posix_spawn share no memory with the child": (
        "platform.py::*present_version* hazards.py::*only_slow*"
    ),
    "qemu-user renumbers real-time signals": "running.py::test_real_time*",
    "qemu-user does not keep signals ignored across exec": "command.py::*[[]ignore_and_block_some]",
    "qemu-user aborts on a fault's signal that the program sends itself, or that a system call causes": (
        "processes.py::*[[]segv-139] processes.py::test_stack_overflow* hazards.py::test_a_crash_inside* "
        "stress.py::*unreadable_pages*"
    ),
    "qemu-user takes minutes over a huge sparse mapping": (
        "stress.py::*sparse_mapping* stress.py::test_mixture*"
    ),
    "under qemu-user, /proc shows the emulator's system call": "hazards.py::*[[]sleeps]",
    "qemu-user can deadlock when a program forks while its threads map memory": (
        "hazards.py::*[[]fork-during-unloads]"
    ),
    "in the Arm Python's heap, a stale pointer happens to point into the lost block": (
        "formats.py::test_python_frames"
    ),
}
NOT_WITH_LARGE_PAGES = {
    "with large pages, qemu-user aborts on a read past the end of a file": (
        "heap.py::test_totals[[]unreadable* platform.py::*landing_pad"
    ),
}
NOT_ON_OLD_GLIBC = {
    "its smallest limit is too small for libraries that take 2 MiB each": (
        "faults.py::test_program_under_a_limit[[]-v*"
    ),
    "it loads a library of this machine's, which needs this machine's glibc": (
        "*jemalloc* *tcmalloc* gpu_handles.py::*real_libraries*"
    ),
    "the sysroot's libstdc++ does not round an aligned new up": "heap.py::test_every_allocating_call*",
}


def compiler_flags(words):
    flags = ["-mbranch-protection=standard"] if ARM_ROOT else []
    if OLD_GLIBC and "-static" not in words:
        libraries = f"{OLD_GLIBC}/lib64"
        (loader,) = Path(libraries).glob("ld-2.*.so")
        flags += [f"--sysroot={OLD_GLIBC}", f"-B{OLD_GLIBC}/usr/lib64", f"-L{OLD_GLIBC}/usr/lib64"]
        # This machine's libstdc++ and libgcc_s need this machine's glibc.
        flags += [f"-L{OLD_GLIBC}/libraries/lib", f"-Wl,-rpath={OLD_GLIBC}/libraries/lib"]
        # Unlike a RUNPATH, an RPATH also serves the agent's needs.
        flags += [f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={libraries}"]
    return flags


def is_for_arm(path):
    try:
        with open(path, "rb") as file:
            head = file.read(20)
    except OSError:
        return False
    return head.startswith(b"\x7fELF") and head[18:] == ARM_MACHINE


def build_launcher(folder):
    launcher, guest_shim, host_shim = folder / "launch", folder / "guest_shim.so", folder / "host_shim.so"
    # The architected signing algorithm is slow to emulate.
    emulator = [shutil.which("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", "-p", PAGE_BYTES, "-L", ARM_ROOT]
    # qemu adds a guard of 4 KiB, and lists the stack in /proc/self/maps only if the sum is whole pages.
    emulator += ["-s", STACK_BYTES - 4096]
    paths = {"LAUNCHER": launcher, "GUEST_SHIM": guest_shim, "HOST_SHIM": host_shim, "GUEST_ROOT": ARM_ROOT}
    flags = ["-O1", "-D_GNU_SOURCE", f"-DPAGE_BYTES={PAGE_BYTES}", f"-DSTACK_BYTES={STACK_BYTES}"]
    flags += [f'-D{name}="{path}"' for name, path in paths.items()]
    flags += ["-DEMULATOR=" + ",".join(f'"{word}"' for word in emulator)]
    for compiler, output, *more in (
        ("cc", launcher, "-static"),
        ("cc", host_shim, "-shared", "-fPIC"),
        (f"{TRIPLE}-gcc", guest_shim, "-shared", "-fPIC"),
    ):
        subprocess.run([compiler, *flags, *more, SOURCES / f"{output.stem}.c", "-o", output], check=True)
    return launcher


@pytest.fixture(scope="session", autouse=True)
def target(tmp_path_factory):
    if not ARM_ROOT and not OLD_GLIBC:
        yield
        return
    tools = {"cc": "cc", "c++": "c++"}
    launcher = None
    if ARM_ROOT:
        launcher = build_launcher(tmp_path_factory.mktemp("emulation"))
        tools = {"cc": f"{TRIPLE}-gcc", "c++": f"{TRIPLE}-g++"}
        tools |= {name: f"{TRIPLE}-{name}" for name in ("objcopy", "strip", "addr2line")}

    class Popen(subprocess.Popen):
        def __init__(self, words, *arguments, **options):
            program = str(words[0])
            if program in tools:
                flags = compiler_flags(words) if program in ("cc", "c++") else []
                words = [tools[program], *flags, *words[1:]]
            elif launcher and any(
                map(is_for_arm, (Path(options.get("cwd") or "", program), ARM_ROOT + program))
            ):
                words = [launcher, program, *words]
            super().__init__(words, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess, "Popen", Popen)
        if ARM_ROOT:
            # NVIDIA's wheel has no RUNPATH to lead NVRTC to its second library.
            patch.setenv("LD_LIBRARY_PATH", f"{ARM_ROOT}/cuda/lib64")
            patch.setattr(sys, "executable", f"{ARM_ROOT}/usr/bin/python3")
        yield


def pytest_collection_modifyitems(items):
    table = (NOT_EMULATED if ARM_ROOT else {}) | (NOT_ON_OLD_GLIBC if OLD_GLIBC else {})
    table |= NOT_WITH_LARGE_PAGES if ARM_ROOT and PAGE_BYTES > 4096 else {}
    for item in items:
        for reason, patterns in table.items():
            if any(fnmatch.fnmatchcase(item.nodeid, f"*/test_{pattern}") for pattern in patterns.split()):
                item.add_marker(pytest.mark.skip(reason=reason))

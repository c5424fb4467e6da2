"""NVIDIA's smaller libraries on a real GPU. The programs are plain C, and are built as they are needed."""

from pathlib import Path

import pytest
from harness import functions
from nvidia_files import include_flags, link_flags
from standin_driver import EXIT_UNSUPPORTED, MIB

SOURCES = Path(__file__).resolve().parent / "libraries"
# Any other program's library has the name of the program and of its header.
LIBRARIES = {"npp": ("nppisu", "npps", "nppc")}


@pytest.fixture
def only_leak(build, culeak):
    """Checks that the clean twin is clean, and gives the one finding of the faulty one."""

    def run(program, *arguments):
        result = culeak.run(program, *arguments)
        if result.status == EXIT_UNSUPPORTED:
            pytest.skip(f"this machine doesn't support it: {result.stderr.splitlines()[0]}")
        assert result.status == 0, result.stderr
        return result

    def check(name, case, kind, count, call, release):
        flags = [*include_flags(f"{name}.h"), *link_flags(*LIBRARIES.get(name, [name]), "cudart")]
        program = build(SOURCES / f"{name}.c", *flags)
        run(program, case, "clean").assert_clean()
        result = run(program, case)
        found = [(f["verdict"], f["kind"], f["count"], f["call"], f["release"]) for f in result.blamed]
        assert found == [("leak", kind, count, call, release)], result.stderr
        assert functions(result.blamed[0]["stack"])[0] == case
        return result.blamed[0]

    return check


def test_npp_images(only_leak):
    leak = only_leak("npp", "images", "device", 50, "nppiMalloc_8u_C3", "nppiFree")
    assert 290 * MIB < leak["bytes"] < 330 * MIB


@pytest.mark.parametrize(
    ("name", "case", "kind", "call", "release"),
    [
        ("npp", "samples", "device", "nppsMalloc_32f", "nppsFree"),
        ("cufftw", "array", "host", "fftw_malloc", "fftw_free"),
    ],
)
def test_forgotten_memory(only_leak, name, case, kind, call, release):
    assert only_leak(name, case, kind, 1, call, release)["bytes"] == 4000


@pytest.mark.parametrize(
    ("name", "case", "call", "release"),
    [
        ("cudss", "solver_data", "cudssDataCreate", "cudssDataDestroy"),
        ("cufftw", "plan", "fftwf_plan_many_dft", "fftwf_destroy_plan"),
        ("cufile", "file", "cuFileHandleRegister", "cuFileHandleDeregister"),
        ("cufile", "buffer", "cuFileBufRegister", "cuFileBufDeregister"),
        (
            "cutensor",
            "tensor_description",
            "cutensorCreateTensorDescriptor",
            "cutensorDestroyTensorDescriptor",
        ),
        ("nvjpeg", "library_handle", "nvjpegCreateEx", "nvjpegDestroy"),
        ("nvjpeg", "decoder_state", "nvjpegDecoderStateCreate", "nvjpegJpegStateDestroy"),
    ],
)
def test_a_forgotten_handle(only_leak, name, case, call, release):
    only_leak(name, case, name, 1, call, release)

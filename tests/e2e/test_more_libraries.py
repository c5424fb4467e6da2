"""NPP, cuFFTW, cuFile and NVIDIA's other smaller libraries: stand-ins, or the real ones that need no GPU."""

import subprocess
import sys

import pytest
from harness import line_of
from nvidia_files import link_flags, needed
from standin_driver import EXIT_UNSUPPORTED, LIBRARY_FLAGS, MIB, SOURCES, WARNINGS, amount, needs_standin

pytest_plugins = ["standin_driver"]
pytestmark = needs_standin("the libraries are stand-ins too")

# The program's macro, then the library's source, flags and the stand-ins that it is linked to.
LIBRARIES = {
    "libnppisu.so.13": ("NPP", "npp.c", [], ["libcuda.so.1"]),
    "libcufftw.so.12": ("FFTW", "fftw.c", ["-DON_GPU"], ["libcufft.so.12"]),
    "libfftw3.so.3": ("FFTW", "fftw.c", [], []),
    "libcufile.so.0": ("CUFILE", "cufile.c", ["-Wl,-Bno-symbolic"], []),
    "libnvjpeg.so.13": ("PLAIN", "plain_handles.c", [], []),
    "libcutensor.so.2": ("PLAIN", "plain_handles.c", [], []),
    "libcudss.so.1": ("PLAIN", "plain_handles.c", [], []),
    "libnvJitLink.so.21": ("PLAIN", "plain_handles.c", [], []),
}
ROUTES = {"linked": [], "dlsym": ["-DLOADED"], "global": ["-DLOADED", "-DGLOBAL"]}
IMAGE_BYTES = 6144 * 1080


@pytest.fixture(scope="module")
def folder(standins, tmp_path_factory):
    built = tmp_path_factory.mktemp("libraries")
    for name, (_, source, flags, needs) in LIBRARIES.items():
        command = ["cc", *LIBRARY_FLAGS, *WARNINGS, *flags, f"-I{SOURCES}/include", f"-Wl,-soname,{name}"]
        inputs = [SOURCES / "libraries" / source, *(standins / need for need in needs)]
        subprocess.run([*command, *inputs, "-o", built / name], check=True)
    return built


class Program:
    """more_libraries.c, built for one library."""

    def __init__(self, gpu, folder, library, route, *flags):
        # Unlike a RUNPATH, an RPATH comes before the toolkit's folder in LD_LIBRARY_PATH.
        linked = [folder / library, f"-Wl,--disable-new-dtags,-rpath,{folder},-rpath-link,{gpu.standins}"]
        flags = [f"-D{LIBRARIES[library][0]}", *ROUTES[route], *flags, *(linked if route == "linked" else [])]
        self.gpu = gpu
        self.path = gpu.build("more_libraries", *flags)
        self.env = {"LIBRARY": folder / library}

    def run(self, *cases):
        return self.gpu.run(self.path, *cases, env=self.env)

    def twins(self, case):
        return self.gpu.twins(self.path, case, env=self.env)


@pytest.fixture(params=ROUTES)
def program(request, gpu, folder):
    return lambda library: Program(gpu, folder, library, request.param)


def only_finding(result, verdict, kind, count, call, release):
    found = [(f["verdict"], f["kind"], f["count"], f["call"], f["release"]) for f in result.blamed]
    assert found == [(verdict, kind, count, call, release)], result.stderr
    assert not result.gaps
    return result.blamed[0]


def uses_cuda(result):
    return any(process["uses_cuda"] for process in result.report["processes"])


def test_npp_images_are_the_callers_device_memory(program):
    result = program("libnppisu.so.13").twins("images")
    leak = only_finding(result, "leak", "device", 50, "nppiMalloc_8u_C3", "nppiFree")
    assert (leak["bytes"], leak["device"]) == (50 * IMAGE_BYTES, 0)
    assert leak["stack"][0]["line"] == line_of("gpu/more_libraries.c", "the image")
    assert not result.findings(verdict="upstream")


def test_an_npp_signal(program):
    result = program("libnppisu.so.13").twins("samples")
    assert only_finding(result, "leak", "device", 1, "nppsMalloc_32f", "nppsFree")["bytes"] == 4000


def test_an_npp_image_is_freed_and_kept_as_any_memory_is(program):
    result = program("libnppisu.so.13").run("image_freed_by_the_driver", "image_kept_by_a_row")
    result.assert_clean()
    assert result.one("image_kept_by_a_row", kind="device")["verdict"] == "held"


def test_freeing_an_npp_image_twice_is_the_callers_misuse(program):
    (misuse,) = program("libnppisu.so.13").twins("image_freed_twice").blamed
    assert (misuse["verdict"], misuse["call"]) == ("misuse", "nppiFree")
    assert misuse["stack"][0]["function"] == "image_freed_twice"


@pytest.mark.parametrize(
    ("case", "call"), [("plan", "fftw_plan_dft_1d"), ("plan_many", "fftw_plan_many_dft")]
)
def test_a_cufftw_plan(program, case, call):
    result = program("libcufftw.so.12").twins(case)
    plan = only_finding(result, "leak", "cufftw", 1, call, "fftw_destroy_plan")
    assert plan["stack"][0]["function"] == case
    assert amount(plan["includes"], "device")[0] >= 8 * MIB
    assert uses_cuda(result)


def test_a_cufftw_array_is_the_callers_host_memory(program):
    result = program("libcufftw.so.12").twins("array")
    assert only_finding(result, "leak", "host", 1, "fftw_malloc", "fftw_free")["bytes"] == 4000


def test_correct_uses_of_cufftw(program):
    result = program("libcufftw.so.12").run("failed_plan", "array_freed_by_libc", "plan_kept_in_an_array")
    result.assert_clean()
    assert [plan["verdict"] for plan in result.findings(kind="cufftw")] == ["held"]


def test_a_function_from_the_global_scope_outlives_dlclose(gpu, folder):
    Program(gpu, folder, "libcufftw.so.12", "global").run("called_after_dlclose").assert_clean()


def test_another_fftw_is_left_alone(program):
    result = program("libfftw3.so.3").twins("plan_many")
    assert [(leak["kind"], leak["call"]) for leak in result.blamed] == [("host", "malloc")]
    assert not uses_cuda(result)


REAL_FFTW = """
import ctypes, sys
try:
    fftw = ctypes.CDLL("libfftw3.so.3")
except OSError:
    sys.exit(77)
fftw.fftw_plan_dft_1d.restype = ctypes.c_void_p
data = (ctypes.c_double * 4)(3, 0, 1, 0)
plan = ctypes.c_void_p(fftw.fftw_plan_dft_1d(2, data, data, -1, 64))
fftw.fftw_execute(plan)
print(*data)
"""


def test_the_real_fftw_is_left_alone(culeak):
    result = culeak.run(sys.executable, "-c", REAL_FFTW)
    if result.status == EXIT_UNSUPPORTED:
        pytest.skip("FFTW is not installed")
    assert result.stdout == "4.0 0.0 2.0 0.0\n", result.stderr
    assert not uses_cuda(result)


def test_absent_libraries_stay_absent(gpu):
    gpu.run(gpu.build("more_libraries", "-DNO_LIBRARY"), "absent").assert_clean()


@pytest.mark.parametrize(
    ("library", "case", "kind", "call", "release"),
    [
        ("libcufile.so.0", "file", "cufile", "cuFileHandleRegister", "cuFileHandleDeregister"),
        ("libcufile.so.0", "buffer", "cufile", "cuFileBufRegister", "cuFileBufDeregister"),
        ("libnvjpeg.so.13", "decoder_state", "nvjpeg", "nvjpegDecoderStateCreate", "nvjpegJpegStateDestroy"),
        (
            "libcutensor.so.2",
            "permutation",
            "cutensor",
            "cutensorCreatePermutation",
            "cutensorDestroyOperationDescriptor",
        ),
        ("libcudss.so.1", "solver_data", "cudss", "cudssDataCreate", "cudssDataDestroy"),
        ("libnvJitLink.so.21", "exported_linker", "nvjitlink", "nvJitLinkCreate", "nvJitLinkDestroy"),
        ("libnvJitLink.so.21", "future_linker", "nvjitlink", "nvJitLinkCreate", "nvJitLinkDestroy"),
    ],
)
def test_a_forgotten_handle(program, library, case, kind, call, release):
    leak = only_finding(program(library).twins(case), "leak", kind, 1, call, release)
    assert leak["stack"][0]["function"] == case


def test_correct_uses_of_cufile(program):
    program("libcufile.so.0").run("file_closed_with_the_session", "both_statuses_arrive").assert_clean()


def test_a_plugin_that_is_linked_to_nvjitlink(gpu, folder):
    plugin = Program(gpu, folder, "libnvJitLink.so.21", "linked", "-shared", "-fPIC").path
    result = gpu.run(gpu.build("plugin_main", libraries=()), plugin, "exported_linker")
    only_finding(result, "leak", "nvjitlink", 1, "nvJitLinkCreate", "nvJitLinkDestroy")


def test_a_future_nvjitlink_is_a_gap_only_in_a_plugin(gpu, folder):
    newer_driver = {"STANDIN_VERSION": 21100}
    cases = ("clean", "future_linker")
    gpu.run(
        Program(gpu, folder, "libnvJitLink.so.21", "linked").path, *cases, env=newer_driver
    ).assert_clean()
    plugin = Program(gpu, folder, "libnvJitLink.so.21", "linked", "-shared", "-fPIC").path
    result = gpu.run(gpu.build("plugin_main", libraries=()), plugin, *cases, env=newer_driver)
    assert ["_21_10" in gap for gap in result.gaps] == [True], result.stderr


def test_a_plugin_that_is_linked_to_cufftw_gets_no_false_leak(gpu, folder):
    plugin = Program(gpu, folder, "libcufftw.so.12", "linked", "-shared", "-fPIC").path
    gpu.run(gpu.build("plugin_main", libraries=()), plugin, "clean", "plan", "array").assert_clean()


@pytest.mark.parametrize(
    ("library", "kind", "call", "release"),
    [
        ("nvvm", "nvvm", "nvvmCreateProgram", "nvvmDestroyProgram"),
        ("nvfatbin", "nvfatbin", "nvFatbinCreate", "nvFatbinDestroy"),
        ("cusparse", "cusparse", "cusparseSpGEAM_createDescr", "cusparseSpGEAM_destroyDescr"),
        ("cublasLt", "cublas", "cublasLtGroupedMatrixLayoutCreate", "cublasLtMatrixLayoutDestroy"),
    ],
)
def test_handles_of_the_real_libraries(gpu, library, kind, call, release):
    header = needed(f"include/{'nvFatbin' if kind == 'nvfatbin' else library}.h")[0]
    if call not in header.read_text():
        pytest.skip(f"{header} is too old to have {call}")
    program = gpu.build("optional_handles", f"-D{kind.upper()}", *link_flags(library))
    leak = only_finding(gpu.twins(program, "handle"), "leak", kind, 1, call, release)
    assert amount(leak["includes"], "host")[0] > 0

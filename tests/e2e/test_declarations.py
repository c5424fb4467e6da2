"""The agent is built without the toolkit, so its idea of CUDA is checked against NVIDIA's headers."""

import functools
import re
import subprocess

import pytest
from harness import CUDA, ROOT
from nvidia_files import runtime_file
from standin_driver import SOURCES, needs_toolkit

# Each verb is a whole word, so cuMemGetAllocationGranularity has none.
CREATING = re.compile(
    r"(Alloc|Attach|Begin(Capture|Recapture)|Bind|Clone|Connect|Create|Export|Import|Instantiate|Load|Map|Open"
    r"|Register|Reserve|Retain)(?![a-z])"
)
NOTHING_TO_RELEASE = {
    "it only asks, or sets a flag": (
        "cuGetExportTable cuGraphMemAllocNodeGetParams cuGraphNodeFindInClone cuGLSetBufferObjectMapFlags "
        "cuGraphicsResourceSetMapFlags cuStreamAttachMemAsync"
    ),
    "it fills the caller's struct": (
        "cuLogicalEndpointExport cuMemPoolExportPointer cuTensorMapEncodeIm2col cuTensorMapEncodeIm2colWide "
        "cuTensorMapEncodeTiled cuTensorMapReplaceAddress cuTensorMapSetAllocationClass"
    ),
    "what it makes ends with its module, graph or registered resource": (
        "cuFuncLoad cuGraphConditionalHandleCreate cuGLMapBufferObject cuGLMapBufferObjectAsync "
        "cuGraphicsMapResources"
    ),
    "it records into a graphics API's list, and makes no graph": "cuStreamBeginCaptureToCig",
    "it reserves only numbers, which may be given back in any portions": "cuLogicalEndpointIdReserve",
}


@functools.cache
def rows():
    """The (name for cuGetProcAddress, version) of each of the driver's calls in calls.def."""
    macro = "-DCALL(symbol, version, ...)=symbol=version;"
    table = subprocess.check_output(
        ["cc", "-E", "-P", "-xc", macro, ROOT / "src/catalog/calls.def"], text=True
    )
    pairs = re.findall(r"(\w+) *= *(\d+);", table)
    return {(symbol.split("_")[0], int(version)) for symbol, version in pairs if version != "0"}


@pytest.fixture(scope="module")
def newest():
    return runtime_file("newest", "include/cuda.h").parent


def declared_in(folder):
    """Likewise for the headers. A per-thread twin may be later than its call, and is left out."""
    typedefs = "".join(path.read_text() for path in folder.glob("cuda*Typedefs.h"))
    return {(name, int(version)) for name, version in re.findall(r"\*\s*PFN_(\w+?)_v(\d{4,})\)", typedefs)}


@needs_toolkit("include/cuda.h")
def test_structs_and_constants(build):
    assert build("gpu/declarations.c", "-c", f"-I{CUDA}/include").exists()


@needs_toolkit("include/nvtx3/nvToolsExt.h")
def test_structs_and_constants_of_the_newest_release(build, newest):
    assert build("gpu/declarations.c", "-c", f"-I{newest}", f"-I{CUDA}/include").exists()


def test_the_stand_ins_calls_match_the_newest_release(newest):
    command = [
        "cc",
        "-fsyntax-only",
        f"-I{SOURCES}/include",
        "-isystem",
        newest,
        SOURCES / "abi/signatures.c",
    ]
    subprocess.run(command, check=True)


def test_each_lookup_version_is_one_that_the_driver_has(newest):
    assert len(rows()) > 100
    assert sorted(rows() - declared_in(newest)) == []


def test_every_creating_call_has_a_row(newest):
    creating = {name for name, _ in declared_in(newest) if CREATING.search(name)}
    assert sorted(creating - {name for name, _ in rows()}) == sorted(
        " ".join(NOTHING_TO_RELEASE.values()).split()
    )


def test_every_later_version_of_a_hooked_call_has_a_row(newest):
    unknown = declared_in(newest) - rows()
    later = {call for call in unknown for name, version in rows() if name == call[0] and version < call[1]}
    assert sorted(later) == []


def test_the_agent_knows_how_new_its_table_is(newest):
    (release,) = re.findall(r"#define CUDA_VERSION (\d+)", (newest / "cuda.h").read_text())
    assert f"NEWEST_KNOWN_VERSION = {release}," in (ROOT / "src/agent/cuda/newer_calls.h").read_text()

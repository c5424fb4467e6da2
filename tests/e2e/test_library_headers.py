"""Holds the libraries' rows of calls.def against NVIDIA's headers, and the headers against the rows."""

import functools
import re
import subprocess
from dataclasses import dataclass

import pytest
from harness import ROOT
from nvidia_files import needed

HEADERS = [
    "cublas*.h",
    "cudnn*.h",
    "cudss.h",
    "cufft*.h",
    "cufile.h",
    "curand.h",
    "cusolver*.h",
    "cusparse.h",
    "cutensor*.h",
    "nccl.h",
    "npp*.h",
    "nvFatbin.h",
    "nvJitLink.h",
    "nvjpeg.h",
    "nvrtc.h",
    "nvvm.h",
]
FORWARDED_WORDS = 24
INTEGER_HANDLES = ("cufftHandle", "ncclRedOp_t")
# Each verb is a whole word, so cufftSetAutoAllocation has none.
CREATING = re.compile(
    r"(Create|_create|Malloc|_malloc|Alloc|Register|SetUp|cufftPlan|DriverOpen"
    r"|Comm(Init|Split|Shrink|Grow))(?![a-z])|_plan_"
)
NOTHING_TO_RELEASE = {
    "cuFileDriverOpen": "cuFile opens and closes its session by itself too",
    "cusparseCreateIdentityPermutation": "it fills the caller's array",
    "nvrtcGetPCHCreateStatus": "it only asks",
}


@dataclass
class Row:
    handler: str
    handle: int | None
    flags: list[str]
    release: str


@dataclass
class Prototype:
    returns: str
    parameters: list[str]


@functools.cache
def rows():
    macro = "-DCALL(symbol, version, handler, kind, handle, other, flags, release)="
    macro += "symbol,handler,handle,flags,release;"
    command = ["cc", "-E", "-P", "-xc", macro, ROOT / "src/catalog/calls.def"]
    table = "".join(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    return {
        symbol: Row(handler, None if handle == "NONE" else int(handle), flags.split("|"), release)
        for symbol, handler, handle, flags, release in (row.split(",") for row in table.split(";")[:-1])
    }


def type_of(declaration):
    """`const cusparseConstSpMatDescr_t *name` gives `cusparseSpMatDescr_t*`."""
    first = re.sub(r"\bconst\b|Const(?=[A-Z])", "", declaration).replace("*", " ").split()[0]
    return first + "*" * declaration.count("*")


def prototypes(paths):
    text = "\n".join(path.read_text(errors="replace") for path in paths)
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    text = re.sub(r"^[ \t]*#(.*\\\n)*.*", "", text, flags=re.MULTILINE)
    text = re.sub(r"_CUFFTAPI\((.*?)\)", r"\1", text)
    text = re.sub(r"\b\w*DEPRECATED\w*(\([^()]*\))?|\b[A-Z]*API\b|\bextern\b", "", text)
    found = {}
    for statement in re.split("[;{}]", text):
        match = re.fullmatch(r"\s*(\w[\w\s]*?[\s*]+)(\w+)\s*\(([^()]*)\)\s*", statement)
        if match and not match[1].startswith(("return", "typedef")):
            parameters = [type_of(part) for part in match[3].split(",") if part.strip() not in ("", "void")]
            found[match[2]] = Prototype(type_of(match[1]), parameters)
    return found


@functools.cache
def releases(pattern):
    """The prototypes of each installed release of a library."""
    paths = needed(f"include/{pattern}")
    folders = dict.fromkeys(path.parent for path in paths)
    return [prototypes([path for path in paths if path.parent == folder]) for folder in folders]


def row_of(symbol):
    """The row of __nvJitLinkCreate_13_5 is nvJitLinkCreate's."""
    return rows().get(re.sub(r"^__(nvJitLink[A-Za-z]+)_\d+_\d+$", r"\1", symbol))


def handle_type(row, prototype):
    """The type of what a call makes or releases, as its row would have it; or None if it has no handle."""
    if "RETURNED" in row.flags:
        return prototype.returns
    if row.handle is None:
        return None
    # A row counts words, and a floating-point argument takes none.
    given = [kind for kind in prototype.parameters if kind not in ("double", "float")][row.handle]
    if "BY_ADDRESS" in row.flags or (row.release and "GIVEN" not in row.flags):
        return given[:-1] if given.endswith("*") else f"{given}, which is no pointer"
    return given


def mistakes(row, prototype, declared):
    made = handle_type(row, prototype)
    returns_pointer = prototype.returns.endswith(("*", "_plan"))
    if len(prototype.parameters) > FORWARDED_WORDS:
        yield "has more arguments than are forwarded"
    if (prototype.returns == "void") != ("NO_STATUS" in row.flags) or returns_pointer != (
        "RETURNED" in row.flags
    ):
        yield f"returns {prototype.returns}"
    if (made in INTEGER_HANDLES) != ("INT32" in row.flags):
        yield f"has a handle of type {made}"
    if not row.release:
        return
    if row.release not in declared:
        yield f"names {row.release}, which is not declared"
    elif row.handler != "host_memory_for_caller":
        release = rows().get(row.release)
        taken = handle_type(release, declared[row.release]) if release else "nothing, as it has no row"
        if taken != made and not (taken == "void*" and made.endswith("*")):
            yield f"makes {made}, but {row.release} takes {taken}"


@pytest.mark.parametrize("pattern", HEADERS)
def test_rows_match_the_signatures(pattern):
    for declared in releases(pattern):
        listed = [symbol for symbol in declared if row_of(symbol)]
        assert listed
        assert [
            f"{symbol} {mistake}"
            for symbol in listed
            for mistake in mistakes(row_of(symbol), declared[symbol], declared)
        ] == []


@pytest.mark.parametrize("pattern", HEADERS)
def test_every_creating_call_has_a_row(pattern):
    # NCCL declares each call again for profilers, with a p in front.
    creating = {
        symbol
        for declared in releases(pattern)
        for symbol in declared
        if CREATING.search(symbol) and not symbol.startswith("pnccl")
    }
    assert creating
    assert sorted(symbol for symbol in creating - set(NOTHING_TO_RELEASE) if not row_of(symbol)) == []

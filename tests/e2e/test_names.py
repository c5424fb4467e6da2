"""Stacks, and the names of their frames."""

import shutil
import subprocess

import pytest
from harness import functions, line_of


def plugin(build, *flags, name="libplugin.so"):
    return build("host/plugin.c", "-shared", "-fPIC", *flags, name=name)


@pytest.mark.parametrize(
    "flags",
    [[], ["-O0"], ["-O2", "-fomit-frame-pointer"], ["-no-pie", "-fno-pie"], ["-gdwarf-4"], ["-gz"]],
    ids=" ".join,
)
def test_function_file_and_line(culeak, build, flags):
    finding = culeak.run(build("host/leak.c", *flags)).one(verdict="leak")
    site, caller = finding["stack"][:2]
    assert (site["language"], site["function"], site["module"]) == ("native", "forget_buffer", "leak")
    assert site["file"].endswith("leak.c")
    assert site["line"] == line_of("host/leak.c", "malloc(1000)")
    assert (caller["function"], caller["line"]) == ("main", line_of("host/leak.c", "forget_buffer();"))
    assert (finding["module"], finding["call"], finding["device"]) == ("leak", "malloc", None)


@pytest.mark.parametrize("alias", ["__make_handle", "pmake_handle"])
def test_the_public_name_wins_over_an_alias(culeak, build, alias):
    program = build("host/aliases.c", f"-DALIAS={alias}")
    assert functions(culeak.run(program).one(verdict="leak")["stack"])[0] == "make_handle"


def test_awkward_stacks(culeak, build):
    program = build("host/names.cpp")
    result = culeak.run(program)

    inlined = result.one(verdict="leak", bytes=101)["stack"]
    assert functions(inlined)[:4] == ["inner_inlined", "outer_inlined", "holds_inlined", "main"]
    places = ["malloc(101)", "in outer_inlined", "in holds_inlined"]
    assert [frame["line"] for frame in inlined[:3]] == [line_of("host/names.cpp", text) for text in places]

    method = result.one(verdict="leak", bytes=200)["stack"]
    assert functions(method)[0] == "solver::Grid<double>::resize"

    vector = result.one("forget_vector")
    assert (vector["owner"], vector["bytes"]) == ("program", 24)
    assert vector["includes"] == [{"kind": "host", "bytes": 103, "count": 1}]

    assert functions(result.one(verdict="leak", bytes=104)["stack"])[:301] == ["recurse"] * 300 + ["main"]

    for through_libc in ("compare_and_leak", "leak_in_handler"):
        assert "main" in functions(result.one(through_libc, verdict="leak", owner="program")["stack"])
    culeak.run(program, "clean").assert_clean()


@pytest.mark.parametrize("place", ["leak.debug", ".debug/leak.debug"])
def test_separate_debug_file(culeak, build, place):
    program = shutil.copy(build("host/leak.c"), culeak.folder)
    debug = culeak.folder / place
    debug.parent.mkdir(exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)
    site = culeak.run(program).one(verdict="leak")["stack"][0]
    assert (site["function"], site["line"]) == ("forget_buffer", line_of("host/leak.c", "malloc(1000)"))


def test_symbols_without_debug_information(culeak, build):
    site = culeak.run(build("host/leak.c", "-g0")).one(verdict="leak")["stack"][0]
    assert (site["function"], site["file"], site["line"]) == ("forget_buffer", None, None)


def test_stripped_library_shows_an_offset_and_its_entry_point(culeak, build):
    in_order = "-fno-toplevel-reorder"  # Puts unrelated_export just before the site.
    result = culeak.run(build("host/loader.c"), "keep", 1, "plugin_leak", plugin(build, in_order, "-s"))
    stack = result.one(verdict="leak")["stack"]
    assert functions(stack)[:4] == ["", "plugin_leak", "visit", "main"]
    assert (stack[0]["module"], stack[0]["file"], stack[0]["line"]) == ("libplugin.so", None, None)
    lookup = ["addr2line", "-f", "-e", plugin(build, in_order), stack[0]["offset"]]
    assert subprocess.check_output(lookup, text=True).split()[0] in ("plugin_site", "use")


def test_unloaded_libraries_that_shared_an_address_keep_their_names(culeak, build):
    names = ["alpha", "omega"]
    plugins = [plugin(build, f"-DSITE={name}", name=f"lib{name}.so") for name in names]
    result = culeak.run(build("host/loader.c"), "unload", 3, "plugin_leak", *plugins)
    for name in names:
        finding = result.one(name, verdict="leak", module=f"lib{name}.so")
        assert (finding["bytes"], finding["count"]) == (3 * 640, 3)
        assert finding["stack"][0]["line"] == line_of("host/plugin.c", "malloc(640)")
    culeak.run(build("host/loader.c"), "unload", 3, "plugin_clean", *plugins).assert_clean()


def test_lookups_still_know_their_caller(culeak, build):
    library = plugin(build)
    loader = build("host/loader.c", f"-Wl,--enable-new-dtags,-rpath,{library.parent}")
    result = culeak.run(loader, "keep", 1, "plugin_look_up", library.name)
    assert result.status == 0, result.stderr

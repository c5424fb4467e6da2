"""Whose it is and why: owners, known patterns, interior pointers and holders."""

import shutil

import pytest
from harness import functions, line_of, list_as_package

POOL_BYTES = (72704, 73728)  # By GCC release.


@pytest.fixture
def call(culeak, build):
    """Installs plugin.c at a path, and calls one of its functions."""

    def run(path, function, times=1, options=(), mode="keep"):
        (culeak.folder / "conda/conda-meta").mkdir(parents=True, exist_ok=True)
        path = culeak.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        list_as_package(culeak.folder / "target", "thing-1.0", "thing.libs/libplugin.so")
        shutil.copy(build("host/plugin.c", "-shared", "-fPIC", name="libplugin.so"), path)
        return culeak.run("--all", *options, build("host/loader.c"), mode, times, function, path)

    return run


@pytest.mark.parametrize(
    ("path", "owner", "lost_once", "lost_each_call"),
    [
        ("built/libplugin.so", "program", "leak", "leak"),
        ("no-conda/lib/libplugin.so", "program", "leak", "leak"),
        ("site-packages/thing/libplugin.so", "library", "leak", "leak"),
        ("dist-packages/thing/libplugin.so", "library", "leak", "leak"),
        ("target/thing.libs/libplugin.so", "library", "leak", "leak"),
        ("target/libplugin.so", "program", "leak", "leak"),
        ("conda/lib/libplugin.so", "library", "leak", "leak"),
        ("built/libnccl.so.2", "nvidia", "upstream", "upstream"),
        ("site-packages/nvidia/libcufft.so.12", "nvidia", "upstream", "upstream"),
    ],
)
def test_owner_and_verdict(call, path, owner, lost_once, lost_each_call):
    once = call(path, "plugin_leak").one("plugin_leak", state="lost", bytes=640)
    assert (once["owner"], once["verdict"], once["module"]) == (owner, lost_once, path.split("/")[-1])
    repeated = call(path, "plugin_leak", 20).one("plugin_leak", state="lost", count=20)
    assert (repeated["owner"], repeated["verdict"], repeated["growth"]["trend"]) == (
        owner,
        lost_each_call,
        "rising",
    )
    kept = call(path, "plugin_keep")
    assert kept.one("plugin_keep", state="reachable")["owner"] == owner
    kept.assert_clean()


@pytest.mark.parametrize(("function", "times"), [("plugin_leak", 20), ("plugin_start_up", 1)])
def test_a_pause_is_no_excuse_for_what_a_library_lost(call, function, times):
    lost = call("site-packages/libplugin.so", function, times, mode="idle").one(function, state="lost")
    assert (lost["count"], lost["verdict"], lost["rule"], lost["release"]) == (
        20,
        "leak",
        "loss-beneath-call",
        None,
    )


@pytest.mark.parametrize("case", ["malloc", "strdup"])
def test_a_threads_tail_call_is_the_programs(culeak, build, case):
    program = build("host/short_threads.c", "-O2")
    assert culeak.run(program, case).one(verdict="leak", owner="program")["count"] == 20
    culeak.run(program, case, "clean").assert_clean()


@pytest.mark.parametrize("case", ["pool", "marked-pool"])
def test_a_pool_that_joins_its_threads_does_not_grow(culeak, build, case):
    culeak.run(build("host/short_threads.c", "-O2"), case).assert_clean()


def test_threads_that_are_never_joined_are_the_programs_leak(culeak, build):
    program = build("host/short_threads.c", "-O2")
    result = culeak.run(program, "unjoined")
    assert result.one("serve", verdict="leak", kind="thread")["growth"]["count_per_cycle"] == 1
    assert len(result.blamed) == 1 and "never joined or detached" in result.stderr
    culeak.run(program, "unjoined", "clean").assert_clean()


@pytest.mark.parametrize(
    ("pattern", "owner", "verdict"),
    [
        ("libplugin.so", "program", "leak"),
        ("libplug*", "program", "leak"),
        ("libother*", "library", "leak"),
    ],
)
def test_own(call, pattern, owner, verdict):
    finding = call("site-packages/libplugin.so", "plugin_leak", options=["--own", pattern]).one("plugin_leak")
    assert (finding["owner"], finding["verdict"]) == (owner, verdict)


@pytest.mark.parametrize(
    ("path", "owner"),
    [("libplugin.so", "program"), ("site-packages/libplugin.so", "library"), ("libnccl.so.2", "nvidia")],
)
def test_libc_allocates_for_its_caller(call, path, owner):
    assert call(path, "plugin_strdup").one("plugin_strdup", state="lost", bytes=12)["owner"] == owner


@pytest.mark.parametrize("function", ["plugin_call_back", "plugin_call_back_on_thread"])
@pytest.mark.parametrize("path", ["site-packages/libplugin.so", "libnccl.so.2"])
def test_callback_is_the_programs(call, path, function):
    finding = call(path, function).one("user_callback", bytes=77)
    assert (finding["owner"], finding["verdict"], finding["module"]) == ("program", "leak", "loader")


@pytest.mark.parametrize(
    ("case", "known"),
    {
        "stdio": "stdio-buffer",
        "locale": "locale-data",
        "dlopen": "loader-state",
        "live-thread": "thread-tls",
        "joined-thread": "thread-tls",
    }.items(),
)
def test_runtime_state_is_harmless(culeak, build, case, known):
    result = culeak.run("--all", build("host/runtime.c"), case)
    assert result.status == 0
    assert result.findings(known=known)
    for finding in result.findings(known=known):
        assert (finding["verdict"], finding["owner"]) == ("harmless", "runtime")
        assert finding["evidence"]
    assert not result.findings(verdict="upstream")
    result.assert_clean()


@pytest.fixture
def throwing_plugin(build):
    flags = ["-shared", "-fPIC", "-s", "-static-libstdc++", "-Wl,--exclude-libs,ALL"]
    return build("host/throwing_plugin.cpp", *flags, name="libthrowing.so")


def test_emergency_pool_of_an_unloaded_library(culeak, build, throwing_plugin):
    result = culeak.run(build("host/loader.c"), "unload", 1, "plugin_throw", throwing_plugin)
    pool = result.one("main", known="libstdc++-emergency-pool")
    assert (pool["verdict"], pool["state"], pool["module"], pool["count"]) == (
        "harmless",
        "lost",
        "libthrowing.so",
        1,
    )
    assert pool["bytes"] in POOL_BYTES
    assert pool["evidence"]
    assert "libthrowing.so" in result.stderr
    result.assert_clean()


def test_emergency_pool_lost_at_every_load(culeak, build, throwing_plugin):
    result = culeak.run(build("host/loader.c"), "unload", 10, "-", throwing_plugin)
    pool = result.one(known="libstdc++-emergency-pool", verdict="upstream", count=10)
    assert (pool["growth"]["trend"], pool["growth"]["cycle"]) == ("rising", "load")
    assert pool["growth"]["bytes_per_cycle"] == pool["bytes"] // 10
    result.assert_clean()


def test_users_block_of_the_pools_size_is_a_leak(culeak, build):
    impostor = build("host/plugin.c", "-shared", "-fPIC", "-s", "-DIMPOSTOR", name="libimpostor.so")
    for command in (
        [build("host/runtime.c"), "pool-sized"],
        [build("host/loader.c"), "unload", 1, "-", impostor],
    ):
        finding = culeak.run(*command).one(bytes=72704)
        assert (finding["verdict"], finding["owner"], finding["known"]) == ("leak", "program", None)


@pytest.mark.parametrize(
    ("case", "meaning"),
    [
        *(
            (case, case)
            for case in ("new-array", "length-prefix", "base-class", "std-string", "list-node", "aligned")
        ),
        *((case, None) for case in ("arbitrary", "wrong-length", "unlinked-node")),
    ],
)
def test_interior_pointer(culeak, build, case, meaning):
    result = culeak.run("--all", build("host/interior.cpp"), case)
    finding = result.one("make_block", verdict="held")
    assert finding["interior"] == {"offset": int(result.stdout), "meaning": meaning}
    assert finding["state"] == ("reachable" if meaning else "possible")
    assert finding["held_by"]["root"]["name"] == ("string_storage" if case == "std-string" else "cursor")
    assert result.report["totals"]["host"]["possible"]["count"] == (0 if meaning else 1)


def test_possible_block_is_listed_with_its_place(culeak, build):
    result = culeak.run(build("host/interior.cpp"), "arbitrary")
    assert f"interior.cpp:{line_of('host/interior.cpp', 'calloc(1, 208)')}" in result.stderr
    result.assert_clean()


@pytest.mark.parametrize(
    ("case", "root", "through"),
    [
        ("global", {"kind": "global", "name": "registry", "module": "reach"}, ["make_head", "make_middle"]),
        ("shortcut", {"kind": "global", "name": "shortcut", "module": "reach"}, ["make_middle"]),
        ("mapping", {"kind": "global"}, ["hold_in_mapping", "make_head", "make_middle"]),
    ],
)
def test_shortest_path_from_a_root(culeak, build, case, root, through):
    finding = culeak.run("--all", build("host/reach.c"), case).one("make_tail")
    assert root.items() <= finding["held_by"]["root"].items()
    assert functions(finding["held_by"]["through"]) == through
    assert finding["held_by"]["through"][-1]["line"] == line_of("host/reach.c", "calloc(1, 32)")
    assert finding["interior"] is None


@pytest.mark.parametrize("case", ["sleeping", "register"])
def test_holding_thread_is_named(culeak, build, case):
    result = culeak.run("--all", build("host/threads.c"), case)
    held_by = result.one("make_held")["held_by"]
    assert (held_by["root"]["kind"], held_by["root"]["name"], held_by["through"]) == ("thread", "keeper", [])
    assert result.one("forget_buffer")["held_by"] is None

"""Every kind of GPU resource, through every route into the driver."""

import pytest
from harness import functions, line_of
from standin_driver import MIB, REAL_DRIVER, amount, blame, left_open, needs_standin

pytest_plugins = ["standin_driver"]

# case: (kind, bytes, call, release)
PORTABLE = {
    "plain_memory": ("device", 1000, "cuMemAlloc", "cuMemFree"),
    "pitched_memory": ("device", 5120, "cuMemAllocPitch", "cuMemFree"),
    "managed_memory": ("managed", 1000, "cuMemAllocManaged", "cuMemFree"),
    "pinned_memory": ("pinned", 1000, "cuMemAllocHost", "cuMemFreeHost"),
    "pinned_with_flags": ("pinned", 1000, "cuMemHostAlloc", "cuMemFreeHost"),
    "async_memory": ("device", 1000, "cuMemAllocAsync", "cuMemFreeAsync"),
    "async_per_thread": ("device", 1000, "cuMemAllocAsync", "cuMemFreeAsync"),
    "memory_of_destroyed_pool": ("device", 1000, "cuMemAllocFromPoolAsync", "cuMemFreeAsync"),
    "memory_of_default_pool": ("device", 1000, "cuMemAllocFromPoolAsync", "cuMemFreeAsync"),
    "memory_pool": ("pool", 0, "cuMemPoolCreate", "cuMemPoolDestroy"),
    "physical_memory": ("vmm", 2 * MIB, "cuMemCreate", "cuMemRelease"),
    "address_range": ("address-range", 0, "cuMemAddressReserve", "cuMemAddressFree"),
    "flat_array": ("array", 16384, "cuArrayCreate", "cuArrayDestroy"),
    "deep_array": ("array", 2048, "cuArray3DCreate", "cuArrayDestroy"),
    "deferred_array": ("array", 0, "cuArray3DCreate", "cuArrayDestroy"),
    "mipmapped_array": ("array", 21504, "cuMipmappedArrayCreate", "cuMipmappedArrayDestroy"),
    "texture_object": ("texture", 0, "cuTexObjectCreate", "cuTexObjectDestroy"),
    "surface_object": ("surface", 0, "cuSurfObjectCreate", "cuSurfObjectDestroy"),
    "plain_stream": ("stream", 0, "cuStreamCreate", "cuStreamDestroy"),
    "priority_stream": ("stream", 0, "cuStreamCreateWithPriority", "cuStreamDestroy"),
    "plain_event": ("event", 0, "cuEventCreate", "cuEventDestroy"),
    "untimed_event": ("event", 0, "cuEventCreate", "cuEventDestroy"),
    "module_from_data": ("module", 0, "cuModuleLoadData", "cuModuleUnload"),
    "module_with_options": ("module", 0, "cuModuleLoadDataEx", "cuModuleUnload"),
    "module_from_file": ("module", 0, "cuModuleLoad", "cuModuleUnload"),
    "library_from_data": ("library", 0, "cuLibraryLoadData", "cuLibraryUnload"),
    "library_from_file": ("library", 0, "cuLibraryLoadFromFile", "cuLibraryUnload"),
    "link_state": ("link", 0, "cuLinkCreate", "cuLinkDestroy"),
    "empty_graph": ("graph", 0, "cuGraphCreate", "cuGraphDestroy"),
    "cloned_graph": ("graph", 0, "cuGraphClone", "cuGraphDestroy"),
    "captured_graph": ("graph", 0, "cuStreamEndCapture", "cuGraphDestroy"),
    "exec_with_log": ("graph-exec", 0, "cuGraphInstantiate", "cuGraphExecDestroy"),
    "exec_with_flags": ("graph-exec", 0, "cuGraphInstantiateWithFlags", "cuGraphExecDestroy"),
    "exec_with_parameters": ("graph-exec", 0, "cuGraphInstantiateWithParams", "cuGraphExecDestroy"),
    "user_object": ("user-object", 0, "cuUserObjectCreate", "cuUserObjectRelease"),
    "context_v2": ("context", 0, "cuCtxCreate", "cuCtxDestroy"),
    "context_v3": ("context", 0, "cuCtxCreate", "cuCtxDestroy"),
    "context_v4": ("context", 0, "cuCtxCreate", "cuCtxDestroy"),
    "log_callback": ("callback", 0, "cuLogsRegisterCallback", "cuLogsUnregisterCallback"),
}
STANDIN_ONLY = {
    "notification": (
        "callback",
        0,
        "cuDeviceRegisterAsyncNotification",
        "cuDeviceUnregisterAsyncNotification",
    ),
    "fat_binary": ("module", 0, "cuModuleLoadFatBinary", "cuModuleUnload"),
    "texture_reference": ("texture", 0, "cuTexRefCreate", "cuTexRefDestroy"),
    "external_memory": ("external-memory", 0, "cuImportExternalMemory", "cuDestroyExternalMemory"),
    "external_buffer": ("ipc", 1024, "cuExternalMemoryGetMappedBuffer", "cuMemFree"),
    "external_semaphore": (
        "external-semaphore",
        0,
        "cuImportExternalSemaphore",
        "cuDestroyExternalSemaphore",
    ),
    "graphics_buffer": ("graphics", 0, "cuGraphicsGLRegisterBuffer", "cuGraphicsUnregisterResource"),
}
KINDS = PORTABLE | STANDIN_ONLY
FOREIGN = needs_standin("a real driver wants a real foreign resource")


def describe(finding):
    return finding["kind"], finding["bytes"], finding["call"], finding["release"]


@pytest.mark.parametrize("case", [*PORTABLE, *(pytest.param(case, marks=FOREIGN) for case in STANDIN_ONLY)])
def test_one_leak_of_each_kind(gpu, case):
    result = gpu.run("kinds", case)
    kind, size, *_ = KINDS[case]
    is_untraced = case in ("texture_object", "surface_object")
    assert blame(result) == ([] if is_untraced else [("leak", kind, "lost", size, 1)]), result.stderr
    (leak,) = left_open(result)
    assert describe(leak) == KINDS[case]
    assert (leak["owner"], leak["module"]) == ("program", "kinds")
    assert functions(leak["stack"])[:2] == [case, "main"]
    assert not result.findings(verdict="upstream", state="lost"), result.stderr
    assert not result.gaps


@pytest.mark.parametrize("route", ["LINKED", "DLSYM", "LOOKUP", "OLD_LOOKUP"])
def test_every_kind_and_its_clean_twin_by_each_route(gpu, route):
    program = "kinds" if route == "LINKED" else gpu.build("kinds", f"-DROUTE_{route}", libraries=())
    expected = PORTABLE if REAL_DRIVER else KINDS
    result = gpu.twins(program, *expected)
    assert {functions(leak["stack"])[0]: describe(leak) for leak in left_open(result)} == expected
    assert len(left_open(result)) == len(expected)
    assert not result.gaps


def test_a_leak_has_its_line_device_and_totals(gpu):
    result = gpu.run("kinds", "plain_memory")
    leak = result.one(verdict="leak")
    assert leak["stack"][0]["file"].endswith("kinds.c")
    assert leak["stack"][0]["line"] == line_of("gpu/kinds.c", "cuMemAlloc_v2(")
    assert (leak["device"], leak["thread_exited"], leak["held_by"]) == (0, False, None)
    assert result.report["totals"]["device"]["lost"] == {"bytes": 1000, "count": 1}
    assert result.report["processes"][0]["uses_cuda"]
    assert result.stderr.startswith("culeak: 1 leak in ")


@pytest.mark.parametrize("case", ["empty_graph", "context_v4"])
def test_the_drivers_blocks_are_folded_into_a_leaked_handle(gpu, case):
    size, count = amount(gpu.run("kinds", case).one(verdict="leak")["includes"], "host")
    assert size > 0 and count > 0


def test_a_lookup_follows_the_version(gpu):
    assert blame(gpu.twins("hooks", "lookup_by_version")) == [("leak", "device", "lost", 1000, 1)]


@pytest.mark.parametrize(
    "case",
    [
        "failed_lookups",
        "failed_allocations",
        "borrowed_handles",
        pytest.param("errno_survives", marks=needs_standin("a real driver may set errno")),
    ],
)
def test_what_creates_nothing_passes_through(gpu, case):
    result = gpu.run("hooks", case)
    result.assert_clean()
    assert not [finding for finding in result.findings(owner="program") if finding["kind"] != "host"]


def test_threads_that_reuse_each_others_addresses(gpu):
    assert blame(gpu.twins("hooks", "racing_threads")) == [("leak", "device", "lost", 2048, 4)]


@FOREIGN
@pytest.mark.parametrize("case", ["old_opengl", "egl_stream"])
def test_a_call_that_is_not_followed_is_a_gap(gpu, case):
    result = gpu.run("hooks", case, options=["--error-exitcode", 9], status=9)
    assert len(result.gaps) == 1
    assert not result.blamed
    assert "no leaks" not in result.stderr

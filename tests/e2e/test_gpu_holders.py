"""Pointers on the GPU, holders that are none, small-integer handles, and libraries linked statically."""

import subprocess

import pytest
from harness import CUDA, line_of
from standin_driver import MIB, SOURCES, amount, blame, needs_standin, needs_toolkit

pytest_plugins = ["standin_driver"]


@pytest.fixture
def program(gpu):
    return gpu.build("holders", libraries=["libcuda.so.1", "libcufft.so.12"])


@pytest.mark.parametrize("ending", [[], ["exits_on_another_thread"]], ids=["main", "thread"])
def test_a_table_in_device_memory_holds_its_rows(gpu, program, ending):
    result = gpu.twins(program, "device_table", *ending)
    assert blame(result) == [("leak", "device", "lost", 24, 1)] and not result.limits
    assert amount(result.blamed[0]["includes"], "device") == (3 * MIB, 3)


def test_managed_memory_holds_host_blocks(gpu, program):
    result = gpu.twins(program, "managed_table")
    assert blame(result) == [("leak", "managed", "lost", 16, 1)]
    assert amount(result.blamed[0]["includes"], "host") == (1234, 1)


def test_a_device_variable_holds_memory(gpu, program):
    held = gpu.run(program, "clean", "device_variable").one(kind="device", bytes=MIB)
    assert held["held_by"]["root"]["kind"] == "device-variable"
    assert blame(gpu.run(program, "device_variable")) == [("leak", "device", "lost", MIB, 1)]


@needs_standin("it can fail each copy")
def test_memory_that_cannot_be_read_is_a_limit(gpu, program):
    (limit,) = gpu.run(program, "clean", "device_table", env={"STANDIN_FAILED_COPIES": 1}).limits
    assert "not all GPU memory could be searched" in limit


def test_what_was_held_as_the_runtime_shut_down_is_no_leak(gpu, program):
    held = gpu.run(program, "clean", "late_destructor")
    held.assert_clear()
    assert "when the CUDA runtime shut down" in held.one(kind="device")["explanation"]
    assert blame(gpu.run(program, "late_destructor")) == [("leak", "device", "lost", 8 * MIB, 1)]


def test_a_global_that_had_the_address_before_is_no_sure_holder(gpu, program):
    gpu.run(program, "clean", "reused_address").assert_clear()
    result = gpu.run(program, "reused_address")
    assert [(entry["outcome"], entry["function"]) for entry in result.entries] == [("doubt", "solve")]
    assert "Only the global scratch has its address" in result.stderr


@pytest.mark.parametrize(
    ("case", "words", "call"),
    [
        ("frees_null", "was given NULL 5 times", "cuMemFree_v2(0)"),
        ("frees_in_callback", "stream callback", "cuLaunchHostFunc"),
    ],
)
def test_a_call_that_did_not_fail_can_explain_a_leak(gpu, program, case, words, call):
    (leak,) = gpu.twins(program, case).blamed
    assert (
        words in leak["explanation"] and f"holders.c:{line_of('gpu/holders.c', call)}" in leak["explanation"]
    )


def test_a_plan_that_is_where_it_was_put_is_held(gpu, program):
    result = gpu.run(program, "clean", "plan_in_global", "plan_in_block")
    result.assert_clear()
    assert result.one("plan_in_global", kind="cufft")["held_by"]["root"]["name"] == "plan"
    assert result.one("plan_in_block", kind="cufft")["held_by"]["root"]["name"] == "boxed_plan"


def test_a_plan_in_a_lost_block_is_lost(gpu, program):
    assert gpu.run(program, "plan_in_block").one(kind="cufft")["verdict"] == "leak"


def test_a_plan_that_cannot_be_traced_is_a_doubt(gpu, program):
    result = gpu.run(program, "plan_copied")
    assert [entry["outcome"] for entry in result.entries] == ["doubt"]
    assert "but 1 cuFFT plan may be lost" in result.stderr and "with cufftDestroy" in result.stderr


def test_a_cache_of_plans_needs_a_bound(gpu, program):
    gpu.run(program, "clean", "plan_cache").assert_clear()
    assert gpu.run(program, "plan_cache").one(kind="cufft")["verdict"] == "growing"


@pytest.fixture
def linked(gpu, tmp_path):
    """As NVIDIA ships them: with symbols, and without line numbers."""
    for name in "cublas", "cufft":
        source = SOURCES / f"libraries/{name}.c"
        flags = ["-O1", "-D_GNU_SOURCE", f"-I{SOURCES}/include"]
        subprocess.run(["cc", *flags, "-c", source, "-o", tmp_path / f"{name}.o"], check=True)
    return gpu.build("linked", tmp_path / "cublas.o", tmp_path / "cufft.o")


def test_a_handle_of_a_library_that_is_linked_statically(gpu, linked):
    result = gpu.twins(linked, "blas")
    (entry,) = result.entries
    assert (entry["verdict"], entry["function"]) == ("leak", "make_handle") and entry["bytes"] > 64 * MIB
    assert "with cublasDestroy" in result.stderr


def test_plans_of_a_library_that_is_linked_statically(gpu, linked):
    gpu.run(linked, "clean", "plans").assert_clear()
    result = gpu.run(linked, "plans")
    assert [(entry["outcome"], entry["function"]) for entry in result.entries] == [("doubt", "plans")]
    assert "with cufftDestroy" in result.stderr


def test_a_helper_that_is_named_like_the_librarys_calls_stays_the_users(gpu, linked):
    subprocess.run(["strip", "--strip-debug", linked], check=True)
    assert gpu.run(linked, "clean", "blas", "own_helper").one(bytes=777)["verdict"] == "leak"


@needs_toolkit("include/nvtx3/nvToolsExtMem.h")
@pytest.mark.parametrize(
    ("case", "count", "pieces"),
    [
        ("keep", 10, 10),
        ("unregister", 8, 8),
        ("resize", 10, 11),
        ("reset", 0, 0),
        ("end", 0, 0),
        ("reset-other", 10, 10),
    ],
)
def test_pieces_that_a_pool_announces_through_nvtx(culeak, build, case, count, pieces):
    result = culeak.run(build("gpu/nvtx_pool.c", f"-I{CUDA}/include"), case)
    assert result.report["totals"]["pooled"]["lost"] == {"count": count, "bytes": pieces * 4096}
    assert [entry["function"] for entry in result.entries] == ["hand_out"] * bool(count)


@needs_standin("it can fail to start")
@pytest.mark.parametrize("flags", [["-fsanitize=address"], []], ids=["sanitized", "plain"])
def test_cuda_that_cannot_start_under_the_sanitizer_gets_its_cure(gpu, flags):
    result = gpu.run(gpu.build("usage", *flags), "steady", env={"STANDIN_NO_ADDRESSES": 1}, status=70)
    assert ("protect_shadow_gap=0" in result.stderr) == bool(flags)

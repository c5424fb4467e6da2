"""What differs between processors, page sizes and releases of glibc. See also tests/targets.py."""

import shutil
import signal

import harness
import pytest
from harness import COMMAND, CUDA, TESTS, functions
from standin_driver import blame, needs_toolkit
from targets import ARM_ROOT, IS_ARM, PAGE_BYTES

pytest_plugins = ["standin_driver"]

GUARDED_AGENT = COMMAND.parents[1] / "tests/unit/libculeak-agent.guarded.so"
only_on_arm = pytest.mark.skipif(not IS_ARM, reason="only aarch64 has it; `make check-arm` runs this")


@pytest.fixture
def program(build):
    return build("host/platform.c")


@pytest.fixture
def library(build):
    without_tables = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer")
    return build("host/platform_library.c", "-shared", "-fPIC", *without_tables, name="libplatform.so")


def test_pointers_in_sparse_pages_are_found(culeak, program):
    result = culeak.run("--all", program, "sparse")
    assert int(result.stdout) == PAGE_BYTES
    assert result.one("keep_in_sparse_pages", kind="host", bytes=6400)["state"] == "reachable"
    assert result.one(kind="mmap")["bytes"] == 256 * PAGE_BYTES
    result.assert_clean()


@only_on_arm
def test_signed_return_addresses(culeak, build):
    for protection in ("pac-ret", "pac-ret+leaf+b-key"):
        result = culeak.run(build("host/platform.c", f"-mbranch-protection={protection}"), "signed")
        if not any(map(int, result.stdout.split())):
            assert not ARM_ROOT, "the emulator signed nothing"
            pytest.skip("this processor does not sign addresses")
        stacks = [functions(leak["stack"]) for leak in result.blamed]
        assert sorted(stack[: stack.index("main")] for stack in stacks) == [
            ["lose", "print_upper_bits", *["print_signatures"] * depth] for depth in range(1, 9)
        ]


@only_on_arm
def test_every_way_into_the_agent_has_a_landing_pad(gpu, program, monkeypatch, tmp_path):
    libraries = shutil.copytree(COMMAND.parents[1] / "lib", tmp_path / "lib")
    shutil.copy(GUARDED_AGENT, libraries / "culeak/libculeak-agent.so")
    (tmp_path / "bin").mkdir()
    monkeypatch.setattr(harness, "COMMAND", shutil.copy(COMMAND, tmp_path / "bin"))
    if gpu.culeak.run(program, "past-landing-pad").status != 128 + signal.SIGILL:
        assert not ARM_ROOT, "the emulator checks no landing pads"
        pytest.skip("this processor does not check landing pads")
    for kinds in ("kinds", gpu.build("kinds", "-DROUTE_LOOKUP", libraries=())):
        assert blame(gpu.run(kinds, "plain_memory")) == [("leak", "device", "lost", 1000, 1)]
    # The scan leaves its handler of faults by a jump.
    faulted = gpu.culeak.run(gpu.builder("host/reach.c"), "unreadable")
    assert (len(faulted.blamed), faulted.gaps) == (1, [])


def test_a_stack_goes_on_past_a_signal_handler(culeak, program):
    stack = functions(culeak.run(program, "handler").one(verdict="leak")["stack"])
    assert stack[:2] == ["lose", "on_signal"]
    assert stack[stack.index("interrupted") + 1] == "main"


def test_a_stack_goes_on_past_code_without_tables(culeak, program, library):
    stack = functions(culeak.run(program, "no-tables", library).one(verdict="leak")["stack"])
    assert (stack[:4], stack[-1]) == (["lose", "call_back", "with_large_frame", "main"], "_start")


@pytest.mark.parametrize("case", ["vector-running", "vector-waiting"])
def test_a_pointer_in_a_vector_register_is_a_root(culeak, program, case):
    assert culeak.run("--all", program, case).one("make_hidden")["state"] == "reachable"
    assert culeak.run(program, case, env={"LET_GO": 1}).one("make_hidden")["state"] == "lost"


def test_hooked_calls_get_their_floating_point_and_stack_arguments(culeak, program, library):
    result = culeak.run(program, "arguments", library)
    assert result.status == 0, result.stderr
    assert functions(result.one(kind="curand")["stack"])[:2] == ["pass_arguments", "main"]


def test_hooks_call_the_present_version_of_a_libc_function(culeak, program, tmp_path):
    text = tmp_path / "text"
    text.write_text("exit 0\n")
    text.chmod(0o755)
    result = culeak.run(program, "spawn-text", text)
    assert result.status == 0, result.stderr


@needs_toolkit("lib64/libnvrtc.so.13")
def test_loading_nvrtc_names_the_emergency_pool(culeak, build):
    result = culeak.run(build(TESTS / "gpu/cases/load_library.c"), CUDA / "lib64/libnvrtc.so.13")
    pool = result.one("main", known="libstdc++-emergency-pool", state="lost")
    assert (pool["verdict"], pool["bytes"], pool["count"]) == ("harmless", 72704, 1)
    assert pool["module"].startswith("libnvrtc.so")
    assert result.stderr.startswith("culeak: no leaks in ")

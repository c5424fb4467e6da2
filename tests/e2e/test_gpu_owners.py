"""The owner is who owes the release."""

import pytest
from harness import CUDA, functions
from standin_driver import blame, needs_standin, needs_toolkit

pytest_plugins = ["standin_driver"]

FAULTY_DRIVER = needs_standin("it can be told to lose memory")


def with_vendor(gpu, folder="site-packages"):
    vendor = gpu.build("vendor", "-shared", "-fPIC", output=f"{folder}/libvendor.so")
    return gpu.build("owners", vendor)


@pytest.mark.parametrize(
    ("folder", "options", "owner"),
    [
        ("site-packages", [], "library"),
        ("site-packages", ["--own", "*libvendor*"], "program"),
        ("build", [], "program"),
    ],
)
def test_a_librarys_lost_device_memory(gpu, folder, options, owner):
    result = gpu.run(with_vendor(gpu, folder), "vendor_loses", options=options)
    assert blame(result) == [("leak", "device", "lost", 1000, 1)], result.stderr
    assert (result.blamed[0]["owner"], result.blamed[0]["module"]) == (owner, "libvendor.so")


def test_a_librarys_workspace_is_held(gpu):
    result = gpu.run(with_vendor(gpu), "vendor_keeps")
    result.assert_clean()
    workspace = result.one("vendor_keeps", kind="device")
    assert (workspace["verdict"], workspace["owner"]) == ("held", "library")


@needs_standin("its streams hold no host memory")
def test_a_library_that_holds_no_bytes_gets_no_line(gpu):
    result = gpu.run(with_vendor(gpu), "vendor_keeps_a_stream")
    stream = result.one(kind="stream")
    assert (stream["verdict"], stream["module"]) == ("held", "libvendor.so")
    assert "libvendor.so" not in result.stderr


def test_a_callback_on_the_drivers_thread_is_the_programs(gpu):
    result = gpu.twins(with_vendor(gpu), "callback_loses")
    assert blame(result) == [("leak", "host", "lost", 300, 1)], result.stderr
    assert result.one("lose_in_callback")["owner"] == "program"


def test_the_drivers_startup_state_is_not_the_programs(gpu):
    result = gpu.run(with_vendor(gpu), "first_call", options=["--all"])
    result.assert_clean()
    assert not result.findings("first_call", owner="program")
    startup = result.findings(known="nvidia-startup-state")
    assert {finding["owner"] for finding in startup} == {"nvidia"}
    assert {finding["verdict"] for finding in startup} <= {"held", "harmless"}
    assert all(finding["module"].startswith("libcuda.so") for finding in startup)


def test_a_correct_program_gets_a_short_report(gpu):
    lines = gpu.run(with_vendor(gpu), "one_launch").stderr.splitlines()
    assert lines[0].startswith("culeak: no leaks in ")
    assert len(lines) <= 10


@FAULTY_DRIVER
@pytest.mark.parametrize("fault", ["PER_CONTEXT", "PER_LAUNCH", "AT_EXIT"])
def test_what_the_driver_loses_is_upstream(gpu, fault):
    options = ["--error-exitcode", 9]
    result = gpu.run(with_vendor(gpu), "one_launch", options=options, env={f"STANDIN_LOSE_{fault}": 5720})
    result.assert_clean()
    lost = result.one(verdict="upstream")
    assert (lost["owner"], lost["module"], lost["state"], lost["bytes"]) == (
        "nvidia",
        "libcuda.so.1",
        "lost",
        5720,
    )


@needs_toolkit("lib64/libcudart_static.a")
def test_static_cudart_is_nvidias_inside_the_programs_binary(gpu):
    program = gpu.build("static_runtime", CUDA / "lib64/libcudart_static.a", "-lrt", libraries=())
    result = gpu.twins(program, options=["--all"])
    assert blame(result) == [("leak", "host", "lost", 300, 1)], result.stderr
    assert [functions(finding["stack"])[0] for finding in result.findings(owner="program")] == ["lose_block"]

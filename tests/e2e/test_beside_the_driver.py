"""What becomes of GPU resources when the heap or a library is out of culeak's sight."""

from standin_driver import blame
from surroundings import only_the_agent

pytest_plugins = ["standin_driver"]
pytestmark = only_the_agent


def test_sanitized_program_still_has_its_gpu_resources_listed(gpu):
    program = gpu.build("endings", "-fsanitize=address")
    quiet = {"ASAN_OPTIONS": "detect_leaks=0"}
    result = gpu.run(program, "forget_buffer", "by_return", env=quiet)
    assert result.one("forget_buffer", kind="device")["bytes"] == 1000
    assert any("LeakSanitizer" in gap for gap in result.gaps)
    assert blame(gpu.run(program, "clean", "forget_buffer", "by_return", env=quiet)) == []


def test_deep_binding_beside_the_driver_is_a_gap(gpu, build):
    plugin = build("stress/plugin.c", "-shared", "-fPIC")
    script = f"""import ctypes, os
ctypes.CDLL("{plugin}", os.RTLD_DEEPBIND)
ctypes.CDLL("libcuda.so.1").cuInit(0)"""
    result = gpu.culeak.run("/usr/bin/python3", "-c", script, env=gpu.environment())
    assert result.status == 0
    assert ["RTLD_DEEPBIND" in gap for gap in result.gaps] == [True]

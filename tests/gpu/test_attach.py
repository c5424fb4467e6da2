"""Attaches many times in a row to servers whose CUDA is warm. CULEAK_ATTACH_ROUNDS says how often.

Without CULEAK_REAL_DRIVER=1 they run on the stand-ins, and on PyTorch's CPU build.
"""

import json
import os
import re
import sys
import traceback
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from attaching import attached, serving
from harness import CUDA, PROGRAMS, Culeak, Result, line_of
from pythons import torch_python
from standin_driver import REAL_DRIVER, SOURCES, Gpu

pytest_plugins = ["standin_driver"]

ROUNDS = int(os.environ.get("CULEAK_ATTACH_ROUNDS", 50 if REAL_DRIVER else 3))
SECONDS = os.environ.get("CULEAK_ATTACH_SECONDS", "1")
SERVER = Path(__file__).resolve().parent / "frameworks/server.py"
KEPT_BYTES = 256 << 10
# A command names its frames after it has detached, and the next need not wait for that.
REPORTS_AT_ONCE = max(os.cpu_count() // 2, 1)


def state_of(server):
    if server.process.poll() is None:
        return f"the server runs, with threads {server.threads()}\n{server.read('status')}"
    return (
        f"the server ended with status {server.process.returncode}: {server.process.stdout.read().decode()}"
    )


def attach_repeatedly(gpu, server, check):
    """Goes on after a wrong report, and then shows the first few of them."""
    failures, reporting = [], deque()

    def judge(number, command):
        text = command.process.communicate(timeout=300)[0].decode()
        path = gpu.culeak.folder / f"{number}.json"
        try:
            assert command.process.returncode == 9, f"status {command.process.returncode}"
            result = Result(9, text, text, json.loads(path.read_text()))
            assert not result.gaps and len(result.blamed) >= 1
            check(result)
        except (AssertionError, LookupError, TypeError, ValueError):
            everything = gpu.culeak.command("report", "--all", f"{number}.db").stdout[:6000]
            failures.append(
                f"round {number}: {traceback.format_exc(limit=-1):.900}\n{text}\nWith --all:\n{everything}"
            )

    with ExitStack() as commands:
        for number in range(ROUNDS):
            options = [
                "--duration",
                SECONDS,
                "--error-exitcode=9",
                "-o",
                f"{number}.db",
                f"--json={number}.json",
            ]
            try:
                command = commands.enter_context(
                    attached(gpu.culeak, server.pid, *options, env=gpu.environment())
                )
                line = command.hear()
                assert line == "culeak: detached.", line
            except AssertionError as error:
                pytest.fail(f"round {number} on {os.uname()}: {error}\n{state_of(server)}\n{failures[:1]}")
            reporting.append((number, command))
            if len(reporting) > REPORTS_AT_ONCE:
                judge(*reporting.popleft())
        while reporting:
            judge(*reporting.popleft())
    print(gpu.culeak.command("report", f"{ROUNDS - 1}.db").stdout)
    assert server.process.poll() is None, state_of(server)
    assert "served" in server.finish()
    if failures:
        pytest.fail(
            f"{len(failures)} of {ROUNDS} were wrong, in {gpu.culeak.folder}\n" + "\n".join(failures[:3])
        )


def lines_in(finding, source):
    return [frame["line"] for frame in finding["stack"] if frame["file"] == str(source)]


def cudamalloc_leak_in_static_cudart(gpu):
    runtime = [SOURCES / "libraries/cudart.c", "-DSTANDIN"]
    if REAL_DRIVER:
        runtime = [CUDA / "lib64/libcudart_static.a", "-lrt", "-lstdc++"]
    source = PROGRAMS / "gpu/attached.c"

    def check(result):
        (leak,) = result.blamed
        assert (leak["kind"], leak["release"]) == ("device", "cudaFree")
        assert leak["bytes"] == leak["count"] * KEPT_BYTES
        assert lines_in(leak, source)[0] == line_of(source, "/* lost */")

    with serving(gpu.build("attached", *runtime, libraries=()), env=gpu.environment()) as server:
        attach_repeatedly(gpu, server, check)


def growing_list_in_a_pytorch_server(gpu):
    if REAL_DRIVER:
        command = [os.environ.get("CULEAK_TORCH_PYTHON", sys.executable), SERVER]
    else:
        flags = ["-shared", "-fPIC", gpu.standins / "libcuda.so.1"]
        allocator = gpu.builder("scripts/caching_allocator.cpp", *flags, name="site-packages/libc10_cuda.so")
        command = [torch_python(), SERVER, allocator]

    def check(result):
        faults = [entry for entry in result.entries if entry["outcome"] == "fault"]
        assert [entry["holder"]["path"] for entry in faults] == ["history[*]"]
        tensors = [finding for finding in result.blamed if finding["kind"] == "tensor"]
        assert {finding["bytes"] / finding["count"] for finding in tensors} == {KEPT_BYTES}
        assert {lines_in(finding, SERVER)[0] for finding in tensors} == {line_of(SERVER, "history.append")}
        assert re.search(r"table holds about 32(\.\d)? MiB" + " on the GPU" * REAL_DRIVER, result.stdout)

    with serving(*command, env=gpu.environment()) as server:
        attach_repeatedly(gpu, server, check)


SERVERS = [cudamalloc_leak_in_static_cudart, growing_list_in_a_pytorch_server]


@pytest.fixture(scope="module")
def campaigns(request, standins, build, tmp_path_factory):
    """Those that were selected run side by side, since each mostly waits."""
    items = [item for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor() as pool:
        yield {
            server: pool.submit(server, Gpu(standins, build, Culeak(tmp_path_factory.mktemp("attach"))))
            for server in (item.callspec.params["server"] for item in items)
        }


@pytest.mark.parametrize("server", SERVERS)
def test_it_is_found_each_time_with_no_harm(campaigns, server):
    campaigns[server].result()

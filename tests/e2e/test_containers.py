"""A cgroup's memory limit, which the tests make up in a mount namespace of their own, and --metrics."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import COMMAND, ROOT
from surroundings import IS_SANITIZED, need_to_work, wait_until
from targets import ARM_ROOT

LIMIT = 50 << 20
VERSIONS = {
    1: (
        "4:cpu,memory:/pod/job\n0::/\n",
        "cgroup cgroup rw,cpu,memory",
        "limit_in_bytes",
        "usage_in_bytes",
        "total_",
    ),
    2: ("0::/pod/job\n", "cgroup2 cgroup2 rw", "max", "current", ""),
}


@pytest.fixture
def cgroup(tmp_path):
    """Gives the start of a command whose cgroup's parent has a limit, and that parent's usage file."""
    if ARM_ROOT:
        pytest.skip("an emulator answers for /proc/self itself")

    def cgroup(version, limit=LIMIT):
        membership, mount, limit_name, usage_name, prefix = VERSIONS[version]
        (tmp_path / "pod/job").mkdir(parents=True)
        (tmp_path / "cgroup").write_text(membership)
        (tmp_path / "mountinfo").write_text(f"9 1 0:9 /pod {tmp_path}/pod rw shared:1 - {mount}\n")
        (tmp_path / f"pod/job/memory.{limit_name}").write_text(
            "max\n" if version == 2 else f"{2**63 - 4096}\n"
        )
        (tmp_path / f"pod/memory.{limit_name}").write_text(f"{limit}\n")
        (tmp_path / "pod/memory.stat").write_text(
            f"anon 1\n{prefix}inactive_file {3 << 28}\n{prefix}active_file {1 << 28}\n"
        )
        script = (
            f'for f in cgroup mountinfo; do mount --bind {tmp_path}/$f /proc/$$/$f || exit; done; exec "$@"'
        )
        under = need_to_work("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")
        return under, f"pod/memory.{usage_name}"

    return cgroup


@pytest.mark.skipif(IS_SANITIZED, reason="ASan needs more memory than the limit leaves for a snapshot")
@pytest.mark.parametrize("version", VERSIONS)
def test_a_snapshot_is_saved_before_all_is_killed(culeak, build, cgroup, version):
    under, usage = cgroup(version)
    command = [build("host/fills_cgroup.c"), usage, 90, "job.near-limit.db", "kill"]
    killed = culeak.command("-o", "job.db", *command, under=under, start_new_session=True)
    assert killed.status == -signal.SIGKILL, killed.stderr
    result = culeak.reporting("report", "job.near-limit.db")
    assert (result.gaps, result.one("lose", verdict="leak")["bytes"]) == ([], 300)
    assert result.one("keep", verdict="growing")["bytes"] >= LIMIT // 2
    assert result.report["processes"][0]["memory_limit_bytes"] == LIMIT
    assert len(culeak.reporting("report", ".").report["processes"]) == 1


def test_the_forecast(culeak, build, cgroup, tmp_path):
    steps = 100
    under, usage = cgroup(2, limit=10 * LIMIT)
    result = culeak.run(
        "-o", "job.db", "--metrics", "job.prom", build("host/fills_cgroup.c"), usage, steps, ".", under=under
    )
    assert "the cgroup reaches its memory limit of 500 MiB in about" in result.stderr
    rate = result.one("keep", verdict="growing")["growth"]["bytes_per_second"]
    assert 1 / 3 < result.report["processes"][0]["seconds_until_memory_limit"] / (9 * LIMIT / rate) < 3
    assert "culeak_until_memory_limit_seconds{" in (tmp_path / "job.prom").read_text()
    assert not list(tmp_path.glob("*.near-limit.db"))


def test_a_small_job_in_a_full_cgroup_is_left_alone(culeak, cgroup, tmp_path):
    under, usage = cgroup(2, limit=100 << 30)
    (tmp_path / usage).write_text(f"{96 << 30}\n")
    result = culeak.run("sleep", "1", under=under)
    (process,) = result.report["processes"]
    assert (process["memory_limit_bytes"], process["seconds_until_memory_limit"]) == (100 << 30, None)
    assert not list(tmp_path.glob("*.near-limit.db"))


def gauges(path, name, *labels):
    lines = path.read_text().splitlines() if path.exists() else []
    return [
        float(line.split()[-1])
        for line in lines
        if line.startswith(f"culeak_{name}{{") and all(each in line for each in labels)
    ]


def test_metrics_are_kept_current(build, tmp_path):
    path = tmp_path / "job.prom"
    command = [
        COMMAND,
        "--no-capture",
        "--metrics",
        path,
        build("host/fills_cgroup.c"),
        "usage",
        "40",
        "stop",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL):
        try:
            wait_until(lambda: gauges(path, "entry_bytes", 'verdict="growing"', "fills_cgroup.c"))
            assert gauges(path, "running_processes") == [1]
            assert gauges(path, "memory_bytes", 'kind="host"', 'verdict="growing"')[0] > 1 << 20
        finally:
            (tmp_path / "stop").touch()
    assert gauges(path, "running_processes") == [0]
    assert gauges(path, "memory_bytes", 'kind="host"', 'verdict="leak"') == [300]
    assert gauges(path, "memory_bytes", 'kind="host"', 'verdict="growing"') == [20 << 20]


def test_promtool_accepts_the_metrics(culeak, build, tmp_path):
    found = subprocess.run([ROOT / "scripts/promtool-path"], stdout=subprocess.PIPE, text=True, check=True)
    promtool = found.stdout.strip() or pytest.skip("promtool could not be fetched")
    awkward = shutil.copy(build("host/fills_cgroup.c"), os.fsencode(tmp_path) + b'/a"b\\c\n\xff')
    culeak.command("--metrics", "job.prom", os.fsdecode(awkward), "usage", 20, ".")
    text = (tmp_path / "job.prom").read_text()
    assert re.search(r"^culeak_entry_growth_bytes_per_second\{", text, re.M)
    checked = subprocess.run(
        [promtool, "check", "metrics"], input=text, capture_output=True, text=True, check=False
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")

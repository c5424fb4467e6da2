"""Jobs of several ranks: under one culeak, or with a capture each."""

import os
import shutil
import subprocess

import pytest
from harness import COMMAND
from standin_driver import CONTEXT_BYTES, MIB

pytest_plugins = ["standin_driver"]

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="Open MPI is not installed")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
MPIRUN += ["--host", "localhost:4", "-n", "4"]


@pytest.fixture
def program(gpu, build):
    return build("scripts/rank.c", gpu.standins / "libcuda.so.1")


def check_merged(result, text):
    (leak,) = [finding for finding in result.blamed if not finding["aside"]]
    assert (leak["bytes"], leak["ranks"]) == (1300, [0, 1, 2, 3])
    assert leak["outliers"] == [{"rank": 2, "bytes": 1000, "count": 10}]
    assert "In ranks 0-3 (4 of 4). Rank 2 stands out with 1,000 B" in text


@needs_mpi
def test_culeak_around_mpirun(gpu, culeak, program):
    result = culeak.run(*MPIRUN, program, "OMPI_COMM_WORLD_RANK", env=gpu.environment())
    check_merged(result, result.stderr)


@needs_mpi
def test_mpirun_around_culeak(gpu, culeak, program, tmp_path):
    command = [*MPIRUN, COMMAND, "-o", "%r.db", program, "OMPI_COMM_WORLD_RANK"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, **gpu.environment()}, check=True, timeout=120)
    assert sorted(path.stem for path in tmp_path.glob("*.db")) == ["0", "1", "2", "3"]
    result = culeak.reporting("report", tmp_path)
    check_merged(result, result.stdout)


@pytest.mark.parametrize("variable", ["RANK", "PMI_RANK", "SLURM_PROCID"])
def test_each_launchers_variable(gpu, culeak, program, variable):
    for rank in range(4):
        gpu.run(program, variable, options=["-o", "%r.db"], env={variable: rank, "SLURM_STEP_ID": 0})
    result = culeak.reporting("report", ".")
    check_merged(result, result.stdout)


@pytest.mark.parametrize(
    ("step", "ranks"),
    [
        ({}, []),
        ({"SLURM_STEP_ID": 4294967290}, []),
        ({"SLURM_STEP_ID": 3, "SLURM_STEP_NUM_TASKS": 1}, []),
        ({"SLURM_STEP_ID": 3, "SLURM_STEP_NUM_TASKS": 4}, [0]),
        ({"RANK": 1}, [1]),
    ],
    ids=["sbatch", "salloc", "only_task", "srun", "torchrun_in_sbatch"],
)
def test_slurm_makes_a_rank_only_of_one_of_sruns_tasks(gpu, program, step, ranks):
    result = gpu.run(program, "SLURM_PROCID", env={"SLURM_PROCID": 0, **step})
    assert result.one(verdict="leak")["ranks"] == ranks


def test_many_captures_show_progress_and_a_damaged_one_is_a_gap(gpu, culeak, program, tmp_path):
    gpu.run(program, "RANK", options=["-o", "0.db"], env={"RANK": 0})
    whole = (tmp_path / "0.db").read_bytes()
    for number in range(1, 100):
        (tmp_path / f"{number}.db").write_bytes(whole[: len(whole) // 2] if number == 42 else whole)
    result = culeak.reporting("report", ".")
    assert result.one(verdict="leak")["count"] == 99
    assert ["42.db" in gap for gap in result.gaps] == [True]
    assert "merged 50 of 100 captures" in result.stderr


@pytest.mark.parametrize("paces", [(1,), (1, 1, 1), (3, 1, 2), (1, 3, 2), (2, 1, 3)])
def test_a_rate_is_the_fastest_ranks(gpu, culeak, paces):
    for rank, pace in enumerate(paces):
        settings = {"RANK": rank, "PACE": pace, "CYCLES": 20}
        gpu.run("growth", "twice_on_a_line", options=["-o", "%r.db"], env=settings)
    result = culeak.reporting("report", ".")
    memory = result.one(verdict="growing", kind="device")["growth"]
    assert memory["bytes_per_cycle"] == 2 * MIB * max(paces)
    assert result.one(verdict="growing", kind="event")["growth"]["count_per_cycle"] == max(paces)
    free_bytes = 1024 * MIB - CONTEXT_BYTES - 20 * memory["bytes_per_cycle"]
    assert memory["seconds_until_full"] * memory["bytes_per_second"] == pytest.approx(free_bytes, rel=0.1)


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize(
    ("source", "arguments"), [("host/leak.c", []), ("host/endings.c", ["kill", "clean"])]
)
def test_a_merge_hides_nothing_that_a_capture_shows_alone(gpu, culeak, build, source, arguments, ranked):
    culeak.run("-o", "0.db", build(source), *arguments, env={"RANK": 0} if ranked else {})
    gpu.run("growth", "clean", "marked", options=["-o", "1.db"], env={"RANK": 1} if ranked else {})
    statuses = [
        culeak.command("report", "--error-exitcode", 9, name).status for name in ("0.db", "1.db", ".")
    ]
    assert statuses == [9, 0, 9]


def test_a_program_is_a_helper_only_where_it_was_not_named(culeak, build):
    (culeak.folder / "prefix/conda-meta").mkdir(parents=True)
    (culeak.folder / "prefix/bin").mkdir()
    shutil.copy(build("host/leak.c"), culeak.folder / "prefix/bin/tool")
    (culeak.folder / "job.sh").write_text("prefix/bin/tool; true")
    for name in ("0.db", "1.db"):
        culeak.run("-o", name, "sh", "job.sh")
    result = culeak.reporting("report", "--error-exitcode", 9, ".")
    assert result.status == 0 and result.one(state="lost", bytes=2000)["aside"]
    culeak.run("-o", "2.db", "sh", "-c", "prefix/bin/tool; true")
    result = culeak.reporting("report", "--error-exitcode", 9, ".")
    assert result.status == 9 and not result.one(verdict="leak", bytes=3000)["aside"]


def test_the_largest_outlier_in_handles(gpu, culeak):
    for rank, streams in enumerate([1, 5, 1, 1, 1, 1, 50, 1]):
        gpu.run("changes", "lost_streams", options=["-o", "%r.db"], env={"RANK": rank, "STREAMS": streams})
    assert "Ranks 1, 6 stand out with up to 50 streams" in culeak.command("report", ".").stdout

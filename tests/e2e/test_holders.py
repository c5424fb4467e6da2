"""The Python variables that hold memory, and what looking for them must not do."""

import importlib.util
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import PROGRAMS, line_of
from pythons import VERSIONS, find_python, torch_python
from standin_driver import MIB

pytest_plugins = ["standin_driver"]

SCRIPTS = PROGRAMS / "scripts"
SETTINGS = {"CULEAK_RAISE_IN_LOOKS": 1, "OMP_NUM_THREADS": 1}


def planted(name):
    """The paths in a script's comments, by line."""
    lines = enumerate((SCRIPTS / name).read_text().splitlines(), 1)
    return {
        number: found[1] for number, line in lines if (found := re.search(r"  # ([\w.]+[\[.]\S+)$", line))
    }


def stored_paths(culeak):
    """All that the looks found, whatever the verdicts are."""
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        return {path for (path,) in capture.execute("SELECT whole FROM paths")}


def holders(result):
    return {entry["line"]: entry["holder"] or {"path": None} for entry in result.entries}


def paths(result):
    return {line: holder["path"] for line, holder in holders(result).items()}


@pytest.mark.parametrize(
    ("version", "where"), [*((version, "main") for version in VERSIONS), ("3.11", "thread")]
)
def test_each_way_to_keep_a_block(culeak, version, where):
    result = culeak.run(find_python(version), SCRIPTS / "holders.py", where, env=SETTINGS)
    assert (result.status, result.stdout) == (0, ""), result.stderr
    assert paths(result) == planted("holders.py"), result.stderr
    by_path = {holder["path"].split("[")[0]: holder for holder in holders(result).values()}
    assert (by_path["local"]["function"], by_path["local"]["container"], by_path["local"]["length"]) == (
        "main",
        "list",
        40,
    )
    assert (by_path["errors"]["through"], by_path["callbacks"]["through"]) == (["traceback"], ["closure"])
    assert "Held by slotted.queue[*]: one deque of 40 bytearray objects." in result.stderr
    assert not re.search(rb"token\d+x9", (culeak.folder / "snapshot.db").read_bytes())
    assert paths(culeak.reporting("report", "snapshot.db")) == paths(result)


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.12", "3.15"])
@pytest.mark.parametrize(
    "case",
    [
        "nothing_stays_alive",
        "locals_stay_as_they_were",
        "no_module_is_imported",
        "each_signals_exception_arrives",
    ],
)
def test_a_look_leaves_no_trace(culeak, version, case):
    result = culeak.run("-o", "run.db", find_python(version), SCRIPTS / "looked_at.py", case)
    assert result.stdout == "True\n", result.stderr
    if case != "each_signals_exception_arrives":
        assert "kept[*]" in stored_paths(culeak), "nothing was looked at"


def test_a_holders_name_is_the_same_from_inside_a_call(culeak):
    result = culeak.run(sys.executable, SCRIPTS / "passing_names.py", env=SETTINGS)
    assert paths(result) == planted("passing_names.py"), result.stderr


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.12", "3.15"])
def test_a_local_is_named_while_its_function_waits(culeak, version):
    result = culeak.run(find_python(version), SCRIPTS / "paused.py", env=SETTINGS)
    found = {line: re.sub(r"\.gi_frame.*", ".<bytes>", path) for line, path in paths(result).items()}
    assert found == planted("paused.py"), result.stderr
    assert {holder["function"] for holder in holders(result).values()} == {"batches", "serve", None}


def test_a_cancelled_task_is_named_as_it_was_while_it_waited(culeak):
    result = culeak.run(sys.executable, SCRIPTS / "cancelled.py", env=SETTINGS)
    assert paths(result)[line_of("scripts/cancelled.py", "seen.append")] == "seen[*]", result.stderr
    assert "Held by waiters[*]" in result.stderr and "An exception keeps" not in result.stderr


def test_holders_are_found_under_pythons_debug_hooks(culeak):
    script = "import culeak\nkept = []\nfor _ in range(40): kept.append(bytearray(100_000)), culeak.mark()"
    result = culeak.run(sys.executable, "-X", "dev", "-c", script, env=SETTINGS)
    assert list(paths(result).values()) == ["kept[*]"], result.stderr


def test_kept_views_of_a_file_grow_and_have_their_holder(culeak):
    result = culeak.run(sys.executable, SCRIPTS / "file_views.py", env=SETTINGS)
    assert (paths(result), result.report["outcome"]) == (planted("file_views.py"), "fault"), result.stderr


def test_what_an_extensions_objects_point_to(culeak):
    result = culeak.run(sys.executable, SCRIPTS / "wrappers.py", env=SETTINGS)
    assert paths(result) == planted("wrappers.py"), result.stderr


def test_a_pool_that_objects_share_does_not_give_one_the_others_data(culeak):
    culeak.run("-o", "run.db", sys.executable, SCRIPTS / "wrappers.py", "pooled", env=SETTINGS)
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        found = capture.execute("SELECT whole FROM paths WHERE bytes = 40 * 100000").fetchall()
    assert set(found) == {("buffers[*]",)}


def test_a_variable_that_had_only_a_piles_first_block_is_not_its_holder(culeak):
    culeak.run("-o", "run.db", sys.executable, SCRIPTS / "wrappers.py")
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        capture.executescript("UPDATE paths SET count = 1, length = 0; UPDATE checksum SET value = NULL")
    assert list(paths(culeak.reporting("report", "run.db")).values()) == [None]


@pytest.mark.parametrize(
    ("version", "case"),
    [
        ("3.11", "no_finaliser_runs_on_the_looking_thread"),
        ("3.15", "no_finaliser_runs_on_the_looking_thread"),
        ("3.11", "a_child_of_another_thread_collects"),
        ("3.11", "a_lazy_module_stays_unloaded"),
        ("3.11", "another_threads_exception_arrives"),
        ("3.11", "a_subinterpreter_runs"),
        ("3.11", "survives_a_filter_that_kills_for_opening"),
        ("3.11", "survives_at_the_limit_of_recursion"),
        ("3.11", "survives_containers_with_empty_places"),
        ("3.11", "survives_inside_the_making_of_a_dict"),
        ("3.11", "a_search_leaves_no_garbage"),
        ("3.11", "no_mixin_or_mock_is_asked"),
        ("3.11", "no_tracer_is_told"),
        ("3.11", "survives_an_audit_hook_that_refuses"),
        ("3.11", "a_pickle_stays_as_it_was"),
    ],
)
def test_a_look_does_no_harm(culeak, version, case):
    result = culeak.run(find_python(version), SCRIPTS / "looked_at.py", case)
    assert (result.status, result.stdout) == (0, "True\n"), result.stderr


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.15"])
def test_a_look_inside_the_closing_of_a_generator_meets_no_dead_local(culeak, version):
    # The debug hooks overwrite what is freed, so that touching it crashes.
    result = culeak.run(find_python(version), "-X", "dev", SCRIPTS / "closing.py")
    assert (result.status, result.stdout) == (0, "closed\n"), result.stderr


def test_a_look_leaves_pytorch_as_it_was(culeak):
    result = culeak.run(torch_python(), SCRIPTS / "torch_looked_at.py", env=SETTINGS, timeout=300)
    assert (result.status, result.stdout) == (0, "[(3+2j)] None\n"), result.stderr


def test_a_long_search_does_not_cost_a_later_pile_its_look(culeak):
    culeak.run("-o", "run.db", sys.executable, SCRIPTS / "looked_at.py", "piles_up_after_a_long_search")
    assert "kept[*]" in stored_paths(culeak)


def test_a_killed_job_has_its_holder(culeak):
    result = culeak.run(sys.executable, SCRIPTS / "looked_at.py", "is_killed")
    (entry,) = result.entries
    assert (entry["holder"]["path"], entry["holder"]["function"]) == ("kept[*]", "pile_up")


@pytest.fixture
def allocator(gpu, build):
    flags = ["-shared", "-fPIC", gpu.standins / "libcuda.so.1"]
    return build("scripts/caching_allocator.cpp", *flags, name="site-packages/libc10_cuda.so")


def run_torch(gpu, script, *arguments, **settings):
    environment = gpu.environment({**SETTINGS, **settings})
    return gpu.culeak.run(torch_python(), SCRIPTS / script, *arguments, env=environment, timeout=300)


@pytest.mark.parametrize("kind", ["host", "tensor"])
def test_each_way_to_keep_a_tensor(gpu, allocator, kind):
    result = run_torch(gpu, "torch_holders.py", *([allocator] if kind == "tensor" else []))
    assert result.status == 0, result.stderr
    assert paths(result) == planted("torch_holders.py"), result.stderr
    by_path = {holder["path"]: holder for holder in holders(result).values()}
    assert {path: holder["through"] for path, holder in by_path.items() if holder["through"]} == {
        "views[*]": ["view"],
        "total.grad_fn": ["autograd-graph"],
        "packed[*].grad_fn": ["autograd-graph"],
        "leaves[*].grad": ["gradient"],
        "arrays[*]": ["view"],
        "futures[*].<Tensor>": ["native"],
    }
    assert "Held by model.recorder.seen[*]: one list of 40 tensors, float32 [64, 512]." in result.stderr
    assert {entry["parts"][0]["kind"] for entry in result.entries} == {kind, "host"}
    assert "alloc_cpu" not in result.stderr


def test_the_lists_of_one_path_are_counted_over_all_its_sites(gpu, allocator):
    result = run_torch(gpu, "torch_peaks.py", allocator, "layers")
    assert "Held by seen[*][*] in layers(): 6 lists of 20 tensors" in result.stderr


def test_the_pytest_plugin_names_what_keeps_a_large_host_tensor(culeak):
    for name in "pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments":
        file = Path(importlib.util.find_spec(name).origin)
        source = file.parent if file.stem == "__init__" else file
        (culeak.folder / "site-packages").mkdir(exist_ok=True)
        (culeak.folder / "site-packages" / source.name).symlink_to(source)
    shutil.copy(SCRIPTS / "tensor_tests.py", culeak.folder)
    command = [torch_python(), "-m", "pytest", "-p", "culeak", "-v", "--no-header", "tensor_tests.py"]
    result = culeak.run(
        *command, env={**SETTINGS, "PYTHONPATH": culeak.folder / "site-packages"}, timeout=300
    )
    assert "test_keeps_a_tensor FAILED" in result.stdout and "1 failed, 3 passed" in result.stdout
    assert "Held by tensor_tests.kept[*]" in result.stdout
    assert f"tensor_tests.py:{line_of('scripts/tensor_tests.py', 'append(weights * 2)')}" in result.stdout


def test_tensors_that_only_the_collector_frees_are_an_avoidable_peak(gpu, allocator):
    result = run_torch(gpu, "torch_peaks.py", allocator, "cycles")
    (entry,) = result.entries
    assert (entry["outcome"], entry["holder"]["path"], entry["holder"]["cycle"]) == (
        "doubt",
        "Batch.x",
        "Batch.on_done.__self__",
    )
    assert result.one(rule="avoidable-peak")["bytes"] > 200 * MIB


def test_graphs_that_never_see_backward_are_an_avoidable_peak(gpu, allocator):
    result = run_torch(gpu, "torch_peaks.py", allocator, "graphs")
    (entry,) = result.entries
    assert (entry["outcome"], entry["holder"]["path"]) == ("doubt", "predictions[*].grad_fn")
    assert "PEAK 1" in result.stderr and "no_grad" in result.stderr


def test_a_peak_that_backward_needs_is_only_described(gpu, allocator):
    result = run_torch(gpu, "torch_peaks.py", allocator, "used_graphs")
    result.assert_clear()
    peak = result.report["processes"][0]["tensor_peak"]
    assert 122 * MIB < peak["bytes"] < 128 * MIB
    assert peak["holders"][0]["holder"]["path"] == "predictions[*].grad_fn"
    assert (
        f"% from torch_peaks.py:{line_of('scripts/torch_peaks.py', 'weights.exp()')} held by" in result.stderr
    )


def test_a_caught_failure_names_what_pins_the_cache(gpu, allocator):
    result = run_torch(gpu, "torch_peaks.py", allocator, "fragmented", POOL_LIMIT_MIB=200)
    assert result.stdout == "9\n" and "but it ran out of memory" in result.stderr
    failure = result.report["processes"][0]["out_of_memory"]
    (pins,) = failure["pins"]
    assert (failure["requested_bytes"], pins["count"], pins["bytes"], pins["holder"]["path"]) == (
        40 * MIB,
        9,
        162 * MIB,
        "pins[*]",
    )
    assert "expandable_segments" in result.stderr


def test_a_fatal_failure_names_the_holder(gpu, allocator):
    result = run_torch(gpu, "torch_peaks.py", allocator, "kept", POOL_LIMIT_MIB=200)
    largest = result.report["processes"][0]["out_of_memory"]["holders"][0]
    assert (largest["bytes"], largest["holder"]["path"], largest["holder"]["function"]) == (
        180 * MIB,
        "outputs[*]",
        "kept",
    )
    assert "Make or keep fewer" in result.stderr and "expandable_segments" not in result.stderr

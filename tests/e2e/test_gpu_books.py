"""Every byte of GPU memory is in one part of the books, and handles have what the driver took for them."""

import pytest
from harness import functions, line_of
from standin_driver import CONTEXT_BYTES, MIB, REAL_DRIVER, amount, blame, needs_standin

pytest_plugins = ["standin_driver"]

KNOWN_SIZES = needs_standin("its requests have known sizes")
LARGE_CARD = {"STANDIN_CARD_MIB": 8192}
MIXED = {
    "allocations": 100 * MIB + 4,
    "contexts": CONTEXT_BYTES,
    "handles": 2 * MIB,
    "code": 4 * MIB,
    "spare": 2 * MIB - 4,
}
both_launch_hooks = pytest.mark.parametrize("looked_up", [0, 1], ids=["linked", "looked-up"])


@pytest.fixture
def nvml(tmp_path):
    """Settings under which NVML sees the process, and has time to."""
    (tmp_path / "nvml").mkdir()
    return {"STANDIN_NVML_FOLDER": tmp_path / "nvml", "STANDIN_NVML_REQUESTS": 1, "WAIT_MS": 1500}


def memory(result, side="gpu"):
    return result.report["processes"][0]["memory"][side]


def parts(result, side="gpu"):
    return {line["part"]: line["bytes"] for line in memory(result, side)["books"]["parts"]}


def notes(result):
    return result.report["processes"][0]["notes"]


def test_the_parts_add_up_to_nvmls_figure(gpu, nvml):
    result = gpu.run("books", "mixed", env=nvml)
    result.assert_clear()
    assert memory(result)["books"]["source"] == "requests"
    if memory(result)["nvml_bytes"] is None and REAL_DRIVER:
        pytest.skip("NVML does not list the process here")
    assert sum(parts(result).values()) == pytest.approx(memory(result)["nvml_bytes"], rel=0.01)
    assert parts(result).get("unexplained", 0) <= memory(result)["nvml_bytes"] / 100
    assert len(result.stderr.splitlines()) <= 4


@KNOWN_SIZES
@pytest.mark.parametrize("form", [{}, {"STANDIN_SHORT_REQUESTS": 1}, {"STANDIN_HEAP_REQUESTS": 1}])
def test_each_form_of_request_is_read(gpu, form):
    result = gpu.run("books", "mixed", env=form)
    assert parts(result) == MIXED
    lines = {line["part"]: line for line in memory(result)["books"]["parts"]}
    assert {line["device"] for line in lines.values()} == {0}
    assert lines["handles"]["call"] == "cuStreamCreate" and "mixed" in functions(lines["handles"]["stack"])
    assert (
        "GPU 0 at the end, 626 MiB: contexts 518 MiB, allocations 100.0 MiB, smaller parts" in result.stderr
    )


@KNOWN_SIZES
@pytest.mark.parametrize(
    ("settings", "source", "words"),
    [
        ({"STANDIN_NO_REQUESTS": 1}, "no-requests", "were not seen"),
        ({"STANDIN_UNKNOWN_REQUESTS": 1}, "unknown-layout", "a layout that culeak does not know"),
        ({"STANDIN_NVML_EXTRA_MIB": 60}, "nvml-differs", "do not add up to NVML's figure"),
    ],
)
def test_requests_that_cannot_be_trusted_are_not_used(gpu, nvml, settings, source, words):
    result = gpu.run("books", "mixed", env=nvml | settings)
    assert memory(result)["books"]["source"] == source and words in result.stderr
    allocated = MIXED["allocations"]
    assert parts(result) == {
        "allocations": allocated,
        "unexplained": memory(result)["nvml_bytes"] - allocated,
    }
    assert not result.findings(kind="driver")
    assert amount(result.one(kind="stream")["includes"], "driver") == (0, 0)


@KNOWN_SIZES
def test_a_small_difference_from_nvml_is_a_part(gpu, nvml):
    result = gpu.run("books", "mixed", env=nvml | {"STANDIN_NVML_EXTRA_MIB": 40})
    assert parts(result) == MIXED | {"unexplained": 40 * MIB}


@pytest.mark.parametrize("settings", [{}, {"STANDIN_NO_REQUESTS": 1}], ids=["requests", "none"])
def test_the_figures_are_those_of_the_end_however_short_the_run(gpu, nvml, settings):
    result = gpu.run("books", "mixed", "allocates_last", env=nvml | settings | {"WAIT_MS": 300})
    assert parts(result)["allocations"] == 300 * MIB + 4
    assert parts(result).get("unexplained", 0) <= 8 * MIB


@KNOWN_SIZES
def test_nvml_is_not_held_against_a_request_that_is_under_way(gpu, nvml):
    result = gpu.run("books", "mixed", "allocates_last", env=nvml | {"WAIT_MS": 0, "STANDIN_REQUEST_MS": 400})
    assert memory(result)["books"]["source"] == "requests", result.stderr


def test_after_a_reset_the_figures_are_those_of_the_peak(gpu):
    result = gpu.run("books", "mixed", "resets", env={"WAIT_MS": 300})
    assert memory(result)["books"]["moment"] == "peak" and "GPU 0 at its peak after" in result.stderr
    assert parts(result)["allocations"] == 100 * MIB + 4


def drivers_bytes(finding):
    return sum(part["bytes"] for part in finding["includes"] if part["kind"] in ("driver", "code", "backing"))


def test_leaked_streams_have_their_gpu_bytes(gpu):
    result = gpu.twins("books", "streams")
    assert blame(result) == [("leak", "stream", "lost", 0, 400)]
    assert drivers_bytes(result.blamed[0]) == pytest.approx(200 * MIB, rel=0.3 if REAL_DRIVER else 0)
    assert result.entries[0]["bytes"] > 100 * MIB


@KNOWN_SIZES
def test_what_served_streams_that_are_gone_is_idle(gpu):
    result = gpu.run("books", "one_stream_of_many")
    assert drivers_bytes(result.one(verdict="leak")) == MIB // 2
    assert (parts(result)["handles"], parts(result)["spare"]) == (MIB // 2, 200 * MIB - MIB // 2)


def test_a_leaked_pool_has_its_reserve(gpu):
    result = gpu.twins("books", "pools")
    assert blame(result) == [("leak", "pool", "lost", 0, 3)]
    assert drivers_bytes(result.blamed[0]) == pytest.approx(192 * MIB, rel=0.2 if REAL_DRIVER else 0)


@KNOWN_SIZES
@pytest.mark.parametrize(("case", "kind"), [("modules", "module"), ("graphs", "graph-exec")])
def test_handles_that_pile_up_are_one_entry_with_their_gpu_bytes(gpu, case, kind):
    result = gpu.run("books", case)
    assert len(result.entries) == 1, result.stderr
    assert drivers_bytes(result.one(verdict="growing", kind=kind)) == pytest.approx(80 * MIB, rel=0.06)


def test_memory_that_only_descriptors_keep_belongs_to_their_export(gpu):
    result = gpu.twins("books", "exported")
    (entry,) = result.entries
    assert (entry["line"], entry["bytes"] // MIB) == (line_of("gpu/books.c", "cuMemExport"), 192)
    assert "with close" in result.stderr and "cuMemRelease" not in result.stderr


@both_launch_hooks
def test_local_memory_is_put_down_to_its_kernel(gpu, looked_up):
    settings = LARGE_CARD | {"LOOKED_UP": looked_up}
    assert notes(gpu.run("books", "clean", "local_memory", env=settings)) == []
    result = gpu.run("books", "local_memory", env=settings)
    result.assert_clear()
    (note,) = notes(result)
    assert f"the launch of deep in launch at books.c:{line_of('gpu/books.c', 'CHECK(looked_up')}" in note
    assert parts(result)["local"] > 500 * MIB


def test_local_memory_is_known_by_what_it_replaces_and_noted_if_it_is_much_more(gpu):
    slightly = gpu.run("books", "clean", "stack_limit", env=LARGE_CARD)
    assert (
        notes(slightly) == [] and parts(slightly)["contexts"] > 520 * MIB and "local" not in parts(slightly)
    )
    (note,) = notes(gpu.run("books", "stack_limit", env=LARGE_CARD))
    assert f"a call in stack_limit at books.c:{line_of('gpu/books.c', 'CASE(stack_limit)')}" in note


@pytest.mark.parametrize("ending", [[], ["resets"]], ids=["exit", "reset"])
def test_a_device_heap_in_use_is_a_doubt(gpu, ending):
    assert not gpu.run("books", "clean", "device_heap", *ending).limits
    result = gpu.run("books", "device_heap", *ending)
    (limit,) = result.limits
    assert "device heap" in limit and not result.gaps
    assert ending or "but its kernels' device heap was not checked" in result.stderr
    assert ending or 8 * MIB <= parts(result)["device-heap"] <= 12 * MIB


@both_launch_hooks
def test_a_context_that_ran_no_kernel_is_pointed_out(gpu, looked_up):
    settings = LARGE_CARD | {"LOOKED_UP": looked_up}
    assert notes(gpu.run("books", "clean", "second_context", env=settings)) == []
    (note,) = notes(gpu.run("books", "second_context", env=settings))
    assert "ran no kernel. cuCtxCreate made it in watchdog at books.c:" in note
    assert note.endswith('on thread "watchdog"')


def test_a_programs_only_context_need_run_no_kernel(gpu):
    assert notes(gpu.run("books", "allocates_last")) == []


def test_when_memory_runs_out_the_rows_add_up_to_the_card(gpu):
    result = gpu.run("books", "mixed", "streams", "runs_out", env=LARGE_CARD | {"STANDIN_OTHERS_MIB": 300})
    assert "1 leak in" in result.stderr and ", which ran out of memory on the GPU" in result.stderr
    failure = result.report["processes"][0]["out_of_memory"]
    rest = sum(failure[f"{name}_bytes"] for name in ("cache", "spare", "others", "free"))
    assert sum(holder["bytes"] for holder in failure["holders"]) + rest == failure["card_bytes"]
    largest = [(holder["handle"], functions(holder["stack"])[0]) for holder in failure["holders"][:3]]
    assert largest == [("context", "start"), ("stream", "streams"), (None, "mixed")]
    assert REAL_DRIVER or failure["others_bytes"] == 300 * MIB
    assert "other processes" in result.stderr


def test_pinned_memory_is_listed_once(gpu):
    result = gpu.run("books", "pinned", options=["--all"])
    assert [(f["kind"], f["bytes"]) for f in result.findings("pinned") if f["bytes"] >= MIB] == [
        ("pinned", 64 * MIB)
    ]
    assert parts(result, "host")["driver"] >= 64 * MIB > parts(result, "host")["mapped"]

"""The HTML report, opened from disk in headless Chromium."""

import re
import shutil
import sys

import awkward_text
import pytest
import script_frames
from harness import PROGRAMS, ROOT, line_of
from playwright.sync_api import expect, sync_playwright

pytest_plugins = ["standin_driver"]

RED, AMBER, GREEN = "rgb(194, 38, 46)", "rgb(161, 92, 0)", "rgb(28, 122, 64)"

# Two callers pile up blocks through one line, the second from a later request on. Another line leaks less.
TWO_CALLERS = """
#include "culeak.h"
#include "host/host.h"
void *volatile kept[256];
static int count;
static NOINLINE void keep(size_t bytes) { kept[count++] = use(malloc(bytes)); }
static NOINLINE void parse(void) { keep(128 << 10); use(0); }
static NOINLINE void render(void) { keep(64 << 10); use(0); }
static NOINLINE void forget(void) { use(malloc(777)); }
int main(void) {
    forget();
    for (int i = 0; i < 40; i++) {
        parse();
        if (i >= 8) render();
        culeak_mark("request");
        usleep(10000);
    }
    scrub_stack();
}
"""

# One stack loses every fourth block, which makes two findings of it.
HALF_LOST = """
#include "culeak.h"
#include "host/host.h"
void *volatile kept[64];
static NOINLINE void make(int i) { kept[i - i / 4] = use(malloc(64 << 10)); }
int main(void) {
    for (volatile int i = 0; i < 64; i++) {
        make(i);
        culeak_mark("request");
        usleep(10000);
    }
    scrub_stack();
}
"""

# More reachable sites than a capture keeps stacks for.
MANY_KEPT = """
#include "host/host.h"
enum { DEPTH = 14 };
void *volatile kept[1 << DEPTH];
static NOINLINE void descend(int number, int depth) {
    if (depth == DEPTH) {
        kept[number] = use(malloc(8));
        return;
    }
    descend(2 * number, depth + 1);
    descend(2 * number + 1, depth + 1);
    use(0);
}
int main(void) { descend(0, 0); }
"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, culeak):
    """Opens the report of some captures. Any script error, dialog or request fails the test."""
    problems = []
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})

    def open_report(*arguments, verb="report"):
        path = culeak.folder / "report.html"
        done = culeak.command(verb, "--format", "html", "-o", path, *arguments)
        assert done.status == 0, done.stderr
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not problems


def record(gpu, program, case, **env):
    gpu.run(program, case, options=["-o", f"{case}.db"], env=env)
    return f"{case}.db"


def leaks(culeak, build, count, name="sites.db"):
    culeak.command("-o", name, build("host/many_sites.c"), count)
    return name


def record_source(culeak, build, source):
    path = culeak.folder / "program.c"
    path.write_text(source)
    return culeak.run("-o", "run.db", build(path))


def assert_peak(row, mib):
    """A curve is made of samples, so it may miss the last few cycles."""
    assert 0.8 * mib <= float(row.locator(".legend b").inner_text().removesuffix(" MiB")) <= mib


def test_growth_is_drawn_with_its_cycles_and_source(gpu, show):
    page = show(record(gpu, "growth", "marked", PAUSE_US=10000))
    expect(page.locator("h1")).to_contain_text("1 growing site")
    expect(page.locator("#verdicts [value=growing]")).to_contain_text("60 MiB GPU")
    expect(page.locator("#cycle option:checked")).to_have_text("60 × request")
    card, host = page.locator("#charts figure").all()
    top, resident = host.locator(".layer").first.bounding_box(), host.locator(".line").bounding_box()
    assert top["width"] > 100 and top["y"] == pytest.approx(resident["y"], abs=2)
    expect(card.locator(".legend")).to_contain_text("contexts 518 MiB")
    assert card.locator(".layer").count() == card.locator(".key").count() >= 2
    assert page.locator("#charts .cycle").count() >= 16

    finding = page.locator(".finding").first
    expect(finding.locator(".stack")).to_contain_text(
        f"growth.c:{line_of('gpu/growth.c', '&results[next++')}"
    )
    expect(finding.locator("code").first).to_contain_text("cuMemAlloc_v2(&results[next++")
    assert finding.locator(".plot .line").bounding_box()["height"] > 50
    finding.locator(".plot").press("End")
    expect(finding.locator(".legend")).to_contain_text("at ")


def test_holders_are_a_tree_with_retained_sizes(culeak, show):
    culeak.run("-o", "run.db", sys.executable, PROGRAMS / "scripts/holders.py")
    tree = show("run.db").locator("#holder-tree")
    sizes = {
        row.locator("code").inner_text(): row.locator(".size").inner_text()
        for row in tree.locator(".holder:visible").all()
    }
    largest = next(iter(sizes))
    assert largest.startswith("logging") and sizes[largest].startswith("38.")
    assert "filters[*]" in tree.locator("> *").first.text_content()
    assert [size[:2] for size in sizes.values() if size.endswith("MiB")].count("3.") >= 5
    assert sizes["box"].startswith("7.")


@pytest.mark.parametrize(
    ("record_script", "language", "words"),
    [
        (script_frames.record_python, "python", ["load_batch", "train.py:4", "device.allocate(4096)"]),
        (script_frames.record_r, "r", ["fit_model"]),
    ],
    ids=["python", "r"],
)
def test_script_frames(gpu, show, record_script, language, words):
    page = show(record_script(gpu))
    page.get_by_label("Kind").select_option("device")
    page.get_by_label("Width").select_option(label="GPU bytes")
    page.locator(".finding").first.evaluate("row => { row.open = true; }")
    frame = page.locator(".finding").first.locator(".stack .users").first
    expect(frame.locator(".tag")).to_have_text(language)
    for word in words:
        expect(frame).to_contain_text(word)
    expect(page.locator("#flame")).to_contain_text(words[0])


def test_running_out_of_memory_is_marked(gpu, show):
    page = show(record(gpu, "fills_up", "slowly"))
    expect(page.locator("#alerts")).to_contain_text("128 MiB: device memory in 8 blocks, from load_batch")
    expect(page.locator("#charts text.out-of-memory").first).to_be_visible()


def test_a_gap_is_never_an_all_clear(culeak, show):
    culeak.command("-o", "run.db", "sh", "-c", "kill -9 $$")
    page = show("run.db")
    expect(page.locator("h1")).not_to_contain_text("no leaks")
    expect(page.locator("#headline")).to_have_css("color", RED)
    expect(page.locator("#alerts")).to_contain_text("The check is incomplete")


def test_a_limit_is_never_an_all_clear(culeak, build, show):
    flags = "host/limits.c", f"-I{ROOT}/src"
    library = build(*flags, "-shared", "-fPIC", "-DLIBRARY", name="libdeep.so")
    (limit,) = culeak.run("-o", "run.db", build(*flags, library), "ranges").limits
    page = show("run.db")
    expect(page.locator("#headline")).to_have_css("color", AMBER)
    expect(page.locator("#alerts")).to_contain_text(limit)


def test_a_doubt_is_neither_a_fault_nor_held(culeak, build, show):
    culeak.command("-o", "run.db", build("host/growth.c"), "zigzag", 12, "mark")
    page = show("run.db")
    expect(page.locator("#headline")).to_have_css("color", AMBER)
    expect(page.locator("#verdicts [value=doubt] .count")).to_have_text("1 doubt")
    page.click("#verdicts [value=doubt]")
    expect(page.locator(".finding .badge")).to_have_text(["DOUBT 1"])


def test_a_clear_run_has_no_entry(culeak, build, show):
    culeak.command("-o", "run.db", build("host/growth.c"), "once", 12, "mark")
    page = show("run.db")
    expect(page.locator("#headline")).to_have_css("color", GREEN)
    assert set(page.locator(".finding .badge").all_text_contents()) in ({"held"}, {"held", "harmless"})


def test_entries_are_those_of_the_text(culeak, build, show):
    text = record_source(culeak, build, TWO_CALLERS).stderr
    headings = re.findall(r"^([A-Z]+ \d+)  (.*)", text, re.MULTILINE)
    assert [label for label, _ in headings] == ["GROWING 1", "LEAK 2"]
    page = show("run.db")
    expect(page.locator("#headline")).to_have_css("color", RED)
    for index, (label, title) in enumerate(headings):
        summary = page.locator(".finding > summary").nth(index)
        expect(summary.locator(".badge")).to_have_text(label)
        expect(summary.locator(".title")).to_contain_text(title)
    expect(page.locator(".finding.growing")).to_have_count(1)
    expect(page.locator("#verdicts [value=growing] > span")).to_contain_text(["1 growing", "7 MiB host"])

    entry = page.locator(".finding").first
    expect(entry).to_contain_text("This is the sum of 2 sites")
    expect(entry.locator(".stack")).to_contain_text("parse")
    assert_peak(entry, mib=7)
    entry.locator(".sites > summary").click()
    expect(entry.locator(".site .title")).to_contain_text(["5 MiB", "2 MiB"])
    second = entry.locator(".site").last
    expect(second.locator(".origin")).to_contain_text("render")
    second.locator("summary").click()
    assert_peak(second, mib=2)


def test_a_search_finds_an_entry_by_any_site_or_by_its_sum(culeak, build, show):
    record_source(culeak, build, TWO_CALLERS)
    page = show("run.db")
    badges, whole = page.locator(".finding > summary .badge"), page.locator("#flame button").first
    page.fill("#search", "render")
    expect(badges).to_have_text(["GROWING 1"])
    expect(page.locator(".sites > summary")).to_have_text("1 of 2 sites")
    expect(page.locator(".site .stack")).to_contain_text("render")
    expect(whole).to_have_text("all  2 MiB")
    page.fill("#search", page.locator(".finding > .details .tag").last.inner_text().removeprefix("id "))
    expect(badges).to_have_text(["GROWING 1"])
    expect(whole).to_have_text("all  7 MiB")
    page.fill("#search", "forget")
    expect(badges).to_have_text(["LEAK 2"])


def test_a_stack_that_is_two_findings_is_drawn_once(culeak, build, show):
    assert len(record_source(culeak, build, HALF_LOST).findings("make")) == 2
    entry = show("run.db").locator(".finding").first
    expect(entry.locator(".sites > summary")).to_have_text("2 sites")
    assert_peak(entry, mib=4)


def test_summed_sites_show_the_users_line(culeak, build, show):
    findings = record_source(culeak, build, MANY_KEPT).findings("descend")
    (summed,) = [finding for finding in findings if finding["summed_sites"]]
    page = show("run.db")
    page.fill("#search", summed["id"])
    expect(page.locator(".finding")).to_contain_text(f"The sum of {summed['summed_sites']:,} sites")
    expect(page.locator(".finding .stack code")).to_contain_text("kept[number] = use(malloc(8))")


def test_search_and_filters(gpu, culeak, build, show):
    captures = [record(gpu, "growth", "marked", RANK=0), record(gpu, "growth", "event_per_request", RANK=1)]
    page = show(*captures)
    rows = page.locator(".finding > summary")
    page.click("#verdicts [value=growing]")
    expect(rows).to_have_count(2)
    for name, value, text in [
        ("rank", "1", "60 events"),
        ("rank", "0", "60 MiB"),
        ("kind", "event", "60 events"),
    ]:
        page.select_option(f"#{name}", value)
        expect(rows).to_contain_text([text])
        expect(rows).to_have_count(1)
        expect(page.locator("#flame button").first).to_contain_text("all  60 ")
        page.select_option(f"#{name}", "")
    page.fill("#search", "KEEP_result growth.c")
    expect(rows).to_have_count(1)
    page.fill("#search", "no such thing")
    expect(rows).to_have_count(0)

    page.click("#clear")
    page.select_option("#owner", "nvidia")
    expect(page.locator(".finding.growing")).to_have_count(0)
    expect(rows.first).to_contain_text("libcuda")
    page.click("#clear")
    page.select_option("#device", "0")
    expect(rows.first).to_contain_text("device memory")
    expect(page.locator(".finding.harmless")).to_have_count(0)


def test_the_keyboard_is_enough(culeak, build, show):
    page = show(leaks(culeak, build, 4))
    keyboard, focused = page.keyboard, page.locator(":focus")

    def tab_to(selector):
        for _ in range(40):
            keyboard.press("Tab")
            if focused.evaluate("(node, selector) => node.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    keyboard.press("/")
    keyboard.type("never freed")
    expect(page.locator(".finding")).to_have_count(1)
    tab_to(".sites > summary")
    keyboard.press("Enter")
    expect(page.locator(".site")).to_have_count(4)
    tab_to(".site > summary")
    keyboard.press("Enter")
    expect(page.locator(".site .details")).to_have_count(1)

    tab_to("#flame button")
    for key in ["ArrowDown"] * 3 + ["ArrowRight"]:
        keyboard.press(key)
    expect(focused).to_have_text("take_left  4 B")
    whole = page.locator("#flame button").first.bounding_box()["width"]
    assert focused.bounding_box()["width"] == pytest.approx(0.4 * whole, abs=2)
    keyboard.press("Enter")
    assert focused.bounding_box()["width"] == pytest.approx(whole, abs=2)
    keyboard.press("Escape")
    expect(focused).to_have_text("all  10 B")
    expect(page.locator("#unzoom")).to_be_disabled()


def test_light_dark_and_narrow(culeak, build, show):
    page = show(leaks(culeak, build, 4))
    body = page.locator("body")
    light = body.evaluate("body => getComputedStyle(body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", light)
    page.click("#theme")
    expect(body).to_have_css("background-color", light)
    page.click(".sites > summary")
    page.locator(".site > summary").first.click()
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")


def test_a_diff(culeak, build, show):
    page = show(leaks(culeak, build, 2, "before.db"), leaks(culeak, build, 4, "after.db"), verb="diff")
    expect(page.locator("h1")).to_contain_text("1 site grew")
    expect(page.locator(".finding > summary")).to_contain_text(["+7 B"])
    page.click(".sites > summary")
    expect(page.locator(".site .title")).to_contain_text(["+4 B", "+3 B"])


def test_ten_thousand_findings_are_quick(culeak, build, show):
    page = show(leaks(culeak, build, 10_000))
    expect(page.locator("#verdicts [value=leak] .count")).to_have_text("1 leak")
    page.fill("#search", culeak.reporting("report", "sites.db").one(bytes=7777)["id"])
    expect(page.locator(".site .title")).to_contain_text(["7,777 B"])
    expect(page.locator(".site")).to_have_count(1)
    page.click("#clear")
    page.get_by_text("10,000 sites", exact=True).last.click()
    expect(page.locator(".site")).to_have_count(20)
    page.click(".sites .more")
    expect(page.locator(".site")).to_have_count(220)
    assert page.locator("*").count() < 10_000

    # The page's own processor time, which a busy machine doesn't stretch.
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.reload()
    page.fill("#search", "take_right")
    page.locator("#flame button").nth(4).click()
    metrics = {
        metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
    }
    assert metrics["TaskDuration"] < 4


def test_many_entries_are_paged_and_keep_their_numbers(culeak, build, show):
    lines = "".join(f"use(malloc({size}));\n" for size in range(1, 31))
    record_source(culeak, build, f'#include "host/host.h"\nint main(void) {{\n{lines}scrub_stack(); }}')
    page = show("run.db")
    badges = page.locator(".finding.leak .badge")
    expect(badges).to_have_count(20)
    page.click("#more")
    expect(badges).to_have_text([f"LEAK {number}" for number in range(1, 31)])


def test_names_stay_text(culeak, build, show):
    page = show(awkward_text.record(culeak, build))
    for selector in ("h1", "#facts", ".stack .users .name", ".stack .where", ".stack code", "#flame"):
        expect(page.locator(selector).first).to_contain_text(awkward_text.PRINTABLE + r"\x1b[31m\x01\xff")
    expect(page.locator(".stack .users .name").first).to_contain_text("</script><!--<script>")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)

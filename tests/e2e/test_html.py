"""The HTML report, opened from disk in headless Chromium."""

import shutil

import awkward_text
import pytest
import script_frames
from harness import line_of
from playwright.sync_api import expect, sync_playwright

pytest_plugins = ["standin_driver"]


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


def test_growth_is_drawn_with_its_cycles_and_source(gpu, show):
    page = show(record(gpu, "growth", "marked", PAUSE_US=10000))
    expect(page.locator("h1")).to_contain_text("1 growing site")
    expect(page.locator("#verdicts [value=growing]")).to_contain_text("60 MiB GPU")
    expect(page.locator("#cycle option:checked")).to_have_text("60 × request")
    for tracked in ("host", "gpu"):
        assert page.locator(f"#charts .{tracked} .line").bounding_box()["width"] > 100
    assert page.locator("#charts .cycle").count() >= 16

    finding = page.locator(".finding").first
    expect(finding.locator(".stack")).to_contain_text(
        f"growth.c:{line_of('gpu/growth.c', '&results[next++')}"
    )
    expect(finding.locator("code").first).to_contain_text("cuMemAlloc_v2(&results[next++")
    assert finding.locator(".plot .line").bounding_box()["height"] > 50
    finding.locator(".plot").press("End")
    expect(finding.locator(".legend")).to_contain_text("at ")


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
    expect(page.locator("#alerts")).to_contain_text("128 MiB of device memory, from load_batch")
    expect(page.locator("#charts text.out-of-memory").first).to_be_visible()


def test_a_gap_is_never_an_all_clear(culeak, show):
    culeak.command("-o", "run.db", "sh", "-c", "kill -9 $$")
    page = show("run.db")
    expect(page.locator("h1")).not_to_contain_text("no leaks")
    expect(page.locator("#alerts")).to_contain_text("The check is incomplete")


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
    expect(page.locator(".finding")).to_have_count(4)
    tab_to(".finding:not([open]) > summary")
    keyboard.press("Enter")
    expect(page.locator(".finding .details")).to_have_count(2)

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
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")


def test_a_diff(culeak, build, show):
    page = show(leaks(culeak, build, 2, "before.db"), leaks(culeak, build, 4, "after.db"), verb="diff")
    expect(page.locator("h1")).to_contain_text("2 sites grew")
    expect(page.locator(".finding").first).to_contain_text("+4 B")


def test_ten_thousand_findings_are_quick(culeak, build, show):
    page = show(leaks(culeak, build, 10_000))
    expect(page.locator("#verdicts [value=leak]")).to_contain_text("10,000")
    page.fill("#search", "7,777")
    expect(page.locator(".finding")).to_have_count(1)
    page.click("#clear")
    page.click("#more")
    expect(page.locator(".finding")).to_have_count(220)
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


def test_names_stay_text(culeak, build, show):
    page = show(awkward_text.record(culeak, build))
    for selector in ("h1", "#facts", ".stack .users .name", ".stack .where", ".stack code", "#flame"):
        expect(page.locator(selector).first).to_contain_text(awkward_text.PRINTABLE + r"\x1b[31m\x01\xff")
    expect(page.locator(".stack .users .name").first).to_contain_text("</script><!--<script>")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)

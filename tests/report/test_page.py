"""The page, in a real Chromium."""

import os
import shutil

import pytest
from report.recordings import HOSTILE

from otel_gpu.recording.loader import load
from otel_gpu.report import page as report_page
from otel_gpu.report.contents import Report

pytestmark = pytest.mark.slow
playwright = pytest.importorskip("playwright.sync_api")
TIMELINE = "document.querySelector('#timeline .plot')"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path and not os.getenv("REQUIRE_SERVERS"):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path or "chromium")


@pytest.fixture
def open_page(browser):
    """Any error, dialog or request for another file fails the test."""
    page = browser.new_page(offline=True, viewport={"width": 1400, "height": 1400})
    page.set_default_timeout(120_000)
    surprises = []
    page.on("pageerror", surprises.append)
    page.on("console", lambda message: message.type == "error" and surprises.append(message.text))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or surprises.append(request))

    def open_(path):
        page.goto(path.as_uri())
        page.wait_for_selector("body.drawn")
        return page

    yield open_
    page.close()
    assert surprises == []


def write_page(recording, folder):
    path = folder / "page.html"
    path.write_text(report_page.render(Report.of(load(recording))), "utf-8")
    return path


def lanes(page):
    return [text for text in page.locator("#timeline .ytick").all_text_contents() if text]


def hover_texts(page):
    return page.evaluate(f"{TIMELINE}.data[0].hovertext")


def test_a_jobs_page(open_page, job_report):
    page = open_page(job_report[1] / "page.html")
    assert "One rank keeps the others waiting" in page.inner_text("#findings")
    assert page.locator("#kernels td").all_inner_texts()[:4] == ["gemm", "matmul", "200", "60.0 ms"]
    assert page.locator("#kernels .plot .bars .point").count() == 7

    assert page.inner_text("h1").startswith(HOSTILE[0])
    assert set(page.locator("#spans .name").all_inner_texts()) > set(HOSTILE[:3])
    assert set(page.locator("#kernels .ytick").all_text_contents()) > {HOSTILE[0], HOSTILE[2]}
    assert page.locator("img").count() == 0

    page.click("#kernels th:text('Count')"), page.click("#kernels th:text('Count')")
    assert page.inner_text("#kernels tbody tr:last-child td") == "gemm"
    assert page.inner_text("#kernels tbody td:nth-child(3)") == "2"

    assert "rank 0: GPU 0 stream 11" in lanes(page)
    page.select_option("#timeline select", label="rank 1")
    page.wait_for_selector("#timeline .ytick text:text-is('GPU 0 stream 11')")
    streams = [f"GPU 0 stream {number}" for number in (7, 9, 11)]
    assert lanes(page) == ["spans", "host calls", "GPU 0 work", *streams]


def test_zooming_in_parts_the_kernels(open_page, record, folder, tmp_path):
    record("for _ in range(20_000): kernel(2, 'add<b>'), idle(1)", OTEL_GPU_MAX_SPANS_PER_TRACE="0")
    page = open_page(write_page(folder, tmp_path))
    single = "add&lt;b&gt;<br>2 µs"
    at_first = hover_texts(page)
    assert len(at_first) < 1000
    assert single not in at_first[:-1]

    area = page.locator("#timeline .nsewdrag").bounding_box()
    x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] - 13
    for _ in range(2):
        before = page.evaluate(f"{TIMELINE}.data[0].base[0]")
        (
            page.mouse.move(x, y),
            page.mouse.down(),
            page.mouse.move(x + 30, y, steps=3),
            page.mouse.up(),
        )
        page.wait_for_function(
            f"before => {TIMELINE}.data[0].base[0] > before + 1e-3",
            arg=before,
        )
    page.wait_for_selector("#timeline .bartext:text-is('add<b>')")
    assert 10 < hover_texts(page).count(single) < 20

    page.hover("#timeline .plot")
    page.click("#timeline [data-title='Reset axes']")
    page.wait_for_function(f"count => {TIMELINE}.data[0].x.length === count", arg=len(at_first))


def test_the_roofline_has_the_kernels_with_both_counters(open_page, measured, tmp_path):
    page = open_page(write_page(measured, tmp_path))
    assert page.locator("#verdicts .textpoint").all_text_contents() == ["copy", "gemm", "chase"]
    assert "<chase>.cu:12" in page.inner_text("#verdicts table")

"""The page, in a real Chromium."""

import html
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from report import recordings
from report.recordings import HOSTILE
from report.scripted_spans import FULL_NAME, Script

from otel_gpu.recording.loader import load
from otel_gpu.report import page as report_page
from otel_gpu.report.contents import Report

pytestmark = pytest.mark.slow
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
REAL = Path(__file__).parents[3] / "shared/data/recordings"
SCREEN = {"width": 1400, "height": 800}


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
    pages, surprises = [], []

    def open_(path, viewport=SCREEN, **options):
        pages.append(page := browser.new_page(offline=True, viewport=viewport, **options))
        page.set_default_timeout(120_000)
        page.on("pageerror", surprises.append)
        page.on("console", lambda said: said.type == "error" and surprises.append(said.text))
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url == path.as_uri() or surprises.append(asked))
        page.goto(path.as_uri())
        page.frames[-1].wait_for_selector("body.drawn")
        return page

    yield open_
    for page in pages:
        page.close()
    assert surprises == []


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """The page of eight ranks, which take 20 steps of 10 ms. Rank 1 waits in step 1,012."""
    folder = tmp_path_factory.mktemp("training")
    for rank in range(8):
        recordings.record(folder, "kernel(1)", RANK=str(rank), WORLD_SIZE="8")
    for rank in range(8):
        script = Script(folder, rank)
        script.steps(range(1000, 1020), {1012: 492} if rank == 1 else {})
        script.write()
    return write_page(folder, folder)


def write_page(recording, folder):
    path = folder / "page.html"
    path.write_text(report_page.render(Report.of(load(recording))), "utf-8")
    return path


def lanes(page):
    return page.locator(".lanes > *").all_inner_texts()


def point_in_lane(page, lane, share=0.5):
    """On the screen, in the first row of the first lane of that name."""
    page.locator("canvas").scroll_into_view_if_needed()
    label = page.locator(f".lanes > :text-is('{lane}')").first.bounding_box()
    canvas = page.locator("canvas").bounding_box()
    return canvas["x"] + share * canvas["width"], label["y"] + label["height"] / 2


def expect_selected(page, title, summary=""):
    expect(page.locator(".details h3")).to_have_text(title)
    expect(page.locator(".details .summary")).to_contain_text(summary)


def attributes(page):
    pairs = "all => all.map(pair => [pair.firstChild.innerText, pair.lastChild.firstChild.data])"
    return dict(page.locator(".details dl div").evaluate_all(pairs))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_jobs_page(open_page, job_report):
    page = open_page(job_report[1] / "page.html")
    assert page.inner_text(".verdict") == job_report[0]["summary"][0]["verdict"]
    assert sum(int(text.split("%")[0]) for text in page.locator(".key b").all_inner_texts()) == 100
    assert "One rank keeps the others waiting" in page.inner_text("#findings")
    assert page.locator("#kernels td").all_inner_texts()[:4] == ["gemm", "matmul", "200", "60.0 ms"]
    assert page.locator("#kernels .plot .bars .point").count() == 7

    assert page.inner_text("h1").startswith(HOSTILE[0])
    assert set(page.locator("#spans .name").all_inner_texts()) > set(HOSTILE[:3])
    assert set(page.locator("#kernels .ytick").all_text_contents()) > {HOSTILE[0], HOSTILE[2]}
    page.fill("[name=step]", "19"), press(page, "Enter")
    expect_selected(page, "step 19")
    assert attributes(page) == {"number": "19", "odd": "true", "é": "\\"}
    press(page, "ArrowRight")
    expect_selected(page, HOSTILE[0])
    assert page.locator("img").count() == 0

    page.focus("#kernels th button:text('Count')"), press(page, "Enter", "Enter")
    assert page.inner_text("#kernels tbody tr:last-child td") == "gemm"
    assert page.inner_text("#kernels tbody td:nth-child(3)") == "2"
    page.fill("#kernels .filter", " MATMUL  200")
    assert page.locator("#kernels .name:visible").all_inner_texts() == ["gemm"]
    assert page.inner_text("#kernels output") == "1 of 7 rows"
    page.fill("#spans .filter", "forward")
    assert page.locator("#spans .name:visible").all_inner_texts() == ["step", "forward"]
    page.focus("#kernels summary"), press(page, "Enter")
    assert "p50\nThe median" in page.inner_text("#kernels details")

    streams = [f"GPU 0 stream {number}" for number in (7, 9, 11)]
    of_a_rank = ["spans", "host calls", "GPU 0 work", *streams]
    assert lanes(page) == ["rank 0", *of_a_rank, "rank 1", *of_a_rank]
    page.select_option("[name=process]", label="rank 1")
    assert lanes(page) == of_a_rank


def test_a_slow_step_leads_to_the_timeline_and_its_bars_to_their_attributes(open_page, training):
    page = open_page(training)
    page.locator("#slowest .trace").last.locator(".point").click(force=True)
    expect_selected(page, "train.step 1,012 (slow)", "500 ms on the host")
    assert page.inner_text(".range").startswith("600 ms, from ")
    assert {f"rank {rank}" for rank in range(8)} <= set(lanes(page))
    expect(page.locator("canvas")).to_be_in_viewport(ratio=1)

    page.select_option("[name=process]", label="rank 1")
    page.mouse.click(*point_in_lane(page, "GPU 0 work"))
    summary = "500 ms, busy for 8.00 ms, 1 operation."
    expect_selected(page, "train.step 1,012 (slow): GPU work", summary)
    assert attributes(page)["gpu.step.idle_time"] == "492 ms"
    page.mouse.click(*point_in_lane(page, "GPU 0 stream 7", 0.91))
    expect_selected(page, "gemm", "8.00 ms")
    assert page.inner_text(".full-name") == FULL_NAME
    assert page.inner_text(".path") == "Under train.step 1,012 \u203a forward"
    wanted = {"gpu.kernel.grid": "64, 2, 1", "gpu.queue.time": "1.01 ms"}
    assert attributes(page).items() > wanted.items()
    page.click(".path :text('forward')")
    expect_selected(page, "forward", "8.00 ms on the host")


def test_by_keyboard_in_a_notebooks_frame(open_page, training, tmp_path):
    source = html.escape(training.read_text("utf-8"))
    frame = f'<iframe sandbox="allow-scripts" width="1200" height="700" srcdoc="{source}"></iframe>'
    (notebook := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{frame}", "utf-8")
    page = open_page(notebook)
    inside = page.frames[-1]
    inside.focus("nav a"), press(page, "Tab", "Enter")
    expect(inside.locator("#slowest")).to_be_focused()
    inside.focus("#slowest [data-span]"), press(page, "Enter")
    expect_selected(inside, "train.step 1,012 (slow)", "in rank 1")
    press(page, "+")
    assert inside.inner_text(".range").startswith("300 ms")
    press(page, "ArrowRight", "Enter")
    expect_selected(inside, "train.step 1,013")
    assert inside.inner_text(".range").startswith("12.0 ms")
    inside.select_option("[name=process]", label="rank 1")
    press(page, "ArrowDown", "ArrowLeft")
    expect_selected(inside, "data", "2.00 ms")
    press(page, "Escape")
    expect(inside.locator(".details")).to_be_hidden()


def test_on_a_phone_in_the_dark(open_page, training):
    phone = {"is_mobile": True, "has_touch": True, "color_scheme": "dark"}
    page = open_page(training, {"width": 360, "height": 740}, **phone)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.tap("#slowest tbody td")
    expect_selected(page, "train.step 1,012 (slow)")
    assert lanes(page) == [f"rank {rank}" for rank in range(8)]

    x, y = point_in_lane(page, "rank 1")
    touches = page.context.new_cdp_session(page)
    for kind, apart in ("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0):
        points = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator(".range")).to_contain_text("300 ms")

    for scheme, paper in ("dark", "rgb(26, 31, 38)"), ("light", "rgb(255, 255, 255)"):
        page.emulate_media(color_scheme=scheme)
        for part in "#timeline", "#slowest .main-svg":
            expect(page.locator(part).first).to_have_css("background-color", paper)


def test_zooming_in_parts_the_kernels(open_page, record, folder, tmp_path):
    record("for _ in range(20_000): kernel(2, 'add<b>'), idle(1)", OTEL_GPU_MAX_SPANS_PER_TRACE="0")
    page = open_page(write_page(folder, tmp_path))
    at_first, (x, y) = page.inner_text(".range"), point_in_lane(page, "GPU 0 stream 7")
    page.mouse.move(x, y)
    expect(page.locator(".tip")).to_contain_text(" in all\nlongest: add<b>, 2.00 µs")

    for _ in range(2):
        page.mouse.down(), page.mouse.move(x + 12, y, steps=2), page.mouse.up()
        page.mouse.move(x, y)
    press(page, "-", "-", "-", "-", "-", "-", "-"), page.mouse.move(x + 1, y)
    expect(page.locator(".tip")).to_have_text("add<b>\n2.00 µs")
    page.mouse.dblclick(x, y)
    expect(page.locator(".range")).to_have_text(at_first)


def test_one_of_many_concurrent_requests_is_drawn_on_top(open_page, record, folder, tmp_path):
    record("kernel(1)")
    script = Script(folder)
    for number in range(12):
        status = {"code": 2, "message": HOSTILE[0]} if number == 6 else {}
        request = script.span("GET", number, number + 100, b"", {"id": 2**63 - 1}, status=status)
        script.work(number, number + 1, request, busy=1)
    script.write()
    page = open_page(write_page(folder, tmp_path))
    page.fill("[name=step]", "6"), press(page, "Enter")
    expect_selected(page, "GET 6", "failed")
    assert (page.inner_text(".error"), attributes(page)) == (HOSTILE[0], {"id": str(2**63 - 1)})
    x, y = point_in_lane(page, "GPU 0 work")
    page.mouse.move(x, y - 22)
    expect(page.locator(".tip")).to_contain_text("GET 6")


def test_a_real_ranks_pause_is_one_click_away(open_page, tmp_path):
    if not (archive := REAL / "fsdp.tar.xz").exists():
        pytest.skip("needs ../shared/data")
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    page = open_page(write_page(tmp_path / "fsdp", tmp_path))
    page.click("#slowest [data-span]")
    expect_selected(page, "train.step 5 (slow)", "in rank 0")
    expect(page.locator("canvas")).to_be_in_viewport(ratio=1)
    page.mouse.click(*point_in_lane(page, "GPU 0 stream 18"))
    expect_selected(page, "all_gather", "479 ms")
    # The ranks started at 5.5 s, and first used the GPU at 13.6 s.
    starts = page.evaluate("document.querySelector('#power .plot').data.map(line => line.x[0])")
    assert starts == pytest.approx([13.6, 13.6], abs=0.1)


def test_the_roofline_has_the_kernels_with_both_counters(open_page, measured, tmp_path):
    page = open_page(write_page(measured, tmp_path))
    assert page.locator("#verdicts .textpoint").all_text_contents() == ["copy", "gemm", "chase"]
    assert "<chase>.cu:12" in page.inner_text("#verdicts table")

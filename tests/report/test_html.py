"""The HTML report, in real Chromium."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import harness
from benchmarks.made_up_run import write_run
from harness.report.text import printable
from harness.results.records.answers import Predictions
from tests.made_up import faulty
from tests.made_up.histories import history
from tests.made_up.runs import HOSTILE, cell, made_up, renamed
from tests.made_up.tasks import BLIND_TO_BLUE, paint, yolo
from tests.support import ROOT, STORED

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PARTS = ["Comparisons", "Latency", "Every run", "Threads", "Start-up", "Memory", "Placement", "Output error"]
# The lowest contrast of any text with what lies behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
        .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (node) => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
    };
    return Math.min(...[...document.querySelectorAll("h1, h2, h3, p, b, a, td, dt, span, li, summary")].map((node) => {
        const [text, back] = [light(getComputedStyle(node).color), light(behind(node))];
        return Math.max(text / back, back / text);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        # Its emulated GPU costs more than it saves.
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The test fails if the page logs, throws, shows a dialog or asks for anything."""
    noise, pages = [], []

    def show(report, **options):
        if isinstance(report, harness.Result):
            report.save(path := tmp_path / f"{len(pages)}.html")
            report = path
        pages.append(page := browser.new_page(offline=True, **options))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: noise.append(what))
        page.on("request", lambda request: request.url == report.as_uri() or noise.append(request.url))
        page.goto(report.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert not noise


@pytest.mark.parametrize("cells", [1, 8, 200])
def test_it_fits_a_phone_and_every_chart_has_marks(show, tmp_path, cells):
    page = show(harness.load(write_run(tmp_path / "run", cells, 16, 20)), viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#latency tbody tr").count() == cells
    assert set(page.locator("h2").all_inner_texts()) >= set(PARTS if cells > 1 else ["Latency", "Every run"])
    first = page.locator("#answer .headline").first
    assert first.inner_text().startswith({1: "Ship", 8: "Cannot tell yet", 200: "Do not ship"}[cells])
    assert "<" not in page.locator("#answer").inner_text()
    assert first.bounding_box()["y"] < 740
    assert page.evaluate(
        """[...document.querySelectorAll("svg")].every((svg) => svg.querySelector("path:not(.grid)[d*=L]"))"""
    )


def test_marks_stand_where_their_axis_says(show, tmp_path):
    cells = [cell([4000] * 9, delegate="builtin"), cell([2000] * 9), cell([8000] * 9, delegate="gpu")]
    page = show(harness.load(made_up(*cells, folder=tmp_path / "run").directory))

    def middle(selector):
        box = page.locator(selector).evaluate("(node) => node.getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    for verdict, tick, label in (("faster", "0.5", "xnnpack"), ("slower", "2", "gpu")):
        across, down = middle(f"#comparisons .dot.{verdict}")
        assert across == pytest.approx(middle(f"#comparisons .ticks span:text-is('{tick}')")[0], abs=1)
        assert down == pytest.approx(middle(f"#comparisons .plot span:has-text('{label}')")[1], abs=2)
    assert "builtin (1 thread) takes 2.00 times as long" in page.locator("#answer").inner_text()


def test_tables_sort_by_value_and_the_filter_finds_what_is_folded(show, tmp_path):
    result = harness.load(write_run(tmp_path / "run", 80, 2, 20))
    page = show(result)
    medians = result.summary.sort_values("median_ns").median_ns
    for expected in (medians.dropna(), medians.dropna()[::-1]):
        page.locator("#latency th", has_text="median").click()
        texts = page.locator("#latency td:nth-child(4)").all_inner_texts()
        values_ns = [float(text[:-3]) * {"us": 1e3, "ms": 1e6}[text[-2:]] for text in texts[: expected.size]]
        assert values_ns == pytest.approx(expected.tolist(), rel=0.006)
        assert set(texts[expected.size :]) == {"fallback"}
    page.fill("#filter", "MODEL_3 serial2")
    assert (page.locator("#latency tbody tr:visible").count(), page.locator("#latency figure:visible").count()) == (
        10,
        1,
    )
    page.fill("#filter", "")
    assert page.locator("#latency tbody tr:visible").count() == 80


def test_light_dark_and_print_are_readable(show):
    page, backgrounds = show(harness.load(STORED)), []
    for media in ({"color_scheme": "light"}, {"color_scheme": "dark"}, {"media": "print"}):
        page.emulate_media(**media)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        backgrounds.append(int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]))
    assert [value > 128 for value in backgrounds] == [True, False, True]
    page.set_viewport_size({"width": 720, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") == 720
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details").count() == page.locator("details[open]").count() > 0
    assert page.locator("#runs path.heat").count() > 0


def test_the_page_of_locate_marks_the_layer_where_its_axis_says(cli, show):
    samples = [np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32)]
    np.save(cli.folder / "x.npy", samples[0])
    old = cli.write("float.tflite", faulty.dense(samples))
    new = cli.write("<img src=x onerror=alert(1)>.tflite", faulty.dense(samples, quantised=True, narrowed=6))
    assert cli("locate", old, new, "--input", "x.npy", "--report", "page.html").status == 1
    page = show(cli.folder / "page.html", viewport={"width": 400, "height": 800})
    mark, tick = (
        page.locator("path.limit").bounding_box(),
        page.locator((".ticks span"), has_text="node 1").bounding_box(),
    )
    assert mark["x"] + mark["width"] / 2 == pytest.approx(tick["x"] + tick["width"] / 2, abs=2)
    assert page.locator("tbody tr").first.inner_text().startswith("1 FULLY_CONNECTED")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_names_stay_text(show, tmp_path):
    for number, name in enumerate(HOSTILE):
        page = show(harness.load(renamed(tmp_path / f"run{number}", name)))
        assert page.locator("h1").text_content().startswith(f"{printable(name)} and new.tflite")
        assert page.locator("figcaption").first.text_content().startswith(printable(name))
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)


def test_the_example_opens_without_scripts(show):
    page = show(ROOT / "reports" / "example.html", java_script_enabled=False)
    assert set(page.locator("h2").all_inner_texts()) >= {*PARTS, "Op profile", "Reproduce"}


@pytest.mark.parametrize(("models", "devices"), [(1, 1), (1, 2), (10, 2), (20, 1), (20, 2)])
def test_the_answer_fits_the_first_screen(show, tmp_path, models, devices):
    folder = write_run(tmp_path / "run", 10 * models * devices, 16, 12, devices=devices)
    result = harness.load(folder, limit=["p90=3ms", "memory=1GB"])
    page = show(result, viewport={"width": 1280, "height": 800})
    table, headline = page.locator("#answer .whole"), page.locator("#answer .headline").first
    # One model on one device has a row for each of its ten configurations.
    rows = min(models * devices, 20) if models * devices > 1 else 10
    assert table.locator("tbody tr").count() == rows
    assert {"p90 within 3.00ms", "memory within 1.00GB"} <= set(table.locator("th").all_inner_texts())
    assert page.locator("#answer .gates").count() == 1
    for part in (headline, table, page.locator("#answer .gates summary")):
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 800
    assert table.evaluate("(node) => node.querySelector('table').getBoundingClientRect().right") <= 1280
    opening = result.report("markdown").split("<details>")[0]
    assert headline.inner_text() in re.sub(r"[\\*]", "", opening)
    assert opening.count("\n|") == 2 + min(models * devices, 20)


def test_a_limit_is_drawn_where_its_axis_says(show, tmp_path):
    made_up(cell([4000] * 9, delegate="builtin"), cell([2000] * 9), folder=tmp_path / "run")
    page = show(harness.load(tmp_path / "run", limit=["median=3us", "memory=20MB"]))
    for part, tick in (("latency", "3 us"), ("memory", "20 MB")):
        line, label = (
            page.locator(f"#{part} {selector}").evaluate("(node) => node.getBoundingClientRect().toJSON()")
            for selector in ("path.limit", f".ticks span:text-is('{tick}')")
        )
        assert label["left"] - 1 <= line["x"] <= label["right"] + 1


@pytest.mark.parametrize(("samples", "rounds", "marks"), [(1000, 9, (1, 1)), (100, 9, (1, 0)), (1000, 3, (0, 1))])
def test_the_accuracy_chart_marks_only_what_is_known_to_be_unbeaten(show, tmp_path, samples, rounds, marks):
    def scoring(median_ns, percent, model):
        right = samples * percent // 100
        predictions = Predictions("set", 10, "0 " * samples, "1" * right + "0" * (samples - right))
        return cell([median_ns] * rounds, model=model, outcome={"predictions": predictions})

    made_up(scoring(4000, 96, 0), scoring(1000, 90, 1), scoring(2000, 80, 2), folder=tmp_path / "run")
    page = show(harness.load(tmp_path / "run"))
    assert page.locator("#accuracy figure li").all_inner_texts() == [
        "1: m1.tflite, xnnpack (1 thread), 90.0% in 1.00 us" + ", unbeaten" * marks[0],
        "2: m2.tflite, xnnpack (1 thread), 80.0% in 2.00 us",
        "3: m0.tflite, xnnpack (1 thread), 96.0% in 4.00 us" + ", unbeaten" * marks[1],
    ]
    fast, beaten, accurate = (tag.bounding_box() for tag in page.locator("#accuracy small").all())
    assert fast["x"] < beaten["x"] < accurate["x"]
    assert accurate["y"] < fast["y"] < beaten["y"]


def test_a_history_draws_its_step_between_the_right_runs(show, tmp_path):
    page = show(history(tmp_path / "runs", [10] * 9 + [13] * 3))
    assert page.locator("h2").first.inner_text() == "Trend"
    chart = page.locator("#trend figure").first
    step, dots = (
        chart.locator(mark).evaluate("(node) => node.getBoundingClientRect().toJSON()")
        for mark in ("path.limit", "path.dot")
    )
    assert (step["x"] - dots["x"]) / dots["width"] == pytest.approx(8.5 / 11, abs=0.03)


@pytest.mark.parametrize("width", [390, 1280])
def test_the_worst_pictures_are_shown_with_their_boxes_unless_left_out(cli, in_process, show, width):
    paint(cli.folder, pictures=12)
    models = {"old": yolo(), "<new>": yolo(BLIND_TO_BLUE)}
    result = harness.run(models, input="pictures", delegate="xnnpack", rounds=1, runs=1)
    page = show(result, viewport={"width": width, "height": 800})
    pictures = page.locator("#disagreements img")
    assert pictures.evaluate_all("all => all.map((one) => one.naturalWidth)") == [320] * 6
    old, new = (pictures.nth(place) for place in (0, 1))
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    assert old.get_attribute("src") != new.get_attribute("src")
    assert page.locator("#disagreements .shots p").all_inner_texts()[:2] == ["old: 5 objects", "<new>: 3 objects"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    assert "image/jpeg" not in harness.load(result.directory, no_pictures=True).report("html")
    private = harness.run(models, input="pictures", delegate="xnnpack", rounds=1, runs=1, no_pictures=True)
    assert ("image/jpeg" in private.report("html"), list(private.directory.rglob("*.jpg"))) == (False, [])

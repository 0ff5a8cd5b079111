"""The HTML page, in headless Chromium without a network. Sanitized builds only write the pages."""

import pytest
from browser import Browser
from harness import SANITIZE, run
from reports import HOSTILE_NAME, kernel, record, record_rank, report, write_kernels

CANVAS = "document.querySelector('canvas')"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if SANITIZE:
        yield None
        return
    chromium = Browser(tmp_path_factory.mktemp("chromium"))
    yield chromium
    chromium.close()


@pytest.fixture
def show(browser, tmp_path):
    """Writes a command's page and opens it. Afterwards it must have had no error and asked for nothing."""

    def write_and_open(*command, **options):
        page = tmp_path / "page.html"
        run("npuprof", *command, "--html", page)
        assert page.stat().st_size < 20_000_000
        assert page.read_text().count("</script>") == 2
        if not browser:
            pytest.skip("the plain build alone starts a browser")
        browser.open(page, **options)
        return browser

    yield write_and_open
    assert not browser or browser.problems() == []


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "run"
    record(folder, "--steps", 6, "--devices", 2, "--fault", "leak")
    return folder


def span(page):
    start, end = page.evaluate(f"[+{CANVAS}.dataset.from, +{CANVAS}.dataset.to]")
    return end - start


def test_everything_is_there_in_light_and_dark(show, capture):
    page = show("report", capture, scheme="dark")
    sections = page.evaluate("[...document.querySelectorAll('section')].map((section) => section.id)")
    assert {"overview", "timeline", "operators", "pipes", "steps", "memory", "owners", "ledger"} <= set(sections)
    assert page.texts("#findings dt") == ["leak"] and "Capture whole" in page.texts("#overview .pill")
    assert len(page.texts("#memory circle")) == 4 and len(page.texts("#steps rect")) == 2 * 6 * 3
    background = "getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.focus("#theme")
    page.press("Enter")
    assert (dark, page.evaluate(background)) == ("rgb(14, 17, 22)", "rgb(244, 245, 247)")
    page.open(page.path, width=400)
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert page.evaluate("document.querySelector('#steps svg text').getBoundingClientRect().height") >= 12


def test_tables_sort_and_search_by_keyboard(show, capture):
    page, rows = show("report", capture), report(capture)["operators"]

    def types():
        return page.texts("#operators td:first-child")

    assert types() == [row["type"] for row in rows[:10]]
    page.focus("#operators input")
    page.press("Tab", "Tab", "Enter")
    by_count = sorted(rows, key=lambda row: -row["count"])
    assert types() == [row["type"] for row in by_count[:10]]
    page.press("Enter")
    assert types() == [row["type"] for row in sorted(by_count, key=lambda row: row["count"])[:10]]
    page.focus("#operators input")
    page.press(*"GELU")
    assert sorted(types()) == ["Gelu", "GeluGrad"]
    page.press("?")
    assert (types(), page.texts("#operators [role=status]")) == ([], ["No row matches"])


def test_the_timeline_zooms_and_names_its_slices(show, capture):
    page = show("report", capture)
    whole, picture = span(page), page.evaluate(f"{CANVAS}.toDataURL()")
    page.focus("canvas")
    page.press("+", "+", "ArrowRight")
    assert span(page) == pytest.approx(whole / 4) and page.evaluate(f"{CANVAS}.toDataURL()") != picture
    page.press("0")
    assert span(page) == pytest.approx(whole)
    top = page.evaluate(f"{CANVAS}.getBoundingClientRect().top")
    page.call("Input.dispatchMouseEvent", type="mouseWheel", x=700, y=top + 60, deltaX=0, deltaY=-120)
    zoomed = f"{CANVAS}.dataset.to - {CANVAS}.dataset.from < {whole * 0.9}"
    page.evaluate(f"new Promise((done) => setInterval(() => {zoomed} && done()))")
    page.press("ArrowDown", *"," * 6, ".", "Enter")
    assert page.texts("#timeline [role=status]")[0].startswith("Step 2")
    assert span(page) == pytest.approx(1200 * float(report(capture)["steps"][1]["duration_us"]))


def test_a_finding_leads_to_its_evidence_and_a_step_to_the_timeline(show, capture):
    page, step = show("report", capture), report(capture)["steps"][0]
    page.focus("#findings a")
    page.press("Enter")
    assert page.evaluate("document.querySelector(':target').id") == "memory"
    page.focus("#steps th:last-child button")
    page.press("Tab", "Enter")
    assert page.evaluate("document.activeElement.tagName") == "CANVAS"
    assert span(page) == pytest.approx(1500 * float(step["duration_us"]))


def test_a_hostile_name_stays_text(show, tmp_path):
    rows = [kernel(HOSTILE_NAME, 2000 * i, 9, shapes=HOSTILE_NAME, mte2_ratio=1) for i in range(5)]
    table = write_kernels(tmp_path / "<img src=y>.csv", rows)
    page = show("report", table)
    assert page.texts("#operators td:first-child") == [HOSTILE_NAME]
    assert all(HOSTILE_NAME[:40] in text for text in page.texts("#findings dd, #timeline .legend"))
    assert page.texts("h1") == [str(table)] and page.texts("img") == [] and page.problems() == []
    page = show("diff", table, table)
    assert page.texts("#changes td:nth-child(2)") == [HOSTILE_NAME] and page.texts("img") == []


def test_diff_plots_b_against_a_on_logarithmic_axes(show, tmp_path):
    def side(name, *durations):
        return write_kernels(tmp_path / name, [kernel(f"op{i}", 0, d) for i, d in enumerate(durations)] * 5)

    page = show("diff", side("a.csv", 1, 10, 100), side("b.csv", 1, 13, 100))
    places = "[...document.querySelectorAll('circle')].map((dot) => [dot.cx.baseVal.value, dot.cy.baseVal.value])"
    (x0, y0), (x1, y1), (x2, y2) = sorted(page.evaluate(places))
    assert x1 == pytest.approx((x0 + x2) / 2) and (y1 - y0) / (y2 - y0) == pytest.approx(0.557, abs=0.001)
    assert "Correlation 0.998, mean error 10.0%" in page.texts("#plot text")
    assert page.texts(".effects > *")[:3] == ["op1", "+15.0 µs", "op2"]


def test_a_job_and_a_table_without_times(show, tmp_path):
    for rank in range(2):
        record_rank(tmp_path / "job", rank, 2, "--fault", "slow-rank")
    page = show("report", tmp_path / "job")
    assert page.texts("#findings dt") == ["slow-rank"] and len(page.texts("#ranks rect, canvas")) == 2 * 3 + 1
    assert page.evaluate("timeline.slowOwners") == ["Rank 1"] and page.problems() == []
    (tmp_path / "t.csv").write_text("Name,Duration\n")
    assert show("report", tmp_path / "t.csv").texts("#operators .note") == ["0 kernels."]


def test_a_large_input_is_aggregated_and_says_so(show, tmp_path):
    count = 40_000 if SANITIZE else 320_000
    rows = (f"{i % 30_000}{'<' * 100},{10 * i},{7 + (i == 1234)}\n" for i in range(count))
    (tmp_path / "t.csv").write_text("Name,Start Time(us),Duration(us)\n" + "".join(rows))
    page = show("report", tmp_path / "t.csv")
    assert any(text.startswith("Aggregated: 320,000 slices are drawn as") for text in page.texts("#timeline .note"))
    assert "of 30,000 rows; --csv gives all" in page.texts("#operators .warn")[0]

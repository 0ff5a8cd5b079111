"""The HTML page, in headless Chromium without a network. Sanitized builds only write the pages."""

import html
import json

import pytest
from browser import Browser
from harness import SANITIZE, run
from reports import EPOCH_US, HOSTILE_NAME, answers, kernel, record, record_rank, report, write_kernels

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

    def write_and_open(*command, status=0, **options):
        page = tmp_path / "page.html"
        run("npuprof", *command, "--html", page, status=status)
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
    assert page.texts("#findings h3") == ["leak"] and "Capture whole" in page.texts("#title .pill")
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
    page.evaluate(f"{CANVAS}.closest('section').scrollIntoView()")
    top = page.evaluate(f"{CANVAS}.getBoundingClientRect().top")
    page.call("Input.dispatchMouseEvent", type="mouseWheel", x=700, y=top + 60, deltaX=0, deltaY=-120)
    zoomed = f"{CANVAS}.dataset.to - {CANVAS}.dataset.from < {whole * 0.9}"
    page.evaluate(f"new Promise((done) => setInterval(() => {zoomed} && done()))")
    page.press("ArrowDown", *"," * 6, ".", "Enter")
    assert page.texts("#timeline [role=status]")[0].startswith("Step 2")
    assert span(page) == pytest.approx(1200 * float(report(capture)["steps"][1]["duration_us"]))


def test_the_page_opens_with_the_findings_their_gains_and_actions(show, tmp_path):
    record(tmp_path / "run", "--steps", 3, "--fault", "host-bound", "--fault", "unfused")
    page, answer = show("report", tmp_path / "run"), report(tmp_path / "run")
    findings = answer["findings"]
    assert page.evaluate("document.querySelector('section').id") == "findings" and page.texts("#filter") == []
    assert page.texts("#findings h3") == [row["code"] for row in findings] and findings[0]["code"] == "host-bound"
    assert page.texts("#findings .action") == [f"Change: {row['action']}" for row in findings]
    share = 100 * findings[0]["gain_us"] / answer["overview"]["elapsed_us"]
    assert page.texts("#findings .gain")[0].endswith(f"{share:.0f}% of the run")
    fusible = next(row for row in findings if row["code"] == "fusible")
    page.click("#findings a[href='#sequences']")
    assert page.texts("#sequences .marked .leading") == [fusible["subject"]]
    assert page.texts(".layer-bars small")[0].startswith(f"{answer['layers'][0]['repeats']} \N{MULTIPLICATION SIGN}")


def test_evidence_marks_the_right_device_and_back_returns(show, capture):
    page, step = show("report", capture), report(capture)["steps"][-1]
    page.click("#findings a")
    assert page.evaluate("[location.hash, document.activeElement.id]") == ["#memory", "memory"]
    assert page.texts("#memory tr.marked td:first-child") == ["1", "1"]
    assert page.texts("#memory .panels > :has(.outline) h3") == ["Device 1"] and page.evaluate("scrollY") > 1000
    page.go_back()
    assert page.evaluate("[scrollY, document.activeElement.textContent]") == [0, "Memory"]
    assert page.texts(".marked") == []
    whole = span(page)
    page.focus("#steps tbody tr:last-child a")
    before = page.evaluate("scrollY")
    page.press("Enter")
    assert page.evaluate("[document.activeElement.tagName, document.activeElement.dataset.marked]") == [
        "CANVAS",
        "Device 1",
    ]
    assert span(page) == pytest.approx(1500 * float(step["duration_us"]))
    page.go_back()
    assert (page.evaluate("scrollY"), span(page)) == (before, pytest.approx(whole))


def test_a_kernel_shows_its_launch_and_the_arrow_keys_stay_at_its_time(show, tmp_path):
    def event(name, category, process, thread, start, duration, **args):
        times = {"ts": str(EPOCH_US + start), "dur": duration}
        return {"ph": "X", "name": name, "cat": category, "pid": process, "tid": thread, **times, "args": args}

    def arrow(category, number, source, target):
        ends = [{"ph": "s", **{key: source[key] for key in ("pid", "tid", "ts")}}]
        ends += [{"ph": "f", "bp": "e", **{key: target[key] for key in ("pid", "tid", "ts")}}]
        return [{**end, "cat": category, "name": category, "id": number} for end in ends]

    names = {1: "Python", 2: "CANN", 3: "Ascend Hardware"}
    events = [{"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}} for pid, name in names.items()]
    stack = f"lib/site-packages/torch/nn/linear.py(3): forward;\r\nsrc/net.py(7): {HOSTILE_NAME.replace('/', '')}"
    for i, name in enumerate(["Add", "MatMul", "Gelu"]):
        op = event(f"aten::{name.lower()}", "cpu_op", 1, 11, 1000 * i, 100, **{"Call stack": stack})
        call = event("Node@launch", "", 2, 22, 1000 * i + 150, 20, level="node", connection_id=i + 1)
        task = event(name, "", 3, 5, 1000 * i + 200, 300, **{"Task Type": "AI_CORE", "connection_id": i + 1})
        events += [op, call, task, *arrow("async_npu", i, op, task), *arrow("HostToDevice", 10 + i, call, task)]
    (tmp_path / "trace_view.json").write_text(json.dumps(events))
    page = show("report", tmp_path / "trace_view.json")
    page.focus("#search")
    page.press(*"matmul")
    page.click("#found a[href='#timeline']")
    page.press("ArrowUp", "ArrowUp", "ArrowUp")
    assert page.texts("#timeline [role=status]")[0].startswith("MatMul · 300 µs at 1.00 ms")
    launched, operator, _ = page.texts(".launch dd")
    assert launched == "launch on thread 22, 20.0 µs at 950 µs. The device began 50.0 µs after that."
    assert operator == "aten::matmul on thread 11, 100 µs at 800 µs"
    assert page.texts(".launch summary") == [stack.split("\n")[1]] and page.texts("img") == []
    page.press("L")
    view = page.evaluate(f"[+{CANVAS}.dataset.from, +{CANVAS}.dataset.to, +{CANVAS}.dataset.arrows]")
    assert view == pytest.approx([725_000, 1_375_000, 2])
    page.press("ArrowDown", "ArrowDown", "ArrowUp", "ArrowUp")
    assert page.texts("#timeline [role=status]")[0].startswith("MatMul")
    assert page.evaluate(f"+{CANVAS}.dataset.from") == pytest.approx(view[0])


def test_search_finds_the_kernel_that_a_finding_names_and_the_roofline_places_it(show, tmp_path):
    record(tmp_path / "run", "--fault", "idle-cores")
    page, answer = show("report", tmp_path / "run"), report(tmp_path / "run")
    name, message = next((row["subject"], row["message"]) for row in answer["findings"] if row["code"] == "idle-cores")
    (worst,) = [row for row in answer["roofline"] if row["name"] == name and row["shapes"] in message]
    page.focus("#search")
    page.call("Input.insertText", text=name.upper())
    assert {"Findings", "Operators", "Roofline", "Timeline"} <= {text.split()[0] for text in page.texts("#found a")}
    page.click("#found a[href='#operators']")
    assert page.texts("#operators .marked .leading") == [worst["type"]]
    page.click("#findings a[href='#roofline']")
    assert page.texts("#roofline tr.marked td:nth-child(2)") == [worst["shapes"]]
    assert len(page.texts("#roofline .dot.marked")) == 1
    # On a logarithmic axis, the dot lies between two ticks as its logarithm does.
    ticks = "[...document.querySelectorAll('#roofline text[text-anchor=end]:not(.caption)')]"
    heights = dict(page.evaluate(f"{ticks}.map((tick) => [tick.textContent, tick.getAttribute('y') - 4])"))
    height = page.evaluate("document.querySelector('.dot.marked').cy.baseVal.value")
    decades = (height - heights["1"]) / (heights["10"] - heights["1"])
    assert 10**decades == pytest.approx(float(worst["tflops"]), rel=0.01)


def test_a_filtered_page_says_so(show, capture):
    page = show("report", capture, "--step", "2-3", "--name", "*<b>*", "--name", "Gelu", "--by", "name")
    assert page.texts("#filter code") == ["--step 2-3 --name *<b>* --name Gelu"] and page.texts("b") == []
    assert page.evaluate("[document.title.endsWith('(filtered)'), filtered.hidden]") == [True, False]


def test_names_stay_whole_and_in_view_at_800_pixels(show, capture):
    page = show("report", capture, width=800)
    assert page.evaluate("document.documentElement.scrollWidth") == 800
    assert page.texts("#pipes td.leading") == [row["name"] for row in report(capture)["pipes"][:10]]
    names = "[...document.querySelectorAll('#pipes td.leading .wrapped')]"
    assert page.evaluate(f"{names}.length && {names}.every((name) => name.scrollHeight <= name.clientHeight)")
    page.evaluate("document.querySelectorAll('.scroll').forEach((frame) => (frame.scrollLeft = 9999))")
    boxes = "[...document.querySelectorAll('td.leading')].map((name) => name.getBoundingClientRect())"
    assert page.evaluate(f"{boxes}.every((box) => box.left >= 0 && box.right <= 800)")


def test_a_diff_warns_first_and_calls_no_missing_record_a_saving(show, tmp_path):
    record(tmp_path / "a", "--devices", 2)
    record(tmp_path / "hung", "--devices", 2, "--fault", "hang", "--steps", 1)
    assert answers("diff", tmp_path / "a", tmp_path / "hung", status=None)["overview"]["vanished"] > 0
    page = show("diff", tmp_path / "a", tmp_path / "hung", status=None)
    assert page.texts("#title .alert")[0].startswith("B hung")
    assert set(page.texts("#whole .pill")) == {"in doubt"} and page.texts("#parts td.good:not(:empty)") == []
    assert not any(text.startswith("-") for text in page.texts("#changes tr:has(.vanished) td"))


def test_a_sweep_is_plotted_also_in_a_notebooks_frame(show, tmp_path):
    for name, duration in {"a_b4": 1, "a_b16": 10, "a_b64": 100, "b_b4": 100, "b_b64": 100}.items():
        calls = [kernel("Relu", 200 * i, duration) for i in range(6)]
        write_kernels(tmp_path / "runs" / name / "op_summary.csv", calls)
    page = show("merge", tmp_path / "runs", "--pattern", "{impl}_b{batch}", "--rows", "batch")
    heights = page.evaluate("[...document.querySelectorAll('circle')].map((dot) => dot.cy.baseVal.value)")
    assert page.texts(".legend span") == ["a", "b"] and heights[2:] == [heights[2]] * 3
    assert heights[1] == pytest.approx((heights[0] + heights[2]) / 2, abs=0.01) and page.problems() == []
    probe = "<script>nav.firstChild.click(); parent.postMessage(document.activeElement.id, '*')</script>"
    listener = "<script>answer = new Promise((done) => onmessage = (event) => done(event.data))</script>"
    frame = f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page.path.read_text() + probe)}"></iframe>'
    (tmp_path / "notebook.html").write_text(listener + frame)
    page.open(tmp_path / "notebook.html")
    assert page.evaluate("answer") == "sweep"


def test_a_hostile_name_stays_text(show, tmp_path):
    rows = [kernel(HOSTILE_NAME, 2000 * i, 9, shapes=HOSTILE_NAME, mte2_ratio=1) for i in range(5)]
    table = write_kernels(tmp_path / "<img src=y>.csv", rows)
    page = show("report", table)
    assert page.texts("#operators td:first-child") == [HOSTILE_NAME]
    assert all(HOSTILE_NAME[:40] in text for text in page.texts("#findings .message, #timeline .legend"))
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
    assert page.texts("#findings h3") == ["slow-rank"] and len(page.texts("#ranks rect, canvas")) == 2 * 3 + 1
    assert page.evaluate("timeline.slowOwners") == ["Rank 1"]
    fill = "+cell.style.getPropertyValue('--fill')"
    cells = page.evaluate(f"[...document.querySelectorAll('.cell')].map((cell) => [cell.dataset.rank, {fill}])")
    assert len(cells) == 2 * 3 and all((fill > 0.2) == (rank == "1") for rank, fill in cells)
    page.click("#findings a")
    assert page.texts("#ranks tr.marked .leading") == ["1"] and len(page.texts("#ranks .outline")) == 1
    page.click("#findings a[href='#timeline']")
    assert page.evaluate(f"{CANVAS}.dataset.marked") == "Rank 1" and page.problems() == []
    (tmp_path / "t.csv").write_text("Name,Duration\n")
    assert show("report", tmp_path / "t.csv").texts("#operators .note") == ["0 kernels."]


def test_a_large_input_is_aggregated_and_says_so(show, tmp_path):
    count = 40_000 if SANITIZE else 320_000
    rows = (f"{i % 30_000}{'<' * 100},{10 * i},{7 + (i == 1234)}\n" for i in range(count))
    (tmp_path / "t.csv").write_text("Name,Start Time(us),Duration(us)\n" + "".join(rows))
    page = show("report", tmp_path / "t.csv")
    slices = count + len(page.texts("#steps tbody tr"))
    assert any(text.startswith(f"Aggregated: {slices:,} slices are drawn") for text in page.texts("#timeline .note"))
    assert "of 30,000 rows; --csv gives all" in page.texts("#operators .warn")[0]

"""Input that is ordinary but odd, given to every command: the results are those of the plain input."""

import csv
import io
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from collecting import APP, OPEN, eventually, preloaded, running
from harness import BIN, one, read_json, run, table
from traces import read_by_rules
from workplace import USES, contents, copy_input, make_inputs, produce, words

ODD_NAME = "我的 \"run\" 100%s%n 'x' $HOME?*"
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


def results(use, path, output, *before, **options):
    """A pack counts by what it exports to. The ledger, which also counts bytes and names files, by its findings."""
    files = produce(use, path, output, *before, **options)
    if use.command == "pack":
        files = produce(USES["export"], output / "pack.tar.zst", output / "unpacked")
    return {name: json.loads(data)["findings"] if "diagnostics" in name else data for name, data in files.items()}


@pytest.fixture(scope="module")
def expected(inputs, tmp_path_factory):
    return {use: results(use, inputs / use.input, tmp_path_factory.mktemp("expected")) for use in USES.values()}


def through_windows(path):
    for file in filter(os.path.isfile, path.rglob("*")):
        is_json = file.suffix == ".json" or re.fullmatch(r"(info\.json|start_info|end_info)(\.\d+)?", file.name)
        if is_json or re.search(r"\.log|_dic|\.done|\.csv|\.txt|clock_pairs", file.name):
            text = json.dumps(json.loads(file.read_text()), indent=2) if is_json else file.read_text()
            file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (path / "desktop.ini").write_text("[.ShellClassInfo]\r\n")


def through_macos(path):
    for entry in [path, *path.rglob("*")]:
        entry.with_name("._" + entry.name).write_bytes(b"\0\5\26\7")
        (entry.parent / ".DS_Store").write_bytes(b"\0")


def after_the_vendor(path):
    for host in list(path.rglob("host")):
        for data in list(host.parent.glob("*/data")):
            for name in [*os.listdir(data), "all_file"]:
                (data / f"{name}.complete").touch()
            for name in "sqlite/time.db", "log/collection.log", "summary/op_summary_0_1_1.csv":
                (data.parent / name).parent.mkdir()
                (data.parent / name).write_text("the vendor's")
        for name in "mindstudio_profiler_log/a.log", "mindstudio_profiler_output/op_summary_20200101000000.csv":
            (host.parent / name).parent.mkdir(exist_ok=True)
            (host.parent / name).write_text("the vendor's")
        (host.parent / "msprof_20200101000000.db").write_text("the vendor's")


def as_a_link(path):
    path.symlink_to(path.rename(path.with_name("elsewhere")))


def as_links_to_files(path):
    """As git-annex and some data managers keep a folder."""
    for number, file in enumerate(list(filter(os.path.isfile, path.rglob("*")))):
        file.symlink_to(file.rename(path.with_name(f"object{number}")))


def with_stray_links(path):
    (path / "gone").symlink_to("nowhere")
    (path / "circle").symlink_to(".")
    os.mkfifo(path / "pipe")


def assert_same_but(pattern, found, wanted):
    assert sorted(found) == sorted(wanted)
    assert [name for name in found if found[name] != wanted[name] and not re.search(pattern, name)] == []


@each_use
@pytest.mark.parametrize(
    "change", [through_windows, through_macos, after_the_vendor, as_a_link, as_links_to_files, with_stray_links]
)
def test_a_changed_folder(change, use, inputs, expected, tmp_path):
    path = copy_input(inputs, use, tmp_path / "in")
    change(path)
    found = results(use, path, tmp_path / "out")
    if change is through_windows:
        assert_same_but(r"report\.json|page|records", found, expected[use])  # these give the dictionaries' sizes
    else:
        assert found == expected[use]


@each_use
def test_odd_names_for_the_input_and_the_output(use, inputs, expected, tmp_path):
    path = copy_input(inputs, use, tmp_path / ODD_NAME)
    for capture in list(path.glob("PROF_*")):
        capture.rename(capture.with_name(ODD_NAME))
    found = results(use, path.rename(path.with_name(ODD_NAME)), tmp_path / f"out {ODD_NAME}")
    assert_same_but(r"overview|report\.json|page|ranks", found, expected[use])  # these name their input
    assert "report.json" not in found or json.loads(found["report.json"])["overview"]["input"] == ODD_NAME


@each_use
def test_read_only_input_of_another_user(use, inputs, expected, tmp_path):
    path = copy_input(inputs, use, tmp_path / "in")
    # Root may write anywhere, unless it gives up that right.
    user = ["setpriv", "--bounding-set=-dac_override,-fowner"] if os.geteuid() == 0 else []
    for entry in [path, *path.rglob("*")]:
        entry.chmod(0o555)
        if user:
            shutil.chown(entry, 54321)
    assert results(use, path, tmp_path / "out", *user) == expected[use]
    if use.command in ("export", "analyse"):
        assert "read-only; name an output folder with -o" in run(*user, "npuprof", use.command, path, status=1).stderr


@each_use
def test_an_empty_environment(use, inputs, expected, tmp_path):
    assert results(use, inputs / use.input, tmp_path, "env", "-i", f"PATH={BIN}") == expected[use]


@pytest.mark.parametrize("command", ["export", "analyse", "report"])
def test_links_to_a_run_and_to_its_parent_count_it_once(command, inputs, tmp_path):
    path = copy_input(inputs, USES["pytorch" if command == "analyse" else "export"], tmp_path / "runs")
    alone = run("npuprof", command, path.parent, "-o", tmp_path / "alone").stdout
    (path.parent / "latest").symlink_to(path.name)
    for number in range(12):
        (path.parent / f"up{number}").symlink_to(".")
    linked = run("npuprof", command, path.parent, "-o", tmp_path / "linked").stdout
    assert linked.count("\n") == alone.count("\n")
    assert contents(tmp_path / "linked") == contents(tmp_path / "alone")


@each_use
def test_a_capture_that_is_still_being_written(use, inputs, expected, tmp_path):
    """No end file, no marker on the last slices, and half a record after the device's log."""
    path = copy_input(inputs, use, tmp_path / "in")
    for file in {*path.rglob("end_info*"), *path.rglob("*.done")}:
        file.unlink()
    (log,) = [*path.rglob("stars_soc.data.*.slice_0"), *path.rglob("hwts.data.*.slice_0")]
    log.write_bytes(log.read_bytes() + log.read_bytes()[:20])
    if use.command == "pack":
        produce(use, path, tmp_path / "packed")
        use, path = USES["export"], tmp_path / "packed/pack.tar.zst"
    found = produce(use, path, tmp_path / "out", status=3)
    operators = [name for name in expected[use] if re.match("op_summary|kernel_det|aicore_inter|report_oper", name)]
    assert operators and all(found[name] == expected[use][name] for name in operators)


def test_reading_a_running_jobs_capture_does_not_disturb_it(tmp_path):
    def names(path, status):
        result = run("npuprof", "report", "--json", "--by=name", path, status=status)
        return result.stdout and {row["name"]: row["count"] for row in json.loads(result.stdout)["operators"]}

    with running(APP, *OPEN, "kernels=3:Early", "pause", "kernels=2:Late", env=preloaded(tmp_path / "run")) as job:
        job.paused()
        eventually(lambda: names(tmp_path / "run", None) == {"Early": 3})
        assert "[unfinished]" in run("npuprof", "export", tmp_path / "run", status=3).stderr
        run("npuprof", "pack", tmp_path / "run", "-o", tmp_path / "pack")
        job.resume()
        job.finish()
    assert names(tmp_path / "pack", 3) == {"Early": 3}
    assert names(one(tmp_path, "run/*/device_0"), 0) == {"Early": 3, "Late": 2}


def test_exported_results_that_went_through_windows(inputs, tmp_path):
    """Of a damaged capture, so that a ledger that went unread would show."""
    path = copy_input(inputs, USES["pytorch"], tmp_path)
    one(path, "*/host/end_info").unlink()
    run("npuprof", "analyse", path, "--shard=0/1", "-o", tmp_path / "tables", status=3)
    assert (tmp_path / "tables/communication_matrix.json").exists()
    (tmp_path / "summary").mkdir()
    (tmp_path / "tables/npuprof_summary.json").rename(tmp_path / "summary/npuprof_summary.json")
    for folder in tmp_path / "tables", tmp_path / "summary":
        before = run("npuprof", "report", "--json", folder, status=3).stdout
        through_windows(folder)
        assert run("npuprof", "report", "--json", folder, status=3).stdout == before


TAIL = b",\"q\" 'x' \\ \t\r\x01;</script>\xe4\xb9\x98\xff\xc3"
TAIL_READ = ",\"q\" 'x' \\ \t\r\x01;</script>乘\ufffd\ufffd"


def spoil_names(path):
    """Every operator, type, group, mark, frame, process and host gets an awkward name."""
    for file in path.rglob("*hash_dic.slice_0"):
        file.write_bytes(file.read_bytes().replace(b"\n", TAIL + b"\n"))
        done = file.with_name(file.name + ".done")
        done.write_text(re.sub(r"filesize:\d+", f"filesize:{file.stat().st_size}", done.read_text()))
    awkward = b'a,\\"b\\"\\n\xff'
    for file in path.rglob("info.json*"):
        if not file.name.endswith(".done"):
            file.write_bytes(re.sub(rb'"(hostname|pid_name)": ?"', lambda m: m[0] + awkward, file.read_bytes()))
    # These keep their length, since records hold it.
    for file in [*path.rglob("torch.*"), *path.rglob("*msproftx.slice_0")]:
        data = (
            file.read_bytes().replace(b"aten::outer", b'a,"\n\r;\\\xff\xc3\x01 ').replace(b"step.py", b's,"\n;\xff\\')
        )
        file.write_bytes(data.replace(b"forward", b'f,"\n\xff\r\\'))


def assert_valid(path):
    if path.suffix == ".pftrace":
        assert read_by_rules(path).slices
    elif path.name.endswith((".db", "_db")):
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                connection.execute(f'SELECT * FROM "{name}"').fetchall()  # decodes each text
    elif path.suffix == ".json":
        read_json(path)
    elif path.suffix in (".csv", ".txt"):
        rows = list(csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), strict=True))
        assert len(set(map(len, rows))) <= 1 or "pipeline_summary" in path.name, path  # that one has a list a row
    elif path.suffix == ".html":
        page = path.read_bytes().decode()
        assert json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>', page, re.S)[1])
    elif path.suffix == ".log":
        assert all(re.fullmatch(r"[^\r]* \d+", line) for line in path.read_bytes().decode().split("\n")[:-1]), path
    else:
        assert path.name == "analyse.done"


@pytest.mark.parametrize("use", [use for use in USES.values() if use.command != "pack"], ids=list(USES)[:-1])
def test_awkward_names_leave_every_output_valid(use, inputs, tmp_path):
    path = copy_input(inputs, use, tmp_path / "in")
    spoil_names(path)
    (tmp_path / "out").mkdir()
    run("sh", "-c", '"$@" >told 2>&1', "sh", *words(use, path, tmp_path / "out"), cwd=tmp_path)
    told = (tmp_path / "told").read_bytes().decode()
    assert told.replace("\n", "").isprintable()
    files = contents(tmp_path / "out")
    for name in files:
        assert_valid(tmp_path / "out" / name)
    assert any(json.dumps(TAIL_READ[:6])[1:-1].encode() in files[name] for name in files if name.endswith(".json"))


def test_awkward_names_survive_export_and_come_back_from_its_tables(inputs, tmp_path):
    path = copy_input(inputs, USES["export"], tmp_path)
    run("npuprof", "export", path, "-o", tmp_path / "plain")
    spoil_names(path)
    run("npuprof", "export", path, "-o", tmp_path / "tables")
    names = {
        row["Op Name"] + TAIL_READ for row in table(tmp_path / "plain", "op_summary") if "hcom" not in row["Op Name"]
    }
    for source in path, tmp_path / "tables":
        answer = json.loads(run("npuprof", "report", "--json", "--by=name", source).stdout)
        assert {row["name"] for row in answer["operators"] if "hcom" not in row["name"]} == names

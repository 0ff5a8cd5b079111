"""The export command: its errors, its files, its dialects, and input that is ordinary but odd."""

# threads: tsan

import csv
import fcntl
import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess

import pytest
from forge import ACL, STAMP, Capture, Export, at
from harness import BIN, ROOT, one, read_json, run, table


def job(count=3, names=None):
    capture = Capture()
    for n, name in enumerate(names or [f"op{n}" for n in range(count)]):
        capture.operator(100 * n + 10, 100 * n + 20.5, name, 1 + n % 7, n, blocks=2)
        capture.tensors(100 * n + 8.1, name, [(0, 2, 1, [3, 4])])
        capture.counters(100 * n + 20, 1 + n % 7, n, 5000, [1000])
    return capture


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def capture(tmp_path):
    return job().write(tmp_path)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return job(9000).write(tmp_path_factory.mktemp("large"))


@pytest.fixture
def reference(capture, tmp_path):
    run("npuprof", "export", capture, "-o", tmp_path / "reference")
    return contents(tmp_path / "reference")


def refusal(*arguments, status=1):
    result = run("npuprof", *arguments, status=status)
    assert result.stderr.count("\n") == 1 and result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("command", ["export", "check"])
def test_a_path_that_is_no_capture(command, tmp_path):
    assert f"{tmp_path}/absent: No such file" in refusal(command, tmp_path / "absent")
    assert f"{tmp_path}: no capture here" in refusal(command, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("host/info.json", "}", "", "not valid JSON: line 1"),
        ("device_0/info.json.0", "{", "[", "not valid JSON"),
        (
            "host/info.json",
            '"platform_version": "5"',
            '"platform_version": "42"',
            "field platform_version is 42, an unknown chip",
        ),
        ("host/info.json", "platform_version", "platform", "field platform_version is missing"),
        ("device_0/info.json.0", '"hwts_frequency": "100"', '"hwts_frequency": "0"', "field hwts_frequency is '0'"),
        ("host/start_info", '"1700', '"x1700', "field collectionTimeBegin is 'x1700"),
        ("device_0/dev_start.log.0", "cntvct", "other", "field cntvct is missing"),
    ],
)
def test_a_broken_side_file_is_named_with_its_field(file, old, new, expected, capture):
    (capture / file).write_text((capture / file).read_text().replace(old, new))
    assert f"{capture / file}: {expected}" in refusal("export", capture)
    assert not (capture / "mindstudio_profiler_output").exists()


@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [
        (["--format", "xml"], 2, "'xml'"),
        (["--fromat", "csv"], 2, "did you mean --format"),
        (["--step", "3-2"], 2, "--step"),
        (["--iteration-id", "1"], 2, "needs --model-id"),
        (["--from", "2s", "--to", "1s"], 2, "later"),
        (["--memory-limit", "12"], 2, "at least 32M"),
        (["--jobs", "0"], 2, "--jobs"),
        (["--step", "1"], 1, "the capture has 0 steps"),
        (["--device", "5"], 1, "no device 5"),
    ],
)
def test_wrong_options(options, status, expected, capture):
    assert expected in refusal("export", capture, *options, status=status)


def test_outputs_land_in_the_capture_and_replace_the_earlier_set(capture):
    raw = {path: path.read_bytes() for path in capture.rglob("*") if path.is_file()}
    folder = capture / "mindstudio_profiler_output"
    folder.mkdir()
    (folder / "op_summary_20200101000000.csv").write_text("the vendor's")
    (folder / "notes.csv").write_text("mine")
    run("npuprof", "export", capture, umask=0)
    tables = [f"{name}_{STAMP}.csv" for name in ("api_statistic", "op_statistic", "op_summary", "task_time")]
    assert sorted(contents(folder)) == sorted([*tables, f"msprof_{STAMP}.json", "diagnostics.json", "notes.csv"])
    assert (folder / tables[0]).stat().st_mode & 0o777 == 0o640
    run("npuprof", "export", capture, "--format", "json")
    assert sorted(contents(folder)) == ["diagnostics.json", f"msprof_{STAMP}.json", "notes.csv"]
    assert all(path.read_bytes() == data for path, data in raw.items())


def test_in_a_chosen_folder_only_the_last_export_is_replaced(capture, tmp_path):
    folder = tmp_path / "out"
    run("npuprof", "export", capture, "-o", folder)
    (folder / "op_summary_20200101000000.csv").write_text("kept by the user")
    run("npuprof", "export", capture, "-o", folder, "--format", "json")
    assert sorted(contents(folder)) == ["diagnostics.json", f"msprof_{STAMP}.json", "op_summary_20200101000000.csv"]


def test_planted_links_are_not_followed(capture, tmp_path):
    victim = tmp_path / "victim"
    victim.mkdir()
    (victim / "file").write_text("precious")
    folder = capture / "mindstudio_profiler_output"
    folder.symlink_to(victim)
    assert "symbolic link" in refusal("export", capture)
    folder.unlink()
    folder.mkdir()
    (folder / f"op_summary_{STAMP}.csv").symlink_to(victim / "file")
    (folder / ".npuprof-partial").symlink_to(victim)
    run("npuprof", "export", capture)
    assert contents(victim) == {"file": b"precious"} and len(table(folder, "op_summary")) == 3


def test_a_read_only_capture_of_another_user_needs_an_output_folder(capture, reference, tmp_path):
    for path in [capture, *capture.rglob("*")]:
        path.chmod(0o555)
    # Root may write anywhere, unless it gives up that right.
    user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if user:
        shutil.chown(capture, 54321)
    assert "read-only; name an output folder with -o" in run(*user, "npuprof", "export", capture, status=1).stderr
    run(*user, "npuprof", "export", capture, "-o", tmp_path / "out")
    assert contents(tmp_path / "out") == reference


def through_windows(capture):
    for path in capture.rglob("*"):
        is_json = path.name.split(".")[0] in ("info", "sample", "start_info", "end_info")
        if path.is_file() and (is_json or re.search(r"\.log|_dic|\.done", path.name)):
            text = json.dumps(json.loads(path.read_text()), indent=2) if is_json else path.read_text()
            path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    return capture


def through_macos(capture):
    for path in list(capture.rglob("*")):
        path.with_name("._" + path.name).write_bytes(b"\0\5\26\7")
    (capture / "host/data/.DS_Store").write_bytes(b"\0")
    return capture


def after_the_vendor(capture):
    for folder in ("host", "device_0"):
        (capture / folder / "sqlite").mkdir()
        (capture / folder / "data/all_file.complete").touch()
    for path in list(capture.glob("*/data/*slice_0")):
        path.with_name(path.name + ".complete").touch()
    (capture / "mindstudio_profiler_log").mkdir()
    return capture


def renamed(capture):
    return capture.rename(capture.with_name("我的 \"run\" 100% 'x' $HOME"))


def linked(capture):
    (capture.parent / "links").mkdir()
    (capture.parent / "links/latest").symlink_to(capture)
    (capture.parent / "links/circle").symlink_to(capture.parent / "links")
    return capture.parent / "links"


def one_of_its_folders(capture):
    return capture / "device_0"


@pytest.mark.parametrize(
    "change", [through_windows, through_macos, after_the_vendor, renamed, linked, one_of_its_folders]
)
def test_ordinary_oddities_change_no_output(change, capture, reference, tmp_path):
    run("npuprof", "export", change(capture), "-o", tmp_path / "out")
    found = contents(tmp_path / "out")
    ledger = json.loads(found.pop("diagnostics.json"))
    assert found == {name: data for name, data in reference.items() if name != "diagnostics.json"}
    assert ledger["findings"] == []


def test_the_same_bytes_whatever_the_threads_memory_and_environment(large, tmp_path):
    formats = ["--format", "csv,json"]
    run("npuprof", "export", large, "-o", tmp_path / "one", "-j1", *formats)
    run(
        "npuprof",
        "export",
        large,
        "-o",
        tmp_path / "many",
        "-j7",
        *formats,
        env={"TZ": "Asia/Shanghai", "LC_ALL": "de_DE.UTF-8"},
    )
    run("env", "-i", BIN / "npuprof", "export", large, "-o", tmp_path / "bare", "--memory-limit=32M", *formats)
    assert contents(tmp_path / "one") == contents(tmp_path / "many") == contents(tmp_path / "bare")
    assert [row["Op Name"] for row in table(tmp_path / "many", "op_summary")] == [f"op{n}" for n in range(9000)]
    assert sum(event["ph"] == "f" for event in read_json(one(tmp_path / "many", "msprof_*.json"))) == 9000


def test_two_exports_at_once(large, tmp_path):
    run("npuprof", "export", large, "-o", tmp_path / "alone")
    both = [
        subprocess.Popen([BIN / "npuprof", "export", large, "-o", tmp_path / "out"], stdout=subprocess.DEVNULL)
        for _ in range(3)
    ]
    assert [process.wait() for process in both] == [0, 0, 0]
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_a_full_disk_leaves_the_earlier_export(large, capture, reference, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = run("npuprof", "export", large, "-o", tmp_path / "reference", status=1, preexec_fn=limit)
    assert f"cannot write {tmp_path}/reference/msprof_{STAMP}.json: File too large" in result.stderr
    assert contents(tmp_path / "reference") == reference


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_export_leaves_nothing_under_a_final_name(number, large, tmp_path):
    folder = tmp_path / "out"
    for _ in range(50):
        shutil.rmtree(folder, ignore_errors=True)
        process = subprocess.Popen(
            [BIN / "npuprof", "export", large, "-o", folder, "-j1"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not (folder / f".npuprof-partial/msprof_{STAMP}.json").exists():
            pass
        process.send_signal(signal.SIGSTOP)
        caught = (folder / f".npuprof-partial/msprof_{STAMP}.json").exists() and not (
            folder / ".npuprof-partial/diagnostics.json"
        ).exists()
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        status = process.wait()
        if caught:
            break
    assert caught and status == -number
    assert os.listdir(folder) == ([] if number == signal.SIGINT else [".npuprof-partial"])
    run("npuprof", "export", large, "-o", folder)
    run("npuprof", "export", large, "-o", tmp_path / "whole")
    assert contents(folder) == contents(tmp_path / "whole")


def test_a_terminal_shows_progress_during_a_long_wait(capture, tmp_path):
    (tmp_path / "out").mkdir()
    lock = os.open(tmp_path / "out", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [BIN / "npuprof", "export", capture, "-o", tmp_path / "out"], stdout=subprocess.DEVNULL, stderr=terminal
    )
    shown = os.read(screen, 200)
    os.close(lock)
    assert process.wait() == 0 and re.match(rb"\r\[[# ]+\] +\d+% reading", shown)


NAMES = ['a,b"c', "tab\there\rback\\slash", "=cmd()", "乘法", "x" * 70_000, b"bad\xff\xc3"]
READ_AS = [*NAMES[:-1], "bad\ufffd\ufffd"]


def test_any_name_leaves_every_output_valid(tmp_path):
    result = Export(job(names=NAMES), tmp_path)
    with one(result.folder, "op_summary_*.csv").open(newline="", encoding="utf-8") as file:
        assert [row["Op Name"] for row in csv.DictReader(file)] == READ_AS
    assert [e["name"] for e in result.timeline() if "Task Id" in e.get("args", {})] == READ_AS
    assert result.finding("spreadsheet-formula")["found"] == "=cmd()"


def test_the_plain_dialect(tmp_path):
    capture = job(names=["=cmd()", "a,b"])
    capture.call(ACL, "aclSync", 300, 301)
    capture.call(ACL, "aclSync", 310, 313)
    result = Export(capture, tmp_path, "--dialect", "plain")
    first, second = result.table("op_summary")
    assert (first["Op Name"], second["Op Name"], first["Input Shapes"], first["Model ID"]) == (
        "'=cmd()",
        "a,b",
        "3,4",
        "N/A",
    )
    assert (first["Task Start Time(ns)"], first["Task Duration(ns)"], first["aicore_time(ns)"]) == (
        str(at(10)),
        "10500",
        "2500",
    )
    assert (first["Task Wait Time(ns)"], second["Task Wait Time(ns)"]) == ("N/A", "89500")
    assert list(result.table("api_statistic")[0].values())[2:] == [
        "aclSync",
        "4000",
        "2",
        "2000",
        "1000",
        "3000",
        "1000000",
    ]
    assert not any(
        b"\t" in data or b"(us)" in data for name, data in contents(result.folder).items() if name.endswith(".csv")
    )


def test_tables_as_json_hold_what_the_csv_does(tmp_path):
    capture = job(names=NAMES[:1] + NAMES[2:]).write(tmp_path)
    rows = Export(capture, tmp_path).table("op_summary")
    objects = read_json(one(Export(capture, tmp_path, "--summary-format=json").folder, "op_summary_*"))
    assert [{key: str(value) for key, value in row.items()} for row in objects] == [
        {key: value.rstrip("\t") for key, value in row.items()} for row in rows
    ]
    assert objects[0]["Task Duration(us)"] == 10.5


def test_every_code_is_documented_with_its_severity():
    kinds = re.findall(r'X\(\w+, "([a-z-]+)", (\w+)\)', (ROOT / "parser/capture/ledger.h").read_text())
    page = (ROOT / "docs/diagnostics.md").read_text()
    damage, warnings, routine = re.split("## (?:Damage|Warnings|Information)", page)[1:]
    documented = [
        (code, severity)
        for text, severity in ((damage, "DAMAGE"), (warnings, "WARNING"), (routine, "INFO"))
        for code in re.findall(r"^\| `([a-z-]+)` \|", text.split("\n## ")[0], re.M)
    ]
    assert sorted(documented) == sorted(kinds)

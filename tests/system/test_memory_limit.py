"""Commands stay within --memory-limit on inputs that need more, give the same results, and say so if they cannot."""

import json

import pytest
from harness import BIN, SANITIZE, run

pytestmark = pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer's own memory is many times the limit")

LIMIT_MIB = 40
TITLES = "Op Name,OP Type,Task Start Time(us),Task Duration(us),Input Shapes\n"
NAMES = 60_000


def write_table(path, rows, name, duration_us=5, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding=encoding) as file:
        file.write(TITLES)
        file.writelines(f"{name(n)},Type{n % 7},{10**15 + 10 * n}.5,{duration_us},{n}\n" for n in range(rows))
    return path


def long_name(n):
    return f"model/{'block/' * 20}kernel_{n}"


def limited(tmp_path, *arguments):
    """The result of a command under the limit, and its peak in MiB. A child of Python would count Python's too."""
    command = [BIN / "npuprof", *arguments, f"--memory-limit={LIMIT_MIB}M"]
    result = run("time", "-f", "%M", "-o", tmp_path / "peak", *command, env={"TMPDIR": str(tmp_path)})
    return result, int((tmp_path / "peak").read_text()) / 1024


def within_limit(tmp_path, *arguments):
    """On overloaded cores a file's pages may be dropped late. What is held in memory is past the limit every time."""
    for _ in range(4):
        result, peak_mib = limited(tmp_path, *arguments)
        if peak_mib <= LIMIT_MIB:
            return result.stdout
        assert "past --memory-limit" in result.stderr or peak_mib < LIMIT_MIB + 1
    pytest.fail(f"the peak was {peak_mib} MiB")


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("names") / "names.csv", NAMES, long_name)


def test_diff_of_many_names(names, tmp_path):
    arguments = ["diff", names, write_table(tmp_path / "slower.csv", NAMES, long_name, duration_us=6), "--by=name"]
    assert within_limit(tmp_path, *arguments) == run("npuprof", *arguments).stdout


@pytest.mark.parametrize(("program", "status"), [(["npuprof", "record"], 2), (["msprof"], 255)])
def test_the_export_after_a_collection(tmp_path, program, status):
    """Past the limit the model needs a temporary file, so a folder that cannot have one shows that the limit holds."""
    job = ["npuprof-sim", "run", "--steps=600", "--rush"]
    nowhere = {"TMPDIR": str(tmp_path / "absent")}
    limited = run(*program, f"--output={tmp_path}/a", "--memory-limit=32M", *job, env=nowhere, status=None)
    assert "absent" in limited.stdout + limited.stderr
    refused = run(*program, f"--output={tmp_path}/b", "--memory-limit=1M", *job, status=status)
    assert "at least 32M" in refused.stderr and not (tmp_path / "b").exists()


def test_a_page_of_many_names(names, tmp_path):
    within_limit(tmp_path, "report", names, "--html", tmp_path / "limited.html")
    run("npuprof", "report", names, "--html", tmp_path / "free.html")
    assert (tmp_path / "limited.html").read_bytes() == (tmp_path / "free.html").read_bytes()


def test_ranks_with_many_names(tmp_path):
    for rank in range(2):
        write_table(tmp_path / f"rank_{rank}" / "op_summary_1.csv", NAMES // 3, long_name, duration_us=3 + rank)
    report = json.loads(within_limit(tmp_path, "report", tmp_path, "--by=name", "--show=operators", "--json"))
    totals = {row["name"]: (row["count"], row["total_us"]) for row in report["operators"]}
    assert totals == {long_name(n): (2, 7) for n in range(NAMES // 3)}


def test_ranks_with_many_steps(tmp_path):
    steps = 40_000
    for rank in range(2):
        (tmp_path / f"rank_{rank}").mkdir()
        rows = "".join(f"{n},k,K,{10**15 + 10 * n}.5,{3 + rank}\n" for n in range(steps))
        (tmp_path / f"rank_{rank}" / "kernel_details.csv").write_text(
            "Step Id,Name,Type,Start Time(us),Duration(us)\n" + rows
        )
    report = json.loads(within_limit(tmp_path, "report", tmp_path, "--show=rank_steps", "--json"))
    found = sorted((row["rank"], row["step"], row["compute_us"]) for row in report["rank_steps"])
    assert found == [(rank, n, 3 + rank) for rank in range(2) for n in range(steps)]


def test_a_query_of_many_small_ranks(tmp_path):
    for rank in range(60):
        write_table(tmp_path / f"rank_{rank}" / "op_summary_1.csv", 1500, long_name, duration_us=1 + rank)
    rows = within_limit(tmp_path, "sql", tmp_path, "select count(*) n from kernels", "--csv")
    assert rows.split() == ["n", "90000"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_that_is_larger_than_the_limit(tmp_path, encoding):
    path = write_table(tmp_path / "wide.csv", 10_000, lambda _: "k" * 4500, encoding=encoding)
    assert within_limit(tmp_path, "sql", path, "select count(*) n from kernels", "--csv").split() == ["n", "10000"]


def test_a_query_with_a_long_result_and_a_large_table_of_its_own(tmp_path):
    path = write_table(tmp_path / "small.csv", 300, long_name)
    made = "create table pairs as select a.name || b.name || a.name || b.name pair from kernels a, kernels b"
    lines = within_limit(tmp_path, "sql", path, made + "; select pair from pairs order by pair desc").splitlines()
    assert sum("model/block" in line for line in lines) == 300 * 300


def test_a_limit_that_cannot_be_held_is_told(tmp_path):
    """A row is in memory as a whole, and more than once."""
    path = write_table(tmp_path / "row.csv", 1, lambda _: "k" * (24 << 20))
    result, peak_mib = limited(tmp_path, "sql", path, "select count(*) n from kernels", "--csv")
    assert peak_mib > LIMIT_MIB and f"past --memory-limit {LIMIT_MIB}M" in result.stderr
    assert result.stdout.split() == ["n", "1"]

"""npuprof sql, the same tables from Python, and sweeps."""

import csv
import json
import os
import re
from collections import Counter
from decimal import Decimal

import pytest
from harness import ROOT, SANITIZE, run
from reports import answers, columns, kernel, record, record_rank, write_kernels
from scripts import python
from simulation import duration_ns

START_NS = 1_767_225_600_000_000_000


def rows(path, query, *options, status=0):
    return json.loads(run("npuprof", "sql", path, query, "--json", *options, status=status).stdout)["rows"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql") / "job"
    return folder, record(folder, "--devices", 2, "--steps", 4, "--fault", "layout")


@pytest.fixture
def small(tmp_path):
    kernels = [kernel("=a", 0.001, 2.5, shapes="8,8"), kernel("bé", 10, 1), kernel("bé", 20, 3)]
    return write_kernels(tmp_path / "op_summary.csv", kernels)


def test_kernels_are_those_that_ran(job):
    folder, truth = job
    found = rows(folder, "select device, step, name, duration_ns from kernels")
    ran = truth.kernels()
    assert Counter(columns(found, "device", "step", "name")) == Counter(columns(ran, "device", "step", "name"))
    assert sum(row["duration_ns"] for row in found) == pytest.approx(sum(map(duration_ns, ran)), rel=1e-4)


def test_a_join_finds_each_launch_as_a_scan_does(job):
    query = "select count(*) n, sum(c.start_ns % 1000) s from kernels k cross join calls c on {} = k.call_id"
    indexed, scanned = (rows(job[0], query.format(side)) for side in ("c.id", "+c.id"))
    assert indexed == scanned and indexed[0]["n"] == len(job[1].kernels())
    same_type = "select count(*) n from kernels a join kernels b using (type)"
    assert rows(job[0], same_type)[0]["n"] == sum(n * n for n in Counter(t["type"] for t in job[1].kernels()).values())


@pytest.mark.parametrize("column", ["type", "input_shapes", "layer", "aic_mac_time_ns"])
def test_groups_are_those_of_sqlites_own_sorter(job, column):
    query = "select {0} k, count(*) n, sum(duration_ns) ns from kernels group by {0}"
    ours, sqlites = (rows(job[0], query.format(side)) for side in (column, f"+{column}"))
    assert ours == sqlites and len(ours) > 3


def test_a_column_alone_has_the_values_that_it_has_among_all(job):
    whole = rows(job[0], "select * from kernels")
    for column in "blocks", "input_shapes", "framework_operator_id", "aic_mac_time_ns":
        assert rows(job[0], f"select {column} from kernels") == [{column: row[column]} for row in whole]


def test_the_instants_of_sections_join_with_those_of_kernels(job):
    query = """select count(*) n from kernels k join steps s on k.device = s.device and k.step = s.step
               where k.start_ns between s.start_ns and s.start_ns + s.duration_ns"""
    assert rows(job[0], query)[0]["n"] == len(job[1].kernels())


def test_several_ranks_have_the_sections_of_each(tmp_path):
    for rank in range(2):
        record_rank(tmp_path, rank, 2, "--steps", 3)
    query = """select rank, count(*) steps,
               min(start_ns) <= (select min(start_ns) from kernels k where k.rank = s.rank) first,
               max(start_ns) > (select min(start_ns) from kernels) last from steps s group by rank"""
    assert rows(tmp_path, query) == [{"rank": rank, "steps": 3, "first": 1, "last": 1} for rank in range(2)]
    assert rows(tmp_path, "select count(*) n from schema where table_name = 'layers' and column_name = 'rank'") == [
        {"n": 1}
    ]


def test_the_manuals_queries(job):
    block = re.search(r"```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.DOTALL)[1]
    queries = block.split("\n\n")
    assert len(queries) == 10
    for query in queries:
        assert rows(job[0], "/* */" + query), query


def test_every_table_of_the_schema_can_be_read(job):
    schema = json.loads(run("npuprof", "sql", job[0], "--schema", "--json").stdout)["rows"]
    names = {row["table_name"] for row in schema}
    assert {"kernels", "calls", "report_calls", "findings", "steps", "marks"} <= names
    script = "".join(f"select * from {name} limit 2;\n" for name in names)
    assert run("npuprof", "sql", job[0], input=script).stdout.count("Rows") == len(names)
    steps = answers("report", job[0])["steps"]
    assert [row["duration_ns"] for row in rows(job[0], "select * from steps")] == [
        1000 * row["duration_us"] for row in steps
    ]


def test_values_keep_their_types_and_digits(small):
    query = "select name, start_ns, input_shapes, 1e-7 tiny, 1 a, 2.5 a from kernels limit 2"
    assert rows(small, query)[1] == {
        "name": "bé", "start_ns": START_NS + 10_000, "input_shapes": None, "tiny": 1e-7, "a": 1, "a:1": 2.5,
    }  # fmt: skip
    table = list(csv.reader(run("npuprof", "sql", small, query, "--csv").stdout.splitlines()))
    assert table[1][:3] == ["'=a", str(START_NS + 1), "8,8"] and table[2][2] == ""
    assert "cannot tell its calls" in run("npuprof", "sql", small, "select * from calls").stderr


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("delete from kernels", "may not be modified"),
        ("attach 'made.db' as other", "too many attached"),
        ("vacuum into 'made.db'", "too many attached"),
        ('select "nmae" from kernels', "no such column"),
        ("select * from runs", "no section runs"),
    ],
)
def test_a_query_writes_nothing_and_a_wrong_one_is_told(small, query, cause):
    assert cause in run("npuprof", "sql", small, query, cwd=small.parent, status=1).stderr
    assert list(small.parent.iterdir()) == [small]


def test_ranks(tmp_path):
    truths = [record_rank(tmp_path, rank, 2) for rank in range(2)]
    found = rows(tmp_path, "select rank, count(*) n from kernels group by 1")
    assert columns(found, "rank", "n") == [(rank, len(truth.kernels())) for rank, truth in enumerate(truths)]
    assert columns(rows(tmp_path, "select rank from ranks order by 1"), "rank") == [(0,), (1,)]


def test_plain_json_has_nulls(small):
    for command, inputs, key in [
        ("report", [small], "operators"),
        ("diff", [small] * 2, "changes"),
        ("merge", [small], "runs"),
    ]:
        assert answers(command, *inputs)[key][0]["name"] == "N/A"
        plain = run("npuprof", command, *inputs, "--json", "--dialect", "plain").stdout
        assert json.loads(plain)[key][0]["name"] is None and '"N/A"' not in plain


@pytest.fixture
def sweep(tmp_path):
    """A call of `two` is two tasks that overlap: 3 + batch microseconds from the first start to the last end."""
    for batch in (4, 16, 128):
        one = [kernel("a", 1000 * call, batch) for call in range(10)]
        two = [kernel(name, 1000 * call + at, batch) for call in range(10) for name, at in (("x", 0), ("y", 3))]
        write_kernels(tmp_path / f"runs/one_b{batch}/op_summary.csv", one)
        write_kernels(tmp_path / f"runs/two_best_b{batch}/op_summary.csv", two)
    (tmp_path / "runs/one_b4.log").write_text("a log\n")
    (tmp_path / "runs/plots_b1").mkdir()
    return tmp_path / "runs"


def test_a_sweep(sweep):
    table = answers("merge", sweep, "--pattern", "{impl}_b{batch}", "--rows", "batch", "--columns", "impl")["sweep"]
    assert table == [{"batch": batch, "one": batch, "two_best": batch + 3} for batch in (4, 16, 128)]
    ratios = answers("merge", sweep, "--pattern", "{impl}_b{batch}", "--baseline", "one")["sweep"]
    assert ratios[0] == {"batch": 4, "one": 1, "two_best": Decimal("1.75")}
    (sweep / "one_b16/op_summary.csv").write_text("Op Name\n\0")
    assert answers("merge", sweep, "--pattern", "{impl}_b{batch}", status=3)["sweep"][1]["one"] == "N/A"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["{impl}_x{batch}"], "is named like"),
        (["{impl}_b{batch"], "without a name and a }"),
        (["{impl}_b{batch}", "--rows", "size"], "has no field {size}"),
        (["{impl}_b{batch}", "--baseline", "torch"], "none of the columns"),
    ],
)
def test_a_wrong_sweep(sweep, options, cause):
    assert cause in run("npuprof", "merge", sweep, "--pattern", *options, status=1).stderr


def test_python(tmp_path, small, sweep):
    script = f"""
    import npuprof
    with npuprof.open("op_summary.csv") as profile:
        kernels = profile.table("kernels")
        assert profile.sql("select sum(duration_ns) ns, null n, 0.5 r from kernels") == [dict(ns=6500, n=None, r=0.5)]
        assert profile.sql("select * from kernels where 0") == []
        report = profile.report()
        assert report["overview"][0]["operators"] == 3 and "&lt;script" in report._repr_html_()
        try:
            profile.table("kernel")
            raise SystemExit("no error")
        except npuprof.Error as error:
            assert "did you mean kernels" in str(error)
    assert [row["start_ns"] + row["duration_ns"] - {START_NS} for row in kernels] == [2501, 11000, 23000]
    assert kernels[-1]["name"] == "bé" and len(kernels[1:]) == 2
    row = npuprof.read_table("op_summary.csv")[0]
    assert str(row["Task Start Time(us)"] + row["Task Duration(us)"]) == "1767225600000002.501"
    slower = npuprof.diff("runs/one_b4", "runs/one_b16", fail_above=5)
    assert "300.0% longer" in slower["overview"][0]["regression"]
    assert npuprof.merge("runs", pattern="{{impl}}_b{{batch}}")[0] == dict(batch=4, one_ns=4000, two_best_ns=7000)
    assert npuprof.merge(dict(x="runs/one_b4"), wide="total")[0]["x_ns"] == 40000
    """
    python(tmp_path, script)


def test_rows_of_several_batches_keep_their_order(tmp_path, small):
    script = """
    import npuprof
    count = "with recursive n(i) as (select 0 union all select i + 1 from n where i < 69999)"
    rows = npuprof.open("op_summary.csv").sql(count + " select i, nullif(i % 3, 0) r, 'nämé of ' || i t from n")
    assert rows == [dict(i=i, r=i % 3 or None, t=f"nämé of {i}") for i in range(70000)]
    """
    python(tmp_path, script)


@pytest.mark.skipif(bool(SANITIZE), reason="the other libraries are not instrumented")
def test_pyarrow_polars_duckdb_and_pandas_take_the_columns(job, small):
    prefix = os.environ.get("NPUPROF_DATAFRAMES")
    if not prefix:
        pytest.skip("NPUPROF_DATAFRAMES names no Python with those libraries")
    script = """
import json, sys, duckdb, npuprof, pandas, polars, pyarrow
profile = npuprof.open(sys.argv[1])
kernels = profile.table("kernels")
profile.close()
table = pyarrow.table(kernels)
table.validate(full=True)
names = ["name", "start_ns", "duration_ns"]
assert table.to_pylist() == polars.DataFrame(kernels).to_dicts() == list(kernels)
assert duckdb.sql("select * from kernels").fetchall() == [tuple(row.values()) for row in kernels]
assert table.to_pandas()[names].to_dict("records") == table.select(names).to_pylist()
assert pyarrow.table(npuprof.open(sys.argv[1]).sql("select name from kernels where 0")).shape == (0, 1)
del kernels
print(json.dumps(table.select(names).to_pylist()))
"""

    def through_arrow(path):
        env = {"PYTHONPATH": f"{ROOT}/tools/python"}
        return json.loads(run(f"{prefix}/bin/python", "-B", "-c", script, path, env=env).stdout)

    assert through_arrow(small)[0] == {"name": "=a", "start_ns": START_NS + 1, "duration_ns": 2500}
    assert Counter(row["name"] for row in through_arrow(job[0])) == Counter(task["name"] for task in job[1].kernels())

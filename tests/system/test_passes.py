"""Several metric groups are recorded in passes, and read as one run. Each pass's own op_summary is the judge."""

import json
import shutil

import pytest
from harness import ns, one, run, table

JOB = "npuprof-sim run --steps 2 --layers 1"
COMMON = ["PipeUtilization", "ArithmeticUtilization", "Memory", "MemoryL0", "ResourceConflictRatio", "MemoryUB"]
THREE = "PipeUtilization,ArithmeticUtilization,MemoryUB"


def record(folder, metrics, script=JOB, *flags, status=0):
    """The script has the number of its pass in $n."""
    counted = f'echo >> "$0"; n=$(wc -l < "$0"); {script}'
    command = ["--aic-metrics", metrics, *flags, "--", "sh", "-c", counted, folder / "runs"]
    return run("npuprof", "record", "-o", folder / "out", *command, status=status)


def passes(folder):
    listed = one(folder, "out/PASSES_*/npuprof_passes.json")
    return {item["group"]: listed.parent / item["folder"] for item in json.loads(listed.read_text())["passes"]}


def summary(folder):
    rows = [row for output in folder.glob("PROF_*/mindstudio_profiler_output") for row in table(output, "op_summary")]
    return in_order([row for row in rows if row["Task Type"].startswith(("AI_", "MIX_"))], "Device_id", "Op Name")


def in_order(rows, device, name):
    """The runs of each kernel, which tables have by start."""
    runs = {}
    for row in rows:
        runs.setdefault((int(row[device]), row[name]), []).append(row)
    return runs


def kernels(folder):
    result = run("npuprof", "sql", folder / "out", "select * from kernels order by start_ns", "--json", status=None)
    return in_order(json.loads(result.stdout)["rows"], "device", "name")


def report(path, *flags):
    return json.loads(run("npuprof", "report", path, "--json", *flags).stdout)


def check_counters(joined, own, earlier=()):
    """Returns how many values other than 0 agree. Times and cycles of later passes are not taken."""
    agreeing = 0
    for key, rows in own.items():
        for row, kernel in zip(rows, joined[key]):
            for title in row.keys() - set(earlier):
                name = title.split("(")[0]
                if "time" in name or "cycles" in name or name not in kernel or row[title] == "N/A":
                    continue
                if row["Task Type"] != "AI_CPU":
                    assert kernel[name] == pytest.approx(float(row[title]), abs=0.0006), (key, name)
                    agreeing += kernel[name] != 0
    return agreeing


@pytest.mark.parametrize(
    ("chip", "groups"),
    [
        ("910b", [*COMMON, "L2Cache", "MemoryAccess"]),
        ("310p", COMMON),
        ("310b", [*COMMON, "L2Cache", "PipelineExecuteUtilization"]),
    ],
)
def test_all_is_the_groups_of_the_chip_with_the_times_of_the_first(tmp_path, chip, groups):
    record(tmp_path, "all", f"{JOB} --chip {chip}")
    assert list(passes(tmp_path)) == groups and (tmp_path / "runs").read_text() == "\n" * len(groups)
    joined = kernels(tmp_path)
    earlier = set()
    for group, folder in passes(tmp_path).items():
        own = summary(folder)
        # The 310B counts no conflicts.
        assert check_counters(joined, own, earlier) > 10 or (chip, group) == ("310b", "ResourceConflictRatio")
        earlier |= next(iter(own.values()))[0].keys()
    for key, rows in summary(passes(tmp_path)["PipeUtilization"]).items():
        assert [(kernel["start_ns"], kernel["duration_ns"]) for kernel in joined[key]] == [
            (ns(row["Task Start Time(us)"]), ns(row["Task Duration(us)"])) for row in rows
        ]


def test_custom_events_stay_one_group(tmp_path):
    record(tmp_path, "Custom:0x8,0xc,Memory,Custom:84,0x9")
    assert list(passes(tmp_path)) == ["Custom:0x8,0xc", "Memory", "Custom:84,0x9"]
    assert all(check_counters(kernels(tmp_path), summary(folder)) > 10 for folder in passes(tmp_path).values())


def test_one_group_is_an_ordinary_capture(tmp_path):
    record(tmp_path, "Custom:0x8,0xc")
    assert one(tmp_path, "out/*").name.startswith("PROF_")


def test_each_rank_is_joined_with_its_own_captures(tmp_path):
    script = f"for rank in $((n % 2)) $((1 - n % 2)); do {JOB} --rank $rank --ranks 2; done"
    record(tmp_path, "Memory,L2Cache", script)
    joined = kernels(tmp_path)
    assert {device for device, _ in joined} == {0, 1}
    assert all(check_counters(joined, summary(folder)) > 10 for folder in passes(tmp_path).values())


def test_captures_that_nothing_tells_apart_are_not_joined(tmp_path):
    record(tmp_path, "Memory,L2Cache", f"{JOB} && if [ $n = 2 ]; then {JOB}; fi")
    assert "2_L2Cache has 2 captures of these devices" in run("npuprof", "report", tmp_path / "out").stdout.replace(
        "\n ", ""
    )


def test_the_roofline_has_each_figure_from_its_pass_and_none_twice(tmp_path):
    record(tmp_path, "PipeUtilization,MemoryUB,Memory,L2Cache,ResourceConflictRatio,MemoryL0")
    joined = report(tmp_path / "out")["roofline"]
    for group, column in [
        ("MemoryUB", "ub_gigabytes_per_second"),
        ("L2Cache", "l2_hit_percent"),
        ("ResourceConflictRatio", "conflict_percent"),
        ("MemoryL0", "l0_gigabytes_per_second"),
    ]:
        own = {(row["name"], row["shapes"]): row[column] for row in report(passes(tmp_path)[group])["roofline"]}
        assert any(value not in (0, "N/A") for value in own.values())
        assert {(row["name"], row["shapes"]): row[column] for row in joined} == pytest.approx(own, rel=0.01)


def test_a_shorter_pass_is_joined_as_far_as_it_goes_and_dilutes_no_mean(tmp_path):
    record(tmp_path, "PipeUtilization,ArithmeticUtilization", "npuprof-sim run --layers 1 --steps $((3 - n))")
    text = " ".join(run("npuprof", "report", tmp_path / "out").stdout.split())
    assert "Pass 2 (ArithmeticUtilization) parts from the first at kernel" in text and "where it ran nothing" in text
    joined, own = kernels(tmp_path), summary(passes(tmp_path)["ArithmeticUtilization"])
    assert check_counters(joined, own) > 10
    assert all(kernel["aiv_vector_fops"] is None for key in own for kernel in joined[key][len(own[key]) :])
    updates = [row for row in report(tmp_path / "out")["roofline"] if row["type"] == "ApplyAdamW"]
    assert updates and all(row["count"] == 2 for row in updates)
    for row in updates:
        assert row["flop"] == pytest.approx(float(own[0, row["name"]][0]["aiv_vector_fops"]), abs=1)


def test_nothing_is_joined_after_the_first_kernel_that_differs(tmp_path):
    record(tmp_path, "PipeUtilization,ArithmeticUtilization", "npuprof-sim run --steps 1 --layers $n")
    first, second = (summary(folder) for folder in passes(tmp_path).values())
    joined = kernels(tmp_path)
    counted = {key for key, runs in joined.items() if runs[0]["aic_cube_fops"] is not None}
    assert any("layers.0/attention" in name for _, name in counted)
    assert not any("Gradients" in name or "optimizer" in name for _, name in counted)
    assert check_counters(joined, {key: second[key] for key in counted}) > 5 and check_counters(joined, first) > 10
    assert "layers.1" in run("npuprof", "report", tmp_path / "out").stdout


def test_a_pass_that_lost_kernels_joins_no_stream_that_differs(tmp_path):
    record(tmp_path, "PipeUtilization,ArithmeticUtilization")
    log = one(passes(tmp_path)["ArithmeticUtilization"], "PROF_*/device_0/data/stars_soc.data.*.slice_0")
    log.chmod(0o600)
    log.write_bytes(log.read_bytes()[: log.stat().st_size // 2 + 1])
    assert "(ArithmeticUtilization) lost data" in " ".join(run("npuprof", "report", tmp_path / "out").stdout.split())
    assert all(kernel["aic_cube_fops"] is None for runs in kernels(tmp_path).values() for kernel in runs)


def test_a_failed_pass_stops_the_rest_and_gives_its_status(tmp_path):
    result = record(tmp_path, THREE, f"{JOB}; exit $((n == 2 ? 7 : 0))", status=7)
    assert "from MemoryUB on are not run" in result.stderr
    assert list(passes(tmp_path)) == ["PipeUtilization", "ArithmeticUtilization"]


def test_a_signal_stops_the_rest_even_if_the_program_ends_well(tmp_path):
    record(tmp_path, THREE, f"trap 'exit 0' TERM; {JOB}; kill $PPID; while sleep 0.01; do :; done")
    assert list(passes(tmp_path)) == ["PipeUtilization"]


def test_a_program_without_a_capture_runs_once(tmp_path):
    assert "no capture" in record(tmp_path, "all", "true").stderr
    assert (tmp_path / "runs").read_text() == "\n" and not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("metrics", "flags", "cause"),
    [
        ("Memory,PipeUtilisation", [], "did you mean PipeUtilization?"),
        ("Memory,Memory", [], "Memory twice"),
        ("Memory,", [], "group 2 is empty"),
        ("all", ["--delay", "1"], "--steps"),
        ("all", ["--aic-mode", "sample-based"], "task-based"),
    ],
)
def test_bad_flags_run_nothing(tmp_path, metrics, flags, cause):
    assert cause in record(tmp_path, metrics, JOB, *flags, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_missing_pass_is_noted_and_a_bad_list_is_an_error(tmp_path):
    record(tmp_path, THREE)
    run("npuprof", "diff", tmp_path / "out", passes(tmp_path)["MemoryUB"])
    shutil.rmtree(passes(tmp_path)["ArithmeticUtilization"])
    assert "Pass 2 (ArithmeticUtilization) is not joined" in " ".join(
        run("npuprof", "report", tmp_path / "out").stdout.split()
    )
    assert check_counters(kernels(tmp_path), summary(passes(tmp_path)["MemoryUB"])) > 10
    listed = one(tmp_path, "out/*/npuprof_passes.json")
    for text, cause in [
        ('{"version": 2}', "its version is not 1"),
        ('{"version": 1, "passes": [{"group": "Memory", "folder": ".."}]}', "pass 1 needs"),
        ("{", "line 1"),
    ]:
        listed.write_text(text)
        assert f"npuprof_passes.json: {cause}" in run("npuprof", "report", tmp_path / "out", status=1).stderr

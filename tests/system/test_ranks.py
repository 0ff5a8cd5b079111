"""Many ranks: who is slow, clocks, the merged timeline, and sharing the work. threads: tsan"""

import json
import os
import random
import shutil

import pytest
from harness import SANITIZE, ns, one, run
from reports import collective, columns, kernel, record, record_rank, report, write_kernels
from torch_records import Recorder, settings
from traces import read_by_rules

RANKS = 4
SUMMARY = "npuprof_summary.json"


def record_job(parent, *job, ranks=RANKS):
    return [record_rank(parent, rank, ranks, "--steps", 6, "--layers", 2, *job) for rank in range(ranks)]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    parent = tmp_path_factory.mktemp("ranks")
    record_job(parent)
    return parent


def test_a_healthy_job_has_no_findings(healthy):
    answer = report(healthy)
    assert answer["findings"] == []
    assert columns(answer["ranks"], "rank", "steps", "capture") == [(rank, 6, "whole") for rank in range(RANKS)]
    for rank in range(RANKS):
        alone, keys = report(healthy / f"node{rank}"), ("step", "duration_us", "compute_us", "exposed_us", "idle_us")
        own = [row for row in answer["rank_steps"] if row["rank"] == rank]
        assert columns(own, *keys) == columns(alone["steps"], *keys)
    assert "section of one rank" in run("npuprof", "report", healthy, "--show", "gaps", status=1).stderr
    assert {row["step"] for row in report(healthy, "--skip-steps", 4)["rank_steps"]} == {5, 6}


def test_the_slow_rank_and_how_long_the_others_waited(tmp_path):
    truths = record_job(tmp_path, "--fault", "slow-rank", "--faulty-rank", 2)
    answer = report(tmp_path)
    assert columns(answer["findings"], "code", "rank") == [("slow-rank", 2)]
    starts = [[line["start"]["ns"] - truth.job["start_ns"] for line in truth.select("collective")] for truth in truths]
    waits = [sum(max(each) - each[rank] for each in zip(*starts, strict=True)) for rank in range(RANKS)]
    assert [ns(row["waited_us"]) for row in answer["ranks"]] == pytest.approx(waits, abs=2000)
    assert ns(answer["ranks"][2]["awaited_us"]) == pytest.approx(sum(waits) / (RANKS - 1), abs=2000)


def test_a_slow_rank_is_named_although_collectives_queue_behind_a_slow_link(tmp_path):
    record_job(tmp_path, "--layers", 4, "--fault", "slow-rank", "--fault", "slow-link", "--faulty-rank", 1)
    answer = report(tmp_path)
    assert columns(answer["findings"], "code", "rank") == [("slow-link", "N/A"), ("slow-rank", 1)]
    assert answer["ranks"][1]["last_percent"] < 60


def test_the_devices_of_one_process_are_ranks(tmp_path):
    record(tmp_path / "run", "--devices", 3, "--steps", 6, "--fault", "slow-rank", "--faulty-rank", 1)
    assert columns(report(tmp_path / "run")["findings"], "code", "rank", "device") == [("slow-rank", 1, 1)]


@pytest.mark.parametrize(
    ("fault", "rank", "subject"),
    [
        ("slow-link", "N/A", "1-2"),
        ("host-stall", 1, "aclopCompileAndExecute"),
        ("leak", 1, "Gelu"),
    ],
)
def test_another_fault_is_named_with_its_rank(tmp_path, fault, rank, subject):
    record_job(tmp_path, "--fault", fault, "--faulty-rank", 1, ranks=3)
    (finding,) = report(tmp_path)["findings"]
    assert (finding["code"], finding["rank"]) == (fault, rank)
    assert subject in finding["subject"]


@pytest.mark.parametrize(("mode", "faulty"), [("eager", 2), ("graph", 0)])
def test_a_clock_90_s_ahead_that_drifts_on_a_rank_that_began_later(tmp_path, mode, faulty):
    job = ["--steps", 16, "--layers", 1, "--mode", mode, "--fault", "clock-offset", "--faulty-rank", faulty]
    truths = [record_rank(tmp_path / "raw", rank, 3, *job) for rank in range(3)]
    for rank in range(3):
        steps = "5-16" if rank == faulty else "1-15"
        run("npuprof", "export", tmp_path / f"raw/node{rank}", "--step", steps, "-o", tmp_path / f"cut/rank{rank}")
    for folder, first_step, shift in (("raw", 1, 0), ("cut", 5, 4)):
        trace = tmp_path / f"{folder}.pftrace"
        answer = report(tmp_path / folder, "--timeline", trace)
        assert columns(answer["findings"], "code", "rank") == [("clock-offset", faulty)]
        clock = answer["clocks"][faulty]
        # A tick of 20 ns at each end of some 8 ms leaves the drift open by 5 ppm.
        assert (clock["shift"], clock["match"]) == (shift, "clear") and abs(clock["drift_ppm"] - 200) <= 5
        assert round(clock["offset_us"], -3) == 90_000_000 and clock["max_residual_us"] < 1

        # Kernels, not the collectives that set the clock, against the times that a sound clock would have shown.
        slices, errors = read_by_rules(trace).slices, []
        for rank, truth in enumerate(truths):
            target = truth.job["target"]
            shown = [s.start_ns for s in slices if s.name == target and s.process.startswith(f"Rank {rank}")]
            true = [task["start"]["ns"] - truth.job["start_ns"] for task in truth.kernels(name=target)]
            true = [round(t / 1.0002) for t in true[first_step - 1 :]] if rank == faulty else true
            assert len(shown) >= 12
            errors += [seen - real for seen, real in zip(sorted(shown), true, strict=False)]
        assert max(errors) - min(errors) < 1000


def write_rank(parent, rank, ends, offset=0, **more):
    """Collectives, by group, that end at these times, and take 50 us."""
    rows = [collective(end + offset - 50, 50, group, **more) for group, own in ends.items() for end in own]
    write_kernels(parent / f"rank{rank}/kernel_details.csv", rows)


def test_clocks_are_passed_on_through_other_groups_despite_noise(tmp_path):
    generator = random.Random(3)
    first, second = (sorted(generator.sample(range(0, 2_000_000, 500), 60)) for _ in range(2))

    def seen(ends, ppm):
        return [round(end * (1 + ppm / 1e6) + generator.gauss(0, 3) + 900 * (i == 20), 3) for i, end in enumerate(ends)]

    write_rank(tmp_path, 0, {1: seen(first[:50], 0)})
    write_rank(tmp_path, 1, {1: seen(first[9:], 0), 2: seen(second, 0)}, offset=400)
    write_rank(tmp_path, 2, {2: seen(second[25:], -80)}, offset=-5_000_000)
    write_rank(tmp_path, 3, {3: seen(second, 0)})
    _, near, far, alone = report(tmp_path)["clocks"]
    assert columns([near, far], "reference", "shift", "matched") == [(0, 9, 41), (1, 25, 35)]
    assert abs(near["offset_us"] - 400) < 5 and abs(far["drift_ppm"] + 80) < 5 and far["residual_us"] < 5
    assert abs(far["offset_us"] + 5_000_000 + second[25] * 80 // 10**6) < 10
    assert (alone["match"], alone["offset_us"]) == ("none", "N/A")


def test_a_match_that_steps_cannot_settle_is_called_ambiguous(tmp_path):
    even = {1: range(1000, 21_000, 1000)}
    write_rank(tmp_path, 0, even)
    write_rank(tmp_path, 1, even, offset=90_000_000)
    answer = report(tmp_path)
    assert columns(answer["clocks"], "match", "offset_us")[1] == ("ambiguous", 90_000_000)
    assert "off by whole steps" in dict(columns(answer["findings"], "code", "message"))["clock-offset"]


def test_absent_and_unreadable_ranks_are_named(tmp_path):
    for rank in (0, 1, 4, 10):
        write_kernels(tmp_path / f"rank{rank}/kernel_details.csv", [kernel("a", 0, 1)])
    assert columns(report(tmp_path)["findings"], "code", "subject") == [("missing-rank", "2-3, 5-9")]
    (tmp_path / "rank1/kernel_details.csv").write_text("Name\n")
    unreadable, missing = report(tmp_path, status=3)["findings"]
    assert missing["subject"] == "1-3, 5-9" and "rank1/kernel_details.csv: missing columns" in unreadable["message"]


def merged(folder, *options, status=0):
    answer = report(folder, *options, status=status)
    del answer["overview"]["input"]
    return answer


def exported(result):
    return sorted(
        line.split("/node")[1].split("/")[0] for line in result.stdout.splitlines() if " operators on " in line
    )


def test_workers_share_folders_and_a_rerun_does_what_is_missing(healthy, tmp_path):
    raw, out = shutil.copytree(healthy, tmp_path / "raw"), tmp_path / "out"
    expected = merged(raw)

    def work(*options, status=0, **variables):
        return exported(run("npuprof", "export", raw, "-o", out, *options, env=variables, status=status))

    assert work("--shard", "0/3") == ["0", "3"]
    assert work(SLURM_PROCID="2", SLURM_STEP_NUM_TASKS="3") == ["2"]
    (finding,) = merged(out, status=3)["findings"]
    assert finding["message"].startswith("Rank 1 is missing. Run the workers again")
    assert work("--shard", 3, JOB_COMPLETION_INDEX="1") == ["1"]
    assert merged(out) == expected == merged(tmp_path)
    assert work("--shard", "0/1") == []

    one(out, "node1/*/op_summary*").unlink()
    one(out, f"node2/*/{SUMMARY}").write_text("{")
    with one(raw, "node3/*/device_3/data/stars_soc.data.3.slice_0").open("ab") as log:
        log.write(b"cut")
    assert work("--shard", "0/1", status=3) == ["1", "2", "3"]
    assert work("--shard", "0/1", status=3) == []
    assert work("--shard", "0/2", "--format", "csv") == ["0", "2"]


def test_analyse_shares_folders_too(healthy, tmp_path):
    for rank in range(RANKS):
        folder = Recorder().save(tmp_path / f"host_{rank}_ascend_pt", {**settings(), "rank_id": rank})
        shutil.copytree(one(healthy, f"node{rank}/PROF_*"), folder / "PROF_000001_1_A")
    expected = merged(tmp_path)

    def work(shard, *options):
        lines = run("npuprof", "analyse", tmp_path, "--format", "csv", "--shard", shard, *options).stdout.splitlines()
        return [int(line.split("host_")[1][0]) for line in lines if line.endswith(": written")]

    assert (work("1/2"), work("0/1"), work("0/1")) == ([1, 3], [0, 2], [])
    assert len(list(tmp_path.glob(f"*/ASCEND_PROFILER_OUTPUT/{SUMMARY}"))) == RANKS and merged(tmp_path) == expected
    assert (work("0/1", "-o", tmp_path / "out"), work("0/2", "-o", tmp_path / "out")) == ([0, 1, 2, 3], [])
    assert merged(tmp_path / "out") == expected


def test_launchers_that_say_too_little_lose_no_folder(healthy, tmp_path):
    def work(source, *options, status=0, **variables):
        return run(
            "npuprof", "export", source, "-o", tmp_path, "--format", "csv", *options, env=variables, status=status
        )

    assert len(exported(work(healthy, SLURM_PROCID="0", SLURM_NTASKS="4"))) == RANKS
    assert len(exported(work(healthy, JOB_COMPLETION_INDEX="1"))) == RANKS
    assert " operators on " in work(healthy / "node1", PMI_RANK="1", PMI_SIZE="4").stdout
    for shard, message in (("4/4", "count from 0"), ("1/0", "expected I/N"), ("4", "needs mpirun")):
        assert message in work(healthy, "--shard", shard, status=2).stderr


def test_summaries_alone_are_enough_and_a_stale_one_is_not_used(healthy, tmp_path):
    raw = shutil.copytree(healthy, tmp_path / "raw")
    run("npuprof", "export", raw, "--shard", "0/1", "--format", "csv")
    for rank in range(RANKS):
        (tmp_path / f"small/{rank}").mkdir(parents=True)
        shutil.copy(one(raw, f"node{rank}/*/*/{SUMMARY}"), tmp_path / f"small/{rank}")
    assert merged(tmp_path / "small", "--timeline", tmp_path / "t.pftrace") == merged(healthy)
    assert sum(s.name == "hcom_allReduce_" for s in read_by_rules(tmp_path / "t.pftrace").slices) == RANKS * 6 * 2
    assert "only a summary" in run("npuprof", "report", tmp_path / "small", "--step", 1, status=1).stderr

    one(raw, "node3/*/device_3/data/stars_soc.data.3.slice_0").write_bytes(b"")
    assert merged(raw, status=3)["ranks"][3]["capture"] == "damaged"
    summary = tmp_path / f"small/0/{SUMMARY}"
    summary.write_text(json.dumps({**json.loads(summary.read_text()), "version": 2}))
    assert "needs a later npuprof" in str(merged(tmp_path / "small", status=3)["findings"])


def test_a_summary_of_version_1_opens(tmp_path):
    (tmp_path / SUMMARY).write_text(
        """{"format":"npuprof-summary","version":1,"folder":"PROF_1","capture":"whole","origin_ns":1000,"later":[],
        "ranks":[{"device":0,"rank":0,"split_ns":[9000,4000,2000,3000],"steps":[[7,0,9000,4000,2000,3000]],
                  "collectives":[["world","allReduce"],3000,3000],"collective_count":1}],
        "links":[["world","HCCS",0,1,6000,2000]],"findings":[["leak",0,"x","It grows."]],
        "operators":[["Add","N/A","N/A",2,4000,1000,3000,4000,[0,3000,0,0,0,0,0]]]}"""
    )
    answer = report(tmp_path)
    assert columns(answer["rank_steps"], "step", "compute_us", "exposed_us", "idle_us") == [(7, 4, 2, 3)]
    assert columns(answer["operators"], "mean_us", "limit", "limit_percent") == [(2, "vector", 75)]
    assert columns(answer["links"], "gigabytes_per_second") == [(3,)]
    assert columns(answer["findings"], "code", "subject") == [("missing-rank", "1"), ("leak", "x")]


@pytest.mark.skipif(bool(SANITIZE), reason="the plain build alone runs under Open MPI")
def test_16_ranks_under_open_mpi_give_the_single_process_result(tmp_path):
    # The workers never talk. The launcher's own traffic stays on the loopback interface.
    local = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self", "--mca", "plm", "isolated"]
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    mpirun = ["mpirun", *as_root, *local, "--oversubscribe", "--bind-to", "none", "-n"]
    job = "npuprof-sim run --rank $R --ranks 16 --rush --lead-ms 30000 --steps 6 --layers 2 --fault slow-rank"
    run(
        *mpirun,
        16,
        "sh",
        "-c",
        f"R=$OMPI_COMM_WORLD_RANK; npuprof record --export off -o raw/node$R -- {job}",
        cwd=tmp_path,
    )
    expected = merged(tmp_path / "raw")
    assert columns(expected["findings"], "code", "rank") == [("slow-rank", 15)]
    run("npuprof", "export", "raw", "-o", "alone", cwd=tmp_path)

    result = run(*mpirun, 16, "npuprof", "export", "raw", "-o", "shared", cwd=tmp_path)
    assert exported(result) == sorted(map(str, range(16)))
    assert merged(tmp_path / "shared") == expected

    def contents(folder):
        files = (path for path in folder.rglob("*") if path.is_file() and path.name != SUMMARY)
        return {path.relative_to(folder): path.read_bytes() for path in files}

    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")
    shutil.rmtree(tmp_path / "shared/node11")
    assert ("missing-rank", "11") in columns(merged(tmp_path / "shared", status=3)["findings"], "code", "subject")
    assert exported(run(*mpirun, 5, "npuprof", "export", "raw", "-o", "shared", cwd=tmp_path)) == ["11"]
    assert merged(tmp_path / "shared") == expected

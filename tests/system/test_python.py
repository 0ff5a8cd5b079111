"""The Python package, in interpreters of its own, over the virtual NPU."""

from decimal import Decimal

import pytest
from harness import LIB, one, read_csv, read_json, run, table
from mindspore_files import texts
from scripts import python

# Loads CANN as a framework's import does, and defines run(NAME), which runs a kernel of 2 µs.
CANN = f"""
import ctypes
cann = ctypes.CDLL("{LIB}/sim/libruntime.so")
cann.aclInit(None), cann.aclrtSetDevice(0)
def run(name): cann.rt_run_kernel(name.encode(), None)
"""
IMPORT = "import npuprof\n"
TABLE = (
    "Model ID,Task ID,Stream ID,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Task Wait Time(us),"
    "Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats\n"
    "1,7,5,42,Add,AI_CORE,1767225600000000.001\t,2.5,0,N/A,N/A,N/A,N/A,N/A,N/A\n"
)


def answer(folder, *pieces, **keywords):
    """The value that the script prints."""
    return eval(python(folder, *pieces, **keywords).stdout, {"Decimal": Decimal})


def tables(folder, contents=TABLE):
    folder.mkdir(parents=True)
    (folder / "op_summary.csv").write_text(contents)


def test_analyse_takes_torch_npus_arguments_and_gives_typed_rows(tmp_path):
    tables(tmp_path / "in")
    script = """
        (result,) = npuprof.analyse(profiler_path="in", max_process_number=2, export_type="text")
        print(repr([result.framework, result.damaged, result.table("output_timeline_data"),
                    result.table("framework_raw_0")[0]["block_dim"], "aicore_intermediate_0_type" in result.tables]))
    """
    row = {"op_name": "42", "stream_id": 5, "start_time(us)": Decimal("1767225600000.000001"), "duration(ms)": 0.0025}
    assert answer(tmp_path, IMPORT, script) == ["mindspore", False, [row], None, True]


def test_pandas_takes_the_rows(tmp_path):
    pytest.importorskip("pandas")
    tables(tmp_path / "in")
    script = """
        import pandas
        frame = pandas.DataFrame(npuprof.analyse("in")[0].table("aicore_intermediate_detail"))
        print([list(map(str, frame.dtypes)), float(frame.task_duration.sum())])
    """
    assert answer(tmp_path, IMPORT, script) == [["object", "float64", "int64", "object"], 0.0025]


def test_read_table_takes_the_vendors_dialect(tmp_path):
    (tmp_path / "t.csv").write_text('Input Shapes,At(us),At(us)\n"""8""",1767225600000000.001\t,1.5\nN/A,2\t\n')
    assert answer(tmp_path, IMPORT, 'print(npuprof.read_table("t.csv"))') == [
        {"Input Shapes": "8", "At(us)": Decimal("1767225600000000.001"), "At(us).1": 1.5},
        {"Input Shapes": None, "At(us)": 2, "At(us).1": None},
    ]


def test_a_failure_carries_its_cause_and_the_other_results(tmp_path):
    tables(tmp_path / "in" / "a", TABLE.replace("Op Name", "Title"))
    tables(tmp_path / "in" / "b")
    script = """
        import pickle
        def failure(*arguments, **keywords):
            try:
                npuprof.analyse(*arguments, **keywords)
            except npuprof.AnalysisError as error:
                error = pickle.loads(pickle.dumps(error))
                return str(error), [result.folder.name for result in error.results]
            except ValueError as error:
                return str(error)
        print([failure("in"), failure("absent"), failure("in", framework="jax"), failure("in", export_type="xml"),
               failure("in", 0)])
    """
    bad_table, absent, framework, export_type, count = answer(tmp_path, IMPORT, script)
    assert bad_table == ("in/a/op_summary.csv: missing columns: 'Op Name'", ["b"])
    assert "absent" in absent[0] and "No such file" in absent[0]
    assert "'jax'" in framework[0] and "'xml'" in export_type and "max_process_number is 0" in count


def test_lost_data_is_a_warning_or_with_strict_an_error(tmp_path):
    tables(tmp_path / "in")
    (tmp_path / "in" / "memory_usage_0.pb").write_bytes(b"\n\x7f")
    result = python(
        tmp_path, IMPORT, 'print(npuprof.analyse("in")[0].damaged); npuprof.analyse("in", strict=True)', status=1
    )
    assert result.stdout == "True\n" and "DataLossWarning" in result.stderr
    assert "AnalysisError: in/memory_usage_0.pb: cut short" in result.stderr


def test_analyse_works_in_a_daemon_process(tmp_path):
    tables(tmp_path / "in")
    script = """
        import multiprocessing
        daemon = multiprocessing.get_context("fork").Process(target=npuprof.analyse, args=["in"], daemon=True)
        daemon.start(), daemon.join()
        print(daemon.exitcode)
    """
    assert answer(tmp_path, IMPORT, script) == 0
    assert read_csv(tmp_path / "in" / "aicore_intermediate_0_detail.csv")[0]["task_duration"] == "0.0025"


def test_an_interrupt_during_the_analysis_reaches_the_program(tmp_path):
    tables(tmp_path / "in")
    script = """
        import os, signal, threading
        caught, decode = threading.Event(), os.fsdecode
        def interrupt(name):  # as a result arrives from the library
            if not caught.is_set():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                caught.wait(20)
            return decode(name)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.fsdecode = lambda name: interrupt(name) if name == b"in" else decode(name)
        try:
            npuprof.analyse("in")
        except KeyboardInterrupt:
            caught.set()
        print(caught.is_set())
    """
    assert answer(tmp_path, IMPORT, script) is True
    assert (tmp_path / "in" / "aicore_intermediate_0_detail.csv").exists()


def test_a_window_has_its_kernels_steps_marks_and_ranges(tmp_path):
    script = """
        @npuprof.marked_range("größe")
        def forward(): run("Inside")
        ready = []
        forward()
        with npuprof.Profiler("out", on_trace_ready=ready.append) as profiler:
            for step in range(2):
                forward()
                npuprof.mark(f"after {step}")
                profiler.step()
        run("After"), profiler.step()
        result = profiler.analyse()
        steps = result.table("step_trace_raw_detail_time")
        print([ready == [profiler], result.table("aicore_intermediate_detail"), len(steps)])
    """
    ready, (row,), step_rows = answer(tmp_path, IMPORT, CANN, script)
    assert ready and step_rows == 3 + 1
    assert (row["full_op_name"], row["execution_frequency"]) == ("Inside", 2)
    assert row["task_duration"] == pytest.approx(0.002, abs=3e-5)
    run("npuprof", "export", tmp_path / "out", "-o", tmp_path / "export")
    marks = [row["message"] for row in table(tmp_path / "export", "msprof_tx")]
    assert marks == ["größe", "after 0", "größe", "after 1"]


def test_misuse_raises_and_the_profiler_can_start_again(tmp_path):
    script = """
        def failure(action):
            try:
                action()
            except npuprof.Error as error:
                return str(error)
        profiler = npuprof.Profiler("out")
        told = [failure(profiler.stop), failure(profiler.analyse), failure(npuprof.Profiler(profile_memry=True).start)]
        for name in "AB":
            profiler.start()
            told.append(failure(profiler.start))
            run(name)
            told.append([row["full_op_name"] for row in profiler.analyse().table("aicore_intermediate_detail")])
        print(told)
    """
    stop, analyse, option, twice, first, _, second = answer(tmp_path, IMPORT, CANN, script)
    assert "not running" in stop and "never started" in analyse and "running already" in twice
    assert "did you mean profile_memory?" in option and (first, second) == (["A"], ["B"])


def test_a_folder_that_cannot_be_made_raises_its_cause(tmp_path):
    (tmp_path / "file").touch()
    result = python(tmp_path, IMPORT, CANN, 'with npuprof.Profiler("file/out"): run("Add")', status=1)
    assert f"Error: cannot create folder {tmp_path}/file" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 0), ("cann.aclFinalize()", 0), ("raise SystemExit(7)", 7), ("raise KeyError('loss')", 1)],
)
def test_the_variable_profiles_from_import_and_analyses_at_exit(tmp_path, ending, status):
    result = python(tmp_path, IMPORT, CANN, 'run("Add"), run("Add")', ending, options={"start": True}, status=status)
    output = one(tmp_path, "data/PROF_*") / "profiler"
    rows = read_csv(output / "aicore_intermediate_0_detail.csv")
    assert texts(rows, "full_op_name", "execution_frequency") == [("Add", "2")]
    assert f"results are in {output}" in result.stderr and not result.stdout
    assert ("KeyError: 'loss'" in result.stderr) == (status == 1)
    assert not [f for f in read_json(output / "diagnostics_0.json")["findings"] if f["severity"] == "damage"]


def test_a_failed_analysis_at_exit_leaves_the_status_alone(tmp_path):
    obstruct = 'import glob; run("Add"); open(glob.glob("data/PROF_*")[0] + "/profiler", "w")'
    result = python(tmp_path, IMPORT, CANN, obstruct, options={"start": True})
    assert "npuprof: cannot analyse" in result.stderr and "Traceback" not in result.stderr


def test_a_forked_worker_neither_stops_nor_analyses(tmp_path):
    script = """
        import os
        run("Before")
        if not os.fork():
            raise SystemExit
        os.wait(), run("After")
    """
    result = python(tmp_path, IMPORT, CANN, script, options={"start": True})
    rows = read_csv(one(tmp_path, "data/PROF_*/profiler/aicore_intermediate_0_detail.csv"))
    assert texts(rows, "full_op_name") == [("After",), ("Before",)] and result.stderr.count("results are in") == 1


@pytest.mark.parametrize("options", [{"start": False}, "{broken", "[]"])
def test_a_variable_that_starts_nothing_leaves_the_program_alone(tmp_path, options):
    result = python(tmp_path, IMPORT, CANN, 'run("Add")', options=options)
    assert not (tmp_path / "data").exists()
    assert result.stderr.count("PROFILER_OPTIONS") == isinstance(options, str)


@pytest.mark.parametrize("options", [None, {"start": True}])
def test_starting_after_cann_has_bound_is_refused(tmp_path, options):
    tables(tmp_path / "in")
    script = 'print(len(npuprof.analyse("in")), flush=True); npuprof.mark("idle"); npuprof.Profiler().start()'
    result = python(tmp_path, CANN, IMPORT, script, options=options, status=1)
    assert "npuprof env" in result.stderr.splitlines()[-1] and not (tmp_path / "data").exists()
    assert result.stdout == ("" if options else "1\n")


def test_with_the_preload_either_order_works(tmp_path):
    python(tmp_path, CANN, 'run("Early")', IMPORT, 'run("Late")', options={"start": True}, preload=True)
    rows = read_csv(one(tmp_path, "data/PROF_*/profiler/aicore_intermediate_0_detail.csv"))
    assert texts(rows, "full_op_name") == [("Early",), ("Late",)]


@pytest.mark.parametrize("async_mode", [False, True])
def test_the_handler_analyses_what_torch_npu_hands_it(tmp_path, async_mode):
    (tmp_path / "torch_npu").mkdir()
    (tmp_path / "torch_npu" / "profiler.py").write_text("def tensorboard_trace_handler(*a, **k): print((a, k))")
    script = f"""
        from types import SimpleNamespace as Object
        handler = npuprof.trace_handler("traces", "worker", async_mode={async_mode})
        with npuprof.Profiler("worker_1_ascend_pt"):
            run("Add")
        for folder in ("absent_ascend_pt", "worker_1_ascend_pt"):
            handler(Object(prof_if=Object(prof_path=folder)))
    """
    result = python(tmp_path, IMPORT, CANN, script)
    assert result.stdout == "(('traces', 'worker'), {'analyse_flag': False})\n"
    assert "cannot analyse absent_ascend_pt" in result.stderr
    rows = read_csv(tmp_path / "worker_1_ascend_pt" / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv")
    assert texts(rows, "Name") == [("Add",)]

"""Steps and layers without marks, on seeded programs whose structure is known."""

import os
from itertools import pairwise
from random import Random

import pytest
from harness import one, run
from programs import SET_UP, SIMPLE, Timeline, made_up_model
from reports import answers, columns, kernel, record, report, write_kernels

SEEDS = range(int(os.environ.get("NPUPROF_SEEDS", "4")))


def inference(random, timeline, model):
    for _ in range(random.randint(2, 6)):
        timeline.step(model.forward())
    return {(model.depth, len(model.layer))}


def set_up_and_check(random, timeline, model):
    timeline.outside([*random.choices(SET_UP, k=random.randint(1, 60)), "Eye"])
    layers = inference(random, timeline, model)
    timeline.outside(["Abs", *random.choices(SIMPLE, k=random.randint(0, 6)), "ReduceMax"])
    return layers


def warm_up(random, timeline, model):
    first = model.forward()
    for _ in range(random.randint(1, 10)):
        first.insert(random.randint(len(model.head), len(first) - 5), "TransData")
    timeline.step(first)
    timeline.step(model.forward())
    return inference(random, timeline, model)


def prefill_and_decode(random, timeline, model):
    def for_prefill(name):
        return {"FlashAttentionScore": "PromptFlashAttention", "core": "wide_core", "MatMulV2": "MatMulV3"}.get(
            name, name
        )

    for _ in range(random.randint(1, 3)):
        timeline.step([for_prefill(name) for name in model.forward()], shapes="512,896")
        for length in range(random.randint(4, 9)):
            timeline.step(model.forward(), shapes=f"1,{513 + length}")
    return {(model.depth, len(model.layer))}


def logging_now_and_then(random, timeline, model):
    every = random.randint(3, 5)
    for step in range(3 * every + 1):
        timeline.step(model.forward() + ["ReduceMean"] * (step % every == every - 1))
    return {(model.depth, len(model.layer))}


def side_stream(random, timeline, model):
    for _ in range(random.randint(3, 6)):
        timeline.step(model.forward(), beside=["DSAGenBitMask"] * model.depth + ["hcom_allReduce__1_0_1"] * 3)
    return None


def training(random, timeline, model):
    anonymous = model.head[0] == "first"
    back = made_up_model(random, anonymous, suffix="Grad")
    back.depth = model.depth
    batches, forward, backward = random.randint(1, 4), model.forward(), back.forward()
    passes = (forward + backward) * batches
    if random.random() < 0.5:  # as the first stage of a pipeline runs them
        passes = forward * batches + backward * batches
    update = ["scale", "update"] if anonymous else ["Mul", "ApplyAdamW"]
    for _ in range(random.randint(2, 4)):
        timeline.step(passes + update * (len(passes) // random.randint(10, 40)))
    return {(batches * model.depth, len(model.layer)), (batches * model.depth, len(back.layer))}


def experts(random, timeline, model):
    """Each layer runs as many experts as its tokens chose."""
    expert = ["Index", "MatMulV2", "Swish", "MatMulV2", "IndexAdd"]
    for _ in range(random.randint(3, 5)):
        layers = [name for _ in range(model.depth) for name in model.layer + expert * random.randint(5, 8)]
        timeline.step(model.head + layers + model.tail)
    return None


def cut_off_at_the_end(random, timeline, model):
    layers = inference(random, timeline, model)
    timeline.now += 300 * timeline.paced
    timeline.outside(model.forward()[: random.randint(1, len(model.forward()) * 3 // 4)])
    return layers


PROGRAMS = [inference, set_up_and_check, warm_up, prefill_and_decode, logging_now_and_then, side_stream, training]
PROGRAMS += [experts, cut_off_at_the_end]


def steps_of(answer):
    return columns(answer["steps"], "kernels", "source")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_steps_and_layers_are_found(tmp_path, program, seed):
    random = Random(seed)
    timeline = Timeline(random, paced=seed % 4 < 2)
    anonymous = seed % 2 == 1 and program is not experts
    model = made_up_model(random, anonymous)
    layers = program(random, timeline, model)
    answer = report(timeline.write(tmp_path / "op_summary.csv"))
    assert steps_of(answer) == [(count, "inferred") for count in timeline.step_kernels]
    periods = [later - earlier for earlier, later in pairwise(timeline.step_starts)]
    assert [step["period_us"] for step in answer["steps"]] == [*periods, "N/A"]
    if layers:
        assert layers <= set(columns(answer["layers"], "repeats", "kernels"))
    else:
        assert answer["layers"][0]["repeats"] == model.depth


@pytest.mark.parametrize("seed", SEEDS)
def test_a_profile_that_begins_within_a_step(tmp_path, seed):
    random = Random(seed)
    timeline, model = Timeline(random), made_up_model(random, anonymous=seed % 2)
    timeline.outside(model.forward()[random.randint(len(model.forward()) // 4, len(model.forward()) - 1) :])
    cut_off_at_the_end(random, timeline, model)
    answer = report(timeline.write(tmp_path / "op_summary.csv"))
    starts = [start - timeline.rows[0][0] for start in timeline.step_starts]
    assert columns(answer["steps"], "start_us", "kernels") == list(zip(starts, timeline.step_kernels, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_benchmark_has_a_step_for_each_call_and_no_layers(tmp_path, seed):
    random = Random(seed)
    timeline = Timeline(random, paced=seed % 4 < 2)
    call = random.sample([*SIMPLE[3:], "MatMulV2", "my_kernel"], random.choice([1, 1, 2, 3, 8]))
    for _ in range(random.choice([1, 3])):  # sizes
        timeline.outside(random.sample(SET_UP, 2))
        for _ in range(random.randint(25, 60)):
            timeline.step(call)
    timeline.outside(["Abs", "ReduceMax"][: seed % 3])
    answer = report(timeline.write(tmp_path / "op_summary.csv", starts=seed % 2 == 0))
    assert steps_of(answer) == [(len(call), "inferred")] * len(timeline.step_kernels)
    assert answer["layers"] == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_call_of_overlapping_tasks_is_one_step(tmp_path, seed):
    random = Random(seed)
    timeline, spans = Timeline(random), []
    timeline.outside(SET_UP[: seed % 3])
    for call in range(40):
        starts = [1000 + 300 * call + random.randint(0, 10) for _ in range(3)]
        for stream, start in zip([42, 43, 2], starts, strict=True):
            timeline.add("PYPTO_kernel", 80, stream, start)
        spans.append((3, max(starts) + 80 - min(starts)))
    answer = report(timeline.write(tmp_path / "op_summary.csv", streams=seed % 2 == 0))
    assert columns(answer["steps"], "kernels", "duration_us") == spans
    assert answer["layers"] == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_without_repetition_has_neither(tmp_path, seed):
    random = Random(seed)
    timeline = Timeline(random)
    names = [f"kernel_{i}" for i in range(random.choice([12, 40, 300, 3000]))]
    timeline.outside(names if seed % 4 == 0 else random.choices(names, k=random.randint(100, 2000)))
    answer = report(timeline.write(tmp_path / "op_summary.csv"))
    assert (answer["steps"], answer["layers"]) == ([], [])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_single_step_has_layers_and_no_steps(tmp_path, seed):
    random = Random(seed)
    timeline, model, back = Timeline(random), made_up_model(random), made_up_model(random, suffix="Grad")
    batches = seed % 3
    timeline.outside(model.forward() * (not batches) + (model.forward() + back.forward()) * batches)
    timeline.outside(["Mul", "ApplyAdamW"] * 30 * batches)
    answer = report(timeline.write(tmp_path / "op_summary.csv"))
    assert answer["steps"] == []
    assert (model.depth * max(batches, 1), len(model.layer)) in columns(answer["layers"], "repeats", "kernels")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("part", ["before", "after"])
def test_one_step_and_a_part_of_another(tmp_path, part, seed):
    random = Random(seed)
    timeline, model = Timeline(random), made_up_model(random, anonymous=seed % 2)
    kernels = model.forward()
    length = random.randint(len(kernels) // 2, len(kernels) * 4 // 5)
    timeline.outside(kernels[-length:] if part == "before" else [])
    timeline.step(kernels)
    timeline.outside(kernels[:length] if part == "after" else [])
    answer = report(timeline.write(tmp_path / "op_summary.csv"))
    assert columns(answer["steps"], "start_us", "kernels") == [
        (timeline.step_starts[0] - timeline.rows[0][0], len(kernels))
    ]
    assert (model.depth, len(model.layer)) in columns(answer["layers"], "repeats", "kernels")


def test_steps_whose_kernels_all_recur_within_them(tmp_path):
    timeline = Timeline(Random(0), paced=False)
    for _ in range(5):
        timeline.step(["MatMulV2", "Gelu"] * 3 + ["MatMulV2"])
    assert steps_of(report(timeline.write(tmp_path / "op_summary.csv"))) == [(7, "inferred")] * 5


def test_marks_are_never_second_guessed(tmp_path):
    table = write_kernels(tmp_path / "op_summary.csv", [kernel("Relu", 10 * i, 4, step=7 + i // 6) for i in range(12)])
    assert columns(report(table)["steps"], "step", "kernels", "source") == [(7, 6, "marked"), (8, 6, "marked")]


def test_no_period_spans_steps_that_were_not_profiled(tmp_path):
    starts = {3: 0, 4: 100, 13: 5000, 14: 5120}
    table = write_kernels(
        tmp_path / "op_summary.csv", [kernel("Relu", at, 4, step=step) for step, at in starts.items()]
    )
    answer = report(table)
    assert [step["period_us"] for step in answer["steps"]] == [100, "N/A", 120, "N/A"]
    assert answer["overview"]["median_step_us"] == 110


def passes(path, pause):
    names = ["GatherV2", *["MatMulV2", "Gelu", "Add"] * 4, "ArgMax"]
    period = 10 * len(names) + pause
    rows = [kernel(name, step * period + 10 * i, 10) for step in range(6) for i, name in enumerate(names)]
    return write_kernels(path, rows)


def test_filters_choose_among_inferred_steps(tmp_path):
    table = passes(tmp_path / "op_summary.csv", pause=60)
    chosen = report(table, "--step", "2-3")
    assert columns(chosen["steps"], "step", "duration_us", "period_us") == [(2, 140, 200), (3, 140, 200)]
    assert (chosen["overview"]["operators"], chosen["layers"][0]["repeats"]) == (28, 4)
    assert [step["step"] for step in report(table, "--skip-steps", "4")["steps"]] == [5, 6]
    assert "its steps are 1 to 6" in run("npuprof", "report", table, "--step", "9", status=1).stderr


def test_empty_sections_give_the_true_reason(tmp_path):
    table = passes(tmp_path / "op_summary.csv", pause=60)
    cut = run("npuprof", "report", table, "--from", "50us", "--to", "250us", "-s", "steps").stdout
    assert cut.strip() == "Steps: the chosen part holds no whole step"
    table = write_kernels(tmp_path / "cpu" / "op_summary.csv", [kernel("Unique", 0, 9, core="AI_CPU")])
    assert "AI CPU tasks have no roof" in run("npuprof", "report", table, "-s", "roofline").stdout


def test_a_step_includes_the_host_time_before_the_next(tmp_path):
    fast, slow = passes(tmp_path / "a" / "op_summary.csv", pause=60), passes(tmp_path / "b" / "op_summary.csv", 160)
    assert [report(table)["overview"]["median_step_us"] for table in (fast, slow)] == [200, 300]
    assert answers("diff", fast, slow, "--fail-above", "5", status=4)


NAMES = {
    "aclnnCat_TransposeAiCore_Transpose": "Transpose",
    "aclnnAddmm_MatMulCommon_MatMulV2": "MatMulV2",
    "Add_41dadce325b0f810d03359af2a38990b_high_performance_223000000": "Add",
    "Default/network/conv1/Conv2D-op12": "Conv2D",
    "trans_TransData_12": "TransData",
    "Conv2DBackpropInput5": "Conv2DBackpropInput",
    "Conv2DBackpropFilter6_MemSet": "MemSet",
    "MatMulV2_7": "MatMulV2",
    "relu_kernel_2": "relu_kernel_2",
    "my_Add": "my_Add",
    "aclnn": "aclnn",
    "/-op1": "/-op1",
    "7": "7",
}


def test_types_come_from_names(tmp_path):
    rows = [kernel(name, 10 * i, 1, type="N/A") for i, name in enumerate(NAMES)]
    answer = report(write_kernels(tmp_path / "op_summary.csv", rows), "--by", "name")
    assert dict(columns(answer["operators"], "name", "type")) == NAMES


def test_ai_cpu_tasks_stay_apart_from_core_kernels_of_their_name(tmp_path):
    rows = [kernel("Cast", 0, 5, core="AI_VECTOR_CORE"), kernel("Cast", 10, 7, core="AI_CORE")]
    table = write_kernels(tmp_path / "op_summary.csv", [*rows, kernel("Cast", 20, 90, core="AI_CPU")])
    for by in ("type", "name", "shape"):
        assert columns(report(table, "--by", by)["operators"], "core", "total_us") == [("AI_CPU", 90), ("N/A", 12)]


def stack(path, step_count=5, change=lambda step, layer, name: (name, 10, 0)):
    """Steps of 8 layers. `change` gives a kernel's name, its duration and the pause before it."""
    rows, now = [], 0
    for step in range(step_count):
        layers = [
            (i, name) for i in range(8) for name in ["RmsNorm", "MatMul", "Triu", "Attention", "MatMul", "Gelu", "Add"]
        ]
        for layer, usual in [(None, "GatherV2"), *layers, (None, "ArgMax")]:
            name, duration, pause = change(step, layer, usual)
            rows.append(kernel(name, now + pause, duration))
            now += pause + duration
    return write_kernels(path / "op_summary.csv", rows)


def test_a_layers_cost_by_operator(tmp_path):
    answer = report(stack(tmp_path, change=lambda step, layer, name: (name, 30 if name == "MatMul" else 8, 2)))
    assert columns(answer["layers"], "repeats", "kernels", "busy_us", "span_us", "count") == [(8, 7, 100, 112, 40)]
    costs = columns(answer["layer_operators"], "type", "kernels", "mean_us", "share_percent")
    assert costs[0] == ("MatMul", 2, 60, 60) and [cost[1:] for cost in costs[1:]] == [(1, 8, 8)] * 5


def test_a_layer_with_another_kernel_is_still_a_layer_and_stands_out(tmp_path):
    def falls_back(step, layer, name):
        return ("TriuAiCpu", 200, 0) if (layer, name) == (5, "Triu") else (name, 10, 0)

    answer = report(stack(tmp_path, change=falls_back))
    assert columns(answer["layers"], "repeats", "busy_us") == [(8, 70)]
    assert "repeat 5 of layer 0 is busy for 190 us longer" in answer["notes"]["layers"]


def test_steps_that_stand_out_say_where_their_time_went(tmp_path):
    def slow(step, layer, name):
        return name, 400 if (step, name) == (1, "ArgMax") else 10, 900 * ((step, name) == (5, "GatherV2"))

    answer = report(stack(tmp_path, 9, slow))
    assert {step["step"]: step["slow_in"] for step in answer["steps"] if step["slow_in"] != "N/A"} == {
        2: "compute",
        5: "idle time",
    }
    assert "2 of 9 steps stand out. The slowest is step 5, with 1.48 ms where 580 us" in answer["notes"]["steps"]


@pytest.mark.parametrize("devices", [1, 2])
def test_the_simulated_job_without_its_marks(tmp_path, devices):
    record(tmp_path / "job", "--steps", 5, "--layers", 4, "--devices", devices, options=())
    run("npuprof", "export", tmp_path / "job", "--format", "csv", "-o", tmp_path / "tables")
    marked, inferred = report(tmp_path / "job"), report(one(tmp_path / "tables", "op_summary*"))
    assert {step["source"] for step in inferred["steps"]} == {"inferred"}
    assert columns(inferred["steps"], "device", "kernels") == columns(marked["steps"], "device", "kernels")
    expected = sorted([("backward", 4), ("forward", 4)] * devices)
    assert sorted(columns(inferred["layers"], "direction", "repeats")) == expected


JOBS = [
    "--steps 8",
    "--steps 16 --layers 2 --chip 910",
    "--steps 9 --layers 3 --devices 2 --mode acl-graph",
    "--steps 10 --layers 8 --mode graph --chip 310p",
    "--steps 10 --layers 1 --devices 4 --fault blocking-collectives",
    "--steps 4 --layers 2 --devices 4 --fault hang",
    "--steps 2 --layers 2 --devices 2 --parallel pipeline --micro-batches 4",
    "--steps 4 --layers 4 --devices 2 --parallel experts",
]


@pytest.mark.parametrize("job", JOBS)
def test_inferred_steps_are_the_marked_ones(tmp_path, job):
    record(tmp_path / "job", *job.split(), options=())
    run("npuprof", "export", tmp_path / "job", "--format", "csv", "-o", tmp_path / "tables", status=None)
    marked = report(tmp_path / "job", status=None)["steps"]
    inferred = report(one(tmp_path / "tables", "op_summary*"))["steps"]
    assert marked and {step["source"] for step in inferred} == {"inferred"}
    assert columns(inferred, "device", "kernels") == columns(marked, "device", "kernels")

"""The inside of an Ascend 950's tasks: fusion parts, blocks and pipes. Its cores run at 1000 cycles a microsecond."""

from forge import Export
from records950 import END_WORD, FILLER_WORD, ascend950, block, described_slices, fusion_event, stamp, state, word
from usage import balance

SCALAR, VECTOR, CUBE, MTE2 = 0, 1, 2, 4
AI_CORES, SECOND_CCU = 4, 16


def fusion():
    """The part on the CCU lies within that on the cores."""
    capture = ascend950()
    fusion_event(capture, 110, False, AI_CORES, accelerator=1)
    fusion_event(capture, 120, False, SECOND_CCU, mission=3, accelerator=2)
    fusion_event(capture, 130, True, SECOND_CCU, mission=3, accelerator=2)
    fusion_event(capture, 190, True, AI_CORES, accelerator=1)
    return capture


def test_each_part_of_a_fusion_task_has_its_own_end(tmp_path):
    export = Export(fusion(), tmp_path)
    task = {"Task Id": 70_000, "Task Type": "FUSION"}
    on_ccu = {**task, "Acc Id": 2, "Fusion Task Type": "CCU", "Mission Id": 3, "Ccu Die Id": 1}
    assert described_slices(export, "Fusion Task") == [
        ("Fusion AICORE", "Fusion Task", 110, 80, {**task, "Acc Id": 1, "Fusion Task Type": "AICORE"}),
        ("Fusion CCU", "Fusion Task", 120, 10, on_ccu),
    ]
    assert not export.codes


def test_half_a_fusion_part_is_left_out(tmp_path):
    capture = ascend950()
    for us, is_end in (105, True), (110, False), (120, False), (130, True), (140, False):
        fusion_event(capture, us, is_end, AI_CORES)
    export = Export(capture, tmp_path)
    assert [found[2:4] for found in described_slices(export, "Fusion Task")] == [(120, 10)]
    assert export.finding("unpaired-event")["count"] == 3
    assert balance(export, "device_0/stars_soc.data") == (4, 3, 0)


def test_no_fusion_part_spans_two_runs(tmp_path):
    capture = ascend950()
    for us, is_end in (110, False), (120, True), (130, False), (140, True):
        fusion_event(capture, us, is_end, AI_CORES)
    del capture.device[0][capture.log][-3:-1]
    assert described_slices(Export(capture, tmp_path, status=3), "Fusion Task") == []


def blocks():
    capture = ascend950()
    for start, end, side, core in (103, 150, 0, 1), (101, 160, 0, 2), (105, 140, 0, 3), (110, 120, 1, 40):
        block(capture, start, end, side, core)
    capture.counters(200, 3, 70_000, 1000)
    return capture


def test_the_first_and_the_last_block_of_each_side(tmp_path):
    export = Export(blocks(), tmp_path)
    task = {"Physic Stream Id": 3, "Task Id": 70_000, "Batch Id": 0, "Subtask Id": 4294967295}
    assert described_slices(export, "Block Detail") == [
        ("Stream 3 all_reduce", lane, start, duration, {**task, "Core Id": core})
        for lane, start, duration, core in [
            ("AIC Earliest", 101, 59, 2),
            ("AIC Latest", 105, 35, 3),
            ("AIV Earliest", 110, 10, 40),
            ("AIV Latest", 110, 10, 40),
        ]
    ]
    assert export.table("op_summary")[0]["aic_total_cycles"] == "1000"


def test_blocks_without_a_task_or_a_sound_time(tmp_path):
    capture = blocks()
    block(capture, 250, 260, 0, 1)
    block(capture, 110, 120, 0, 1, task=5)
    block(capture, 120, 110, 0, 1)
    export = Export(capture, tmp_path, status=3)
    assert balance(export, "device_0/ffts_profile.data") == (5, 2, 1)
    assert len(described_slices(export, "Block Detail")) == 4


def pipes():
    capture = ascend950()
    capture.device[0]["instr.biu_perf_group1_aic"] = [
        *stamp(110, 0x102),
        state(1000, MTE2),
        state(2000, MTE2, CUBE),
        word(CUBE, 77, 500),
        state(500, CUBE),
        state(4000),
        END_WORD,
        FILLER_WORD,
        FILLER_WORD,
    ]
    capture.device[0]["instr.biu_perf_group0_aiv1"] = [*stamp(150, 7), state(0, VECTOR), state(250)]
    return capture


def test_busy_pipes_and_checkpoints(tmp_path):
    export = Export(pipes().write(tmp_path, slice_records=3), tmp_path)
    cube = {"Core Type": "aic", "Block Id": 0x102}
    assert described_slices(export, "Biu Perf") == [
        ("MTE2", "Group1-aic", 111, 3, cube),
        ("CUBE", "Group1-aic", 113, 5, cube),
        ("CUBE", "Group1-aic", 113.5, 0, {**cube, "Checkpoint Info": 77}),
        ("VEC", "Group0-aiv1", 150, 0.25, {"Core Type": "aiv1", "Block Id": 7}),
    ]
    assert balance(export, "device_0/instr.biu_perf_group1_aic") == (9, 3, 0)


def test_words_have_no_time_until_a_whole_stamp(tmp_path):
    capture = ascend950()
    busy = [state(0, SCALAR), state(1000)]
    broken = [*stamp(110, 0), state(0, CUBE), *stamp(120, 0)[:2], *busy, *stamp(1e15, 0), *busy]
    capture.device[0]["instr.biu_perf_group0_aic"] = [*busy, *broken, *stamp(130, 0), *busy, *stamp(140, 0)[:3]]
    export = Export(capture, tmp_path, status=3)
    assert [found[:4] for found in described_slices(export, "Biu Perf")] == [("SU", "Group0-aic", 130, 1)]
    assert balance(export, "device_0/instr.biu_perf_group0_aic") == (11, 10, 5)
    assert {"bad-field", "bad-time", "cut-record"} <= export.codes

"""Real AI CPU records decode to the values that MindSpore 1.7 printed for them."""

from decimal import Decimal

from harness import one, run, shared, table


def test_binary_records_of_2022(tmp_path):
    capture = shared("captures", "910-aicpu-records-2022")
    run("npuprof", "export", capture / "input", "-o", tmp_path)
    lines = one(capture / "expected-mindspore", "output_data_preprocess_aicpu_0.txt").read_text().splitlines()[1:]
    expected = sorted((line.split() for line in lines if line[:1].isdigit()), key=lambda line: Decimal(line[5]))
    rows = table(tmp_path, "aicpu")
    assert len(rows) == len(expected) == 40
    for row, (_, name, total_ms, dispatch_ms, _, start_us, end_us) in zip(rows, expected):
        assert f"{row['Stream ID']}_{row['Task ID']}" == name
        assert Decimal(row["Timestamp(us)"]) == Decimal(start_us)
        assert Decimal(row["Task_time(us)"]) == Decimal(end_us) - Decimal(start_us)
        assert Decimal(row["Dispatch_time(us)"]) == Decimal(dispatch_ms) * 1000
        # MindSpore prints the record's own total, which is in whole microseconds.
        assert abs(Decimal(row["Total_time(us)"]) - Decimal(total_ms) * 1000) < 1

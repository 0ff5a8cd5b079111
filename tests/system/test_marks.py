"""User marks and ranges, on the host and on a device."""

from forge import Capture, Export
from harness import one, read_json
from usage import balance, relative, rows, slices, user_mark

NA = "N/A"


def marked(version=None):
    capture = Capture()
    capture.operator(10, 20, "add", 1, 1)
    if version:
        capture.info["cannVersion"] = version
    user_mark(capture, 100, 150, "classic", kind=1)
    user_mark(capture, 200, 260, "ward pass", mark_id=1, segment=1)
    user_mark(capture, 200, 260, "for", mark_id=1, domain="model")
    user_mark(capture, 300, 300, "ready", kind=0, mark_id=2)
    user_mark(capture, 400, 410, "on the host", mark_id=3)
    for us, task in [(210, 2), (290, 3)]:
        capture.mark(us, 12 if version else 11, index=1, task=task)
    capture.mark(310, 11, index=2, task=4)
    return capture


def test_marks_meet_their_device_ranges_in_both_generations(tmp_path):
    for version in (None, "9.1.0"):
        export = Export(marked(version), tmp_path / str(version))
        assert rows(export, "msprof_tx") == [
            ("host", 4242, 7, 3, "push/pop", 1, 99, 100, 150, 2, "classic", NA, NA, NA),
            (0, 4242, 7, NA, "start/end", NA, NA, 200, 260, NA, "forward pass", "model", 210, 290),
            (0, 4242, 7, NA, "marker", NA, NA, 300, 300, NA, "ready", "default", 310, 310),
            ("host", 4242, 7, NA, "start/end", NA, NA, 400, 410, NA, "on the host", "default", NA, NA),
        ]
    assert slices(export, "train")[:2] == [("classic", 7, 100, 50), ("forward pass", 7, 200, 60)]
    assert slices(export, "Ascend Hardware")[1:] == [("forward pass", 1, 210, 80), ("ready", 1, 310, 0)]
    events = read_json(one(export.folder, "msprof_tx_*.json"))
    flow = [(event["ph"], relative(event["ts"])) for event in events if event["name"] == "MsTx_4000000002"]
    assert flow == [("s", 200), ("f", 210)]


def test_each_replay_of_a_range_stands_alone(tmp_path):
    capture = marked()
    for us, index in [(510, 1), (530, 1), (540, 2)]:
        capture.mark(us, 11, index=index)
    found = [(row[10], *row[12:]) for row in rows(Export(capture, tmp_path), "msprof_tx") if row[0] == 0]
    assert found == [("forward pass", 210, 290), ("forward pass", 510, 530), ("ready", 310, 310), ("ready", 540, 540)]


def test_what_lacks_a_part_is_kept_and_named(tmp_path):
    capture = Capture()
    user_mark(capture, 10, 20, "tail", mark_id=1, segment=1)
    capture.mark(15, 12, index=1)
    capture.mark(30, 11, index=9)
    export = Export(capture, tmp_path)
    assert [(row[10], *row[12:]) for row in rows(export, "msprof_tx")] == [("tail", 15, 15), (NA, 30, 30)]
    assert sum(finding["code"] == "incomplete-mark" for finding in export.ledger["findings"]) == 2


def test_a_message_stays_text_and_bad_times_are_rejected(tmp_path):
    capture = Capture()
    user_mark(capture, 10, 20, '=a,"b"\n</script>')
    user_mark(capture, 40, 30, "backward")
    user_mark(capture, -20, -10, "before the start")
    export = Export(capture, tmp_path, status=3)
    assert [row[10] for row in rows(export, "msprof_tx")] == ['=a,"b"\n</script>']
    assert slices(export, "train") == [('=a,"b"\n</script>', 7, 10, 10)]
    assert balance(export, "host/aging.additional.msproftx") == (1, 1, 1)
    assert "spreadsheet-formula" in export.codes


def test_a_cut_keeps_the_mark_of_a_range_in_it(tmp_path):
    export = Export(marked(), tmp_path, "--from", "205us", "--to", "305us")
    assert [(row[10], row[12]) for row in rows(export, "msprof_tx")] == [("forward pass", 210), ("ready", NA)]

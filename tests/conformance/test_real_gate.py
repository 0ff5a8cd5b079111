"""npuprof diff on real profiles."""

from harness import one, shared
from reports import answers


def test_a_run_equals_its_own_timeline():
    """The timeline has no shapes, and lacks the folder's most telling measure of memory."""
    folder = shared("exports", "pytorch-2-ranks") / "rank0_ascend_pt"
    overview = answers("diff", folder, one(folder, "ASCEND*/trace_view.json"), "--fail-above", 5)["overview"]
    assert (overview["appeared"], overview["vanished"], overview["a_matched_percent"]) == (0, 0, 100)
    assert overview["a_peak_memory_bytes"] == overview["b_peak_memory_bytes"] > 0

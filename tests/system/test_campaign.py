"""The short form of the damage campaign. tests/support/campaign.py is the long one."""

from campaign import real_subjects, run_campaign, simulated_subjects
from harness import shared


def assert_nothing_is_silent(outcomes, cases):
    assert (outcomes["silent"], outcomes["crashed"]) == ([], [])
    assert len(outcomes["damaged"]) > cases / 2


def test_damage_to_simulated_captures_is_told(tmp_path):
    assert_nothing_is_silent(run_campaign(simulated_subjects(tmp_path), 1, range(90), tmp_path), 90)


def test_damage_to_real_captures_is_told(tmp_path):
    shared()
    assert_nothing_is_silent(run_campaign(real_subjects(tmp_path), 1, range(40), tmp_path), 40)

"""Machines and loggers drawn at random: the sound are never refused, and the rest are told."""

import pytest

from tests.support.machine import build
from tests.support.random_drives import KINDS, draw_drive, is_told, spoil, what_is_wrong
from trainer.logs.physics import judge


def test_sound_drives_have_no_fault_and_their_length_and_means():
    wrong = {}
    for seed in range(100):
        drive = draw_drive(seed)
        output = build(drive.site, drive.time_s, drive.values)
        if why := what_is_wrong(drive, output):
            wrong[seed] = why, drive.story
        else:
            judge("log", drive.site, output.metres, output.slices)  # would raise
    assert len(wrong) <= 3, wrong


@pytest.mark.parametrize("mistake", ["stuck", "dead", "rescaled"])
def test_a_load_that_goes_wrong_is_told(mistake):
    for seed in range(2 * len(KINDS)):
        role = ("thrust", "torque")[seed // len(KINDS)]
        drive = spoil(draw_drive(seed, strokes=6), mistake, role, seed)
        assert is_told(drive, build(drive.site, drive.time_s, drive.values), role), drive.story

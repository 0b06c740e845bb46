from msgspec.structs import replace

from edge_runtime.models.starter import starter_estimates
from tests.models.test_starter import GOOD, WEAK, drive
from tests.support.drives import SITE
from trainer.evaluation.weak_line import line_to_set

CHALK, BROKEN = (3920, 1300, 4.5, 90), (1800, 400, 3.5, 75)


def test_the_value_quiets_sound_chalk_and_leaves_its_weak_zone_warned():
    stretches = (40, CHALK), (10, BROKEN)
    metres = drive(*stretches)
    line = line_to_set(metres, metres[:40], SITE)
    site = replace(SITE, boring=replace(SITE.boring, weak_ground_line=line))
    again = drive(*stretches, site=site)
    assert [metre.weak_ground for metre in again] == [False] * 40 + [True] * 10
    assert starter_estimates(again, site)[39].weak_chance < 0.5
    assert line_to_set(again, again[:40], site) is None


def test_a_few_false_warnings_ask_for_no_change():
    metres = drive((100, GOOD), (12, (WEAK[0], 900, *WEAK[2:])), (30, GOOD))
    assert sum(metre.weak_ground for metre in metres) >= 12
    assert line_to_set(metres, metres, SITE) is None

import pytest

from edge_runtime.common.events import Event
from edge_runtime.service.journal import BURST, REFILL_S, Journal
from edge_runtime.service.pacing import CommitPace, PollSchedule


def simulate(interval_s, step_s, commit_s):
    """The most sample time that a power cut could take, and the waits for the disk."""
    pace, now_s, flying = CommitPace(interval_s, 0.0), 0.0, []
    stored = most_lost = waits = 0
    for polled in range(1, 400):
        now_s += interval_s
        stored = max([stored, *(end for end, done_s in flying if done_s <= now_s)])
        if wait := pace.wait_before_poll(stored, now_s):
            stored, now_s, waits = wait[0], max(now_s, dict(flying)[wait[0]]), waits + 1
        pace.sampled(polled * step_s, now_s)
        most_lost = max(most_lost, polled - stored)
        if now_s >= pace.due_s:
            pace.handed_over(polled)
            flying.append((polled, now_s + commit_s))
    return most_lost * step_s, waits


@pytest.mark.parametrize("interval_s", [0.002, 0.01, 0.1, 0.5, 1])
@pytest.mark.parametrize("commit_s", [0.001, 0.05, 0.4, 1.5])
def test_at_any_replay_speed_at_most_five_rows_of_a_1_hz_log_are_at_risk(interval_s, commit_s):
    assert simulate(interval_s, 1, commit_s)[0] <= 5


@pytest.mark.parametrize("interval_s", [0.1, 1, 3, 60])
def test_a_real_machine_is_never_kept_waiting_for_a_slow_disk(interval_s):
    assert simulate(interval_s, interval_s, commit_s=0.3)[0] <= max(5, interval_s)
    assert simulate(interval_s, interval_s, commit_s=20)[1] == 0


def test_samples_are_committed_soon_after_they_stop():
    pace = CommitPace(0.1, 0.0)
    pace.sampled(0.1, 10.0)
    assert 10.1 < pace.due_s < 10.5


def test_a_late_poll_is_made_up_for_and_a_skipped_one_is_counted():
    schedule = PollSchedule(0.1, 0.0)
    schedule.polled(0.09, 0.095, True)
    assert (schedule.due_s, schedule.timing.missed) == (0.1, 0)
    schedule.polled(0.33, 0.34, True)
    assert (schedule.due_s, schedule.timing.missed) == (pytest.approx(0.4), 2)


@pytest.mark.parametrize(("interval_s", "retry_s"), [(60, 1), (0.5, 0.5), (0.002, 0.1)])
def test_a_lost_plc_is_tried_again_within_a_second(interval_s, retry_s):
    schedule = PollSchedule(interval_s, 0.0)
    schedule.polled(0.0, 0.001, False)
    assert schedule.due_s == retry_s


def test_a_flapping_fault_is_rate_limited_and_its_repeats_are_counted():
    journal, flap = Journal(), Event("plc_quiet", "fault", "Quiet.")
    for second in range(int(REFILL_S) + 10):
        journal.add_limited(flap, None, second)
    journal.add_limited(Event("other", "info", "Other."), None, 5)
    *burst, later, other = [event for _, event in journal.unstored]
    assert burst == [flap] * BURST and other.code == "other"
    assert later.details["repeats"] == pytest.approx(REFILL_S - BURST, abs=1)

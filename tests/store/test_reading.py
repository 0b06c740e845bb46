from edge_runtime.store import connection, reading
from tests.support.recording import record
from tests.support.runs import drive_site, short_drive


def test_a_read_that_a_starting_service_overtakes_is_made_again(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = short_drive(length_m=4.3)
    record(site, state, time_s[:400], values[:400])
    counts = []

    def count_metres(db):
        counts.append(len(list(reading.metres(db, 1))))
        if len(counts) == 1:
            record(site, state, time_s[400:], values[400:])
        return counts[-1]

    assert connection.read(state, count_metres) == 4
    assert counts == [1, 4]

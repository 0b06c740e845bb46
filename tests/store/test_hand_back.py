"""A trial that fails: the database of the first release gets what it stored."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from edge_runtime.service.requests import enter_chainage
from edge_runtime.store import connection, reading, schema, upgrade
from edge_runtime.store.inbox import take_messages
from edge_runtime.store.notes import Note
from edge_runtime.store.resume import find_start
from tests.store.test_migrations import KEPT, SAMPLES, everything, go_on, old_state, stored_format
from tests.support.plc import CHANNELS
from tests.support.recording import record
from tests.support.runs import drive_site, results, short_drive, stored_metres, stored_rows

MAPPED = Note("mapping", 101.0, 103.0, "IV", "during the trial")


@pytest.fixture
def site(tmp_path):
    return drive_site(tmp_path / "site")


def rows(path, query):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query).fetchall()


def notes(state):
    with connection.connect(state) as db:
        return [(n.kind, n.from_m, n.to_m, n.rock_class, n.text) for n in reading.notes(db)]


def test_the_old_release_gets_the_samples_metres_and_notes_in_its_own_format(site, tmp_path):
    state, calm = old_state(tmp_path / "state"), old_state(tmp_path / "calm")
    go_on(site, trial := upgrade.begin(state), [MAPPED])
    go_on(site, calm, [MAPPED])
    upgrade.give_back(state)

    assert stored_format(state) == 1 and not trial.exists()
    for unchanged in ("sql FROM sqlite_schema", "* FROM setups", "* FROM checkpoint"):
        query = f"SELECT {unchanged}"
        assert rows(schema.database_path(state), query) == rows(
            shutil.copy(KEPT, tmp_path / "kept.sqlite"), query
        )
    for table in schema.BULK_TABLES:
        strangers = f"SELECT 1 FROM {table} WHERE setup NOT IN (SELECT id FROM setups)"
        assert rows(schema.database_path(state), strangers) == []
    assert results(state) == results(calm) and len(results(state)["metres"]) == 9
    assert notes(state) == notes(calm) and notes(state)[-1][-1] == "during the trial"
    for ours, calms in zip(stored_rows(state, site), stored_rows(calm, site), strict=True):
        np.testing.assert_array_equal(ours, calms)
    assert find_start(state).checkpoint.next_sample == find_start(calm).checkpoint.next_sample


@pytest.mark.parametrize(("face_m", "last_m"), [(106.9, 106), (106.997, 107), (107.005, 107)])
def test_a_metre_that_ends_with_the_trial_is_kept(site, tmp_path, face_m, last_m):
    state = old_state(tmp_path / "state")
    time_s, values = short_drive(length_m=5, chainage_m=104.73)
    end = np.searchsorted(values[:, 1], face_m) + 1
    record(site, upgrade.begin(state), time_s[:end] + SAMPLES, values[:end])
    upgrade.give_back(state)
    last = stored_metres(state)[-1].metre.stretch
    assert (last.to_m, last.complete) == (last_m, True)


def test_a_power_cut_before_the_copy_is_deleted_adds_nothing_twice(site, tmp_path):
    state = old_state(tmp_path / "state")
    go_on(site, trial := upgrade.begin(state), [MAPPED])
    shutil.copytree(trial, tmp_path / "spare", symlinks=True)
    upgrade.give_back(state)
    once = everything(state)
    (tmp_path / "spare").rename(trial)
    upgrade.give_back(state)
    assert everything(state) == once


def test_the_next_upgrade_adds_the_notes_of_a_trial_that_was_left_behind(site, tmp_path):
    state = old_state(tmp_path / "state")
    path, before = schema.database_path(state), notes(state)
    ((first_id,),) = rows(path, "SELECT max(id) + 1 FROM notes")
    corrected = Note("mapping", 101.0, 103.0, "V", "corrected", replaces=first_id)
    go_on(site, upgrade.begin(state), [MAPPED, corrected])
    rows(path, "INSERT INTO events VALUES (NULL, 1, 0, 'service_started', 'info', '', '{}')")
    rows(path, "INSERT INTO notes VALUES (NULL, 1, 'remark', 102, 102, NULL, 'later', NULL, 0, 3)")
    samples = stored_rows(state, site)[0]
    upgrade.begin(state)
    assert notes(state) == [
        *before,
        ("remark", 102.0, 102.0, None, "later"),
        ("mapping", 101.0, 103.0, "V", "corrected"),
    ]
    np.testing.assert_array_equal(stored_rows(state, site)[0], samples)


def test_what_the_old_format_has_no_place_for_is_kept_in_words(site, tmp_path):
    state = old_state(tmp_path / "state")
    go_on(site, trial := upgrade.begin(state), [Note("remark", 105.0, 105.0, text="belt")])
    rows(schema.database_path(trial), "ALTER TABLE notes ADD COLUMN crew")
    rows(schema.database_path(trial), "UPDATE notes SET kind='stop', crew='B' WHERE text='belt'")
    upgrade.give_back(state)
    assert notes(state)[-1] == ("remark", 105.0, 105.0, None, "belt; stop; crew: B")


def test_a_chainage_that_was_entered_is_entered_again(tmp_path):
    site = drive_site(tmp_path / "site", CHANNELS.replace("chainage,chainage", "chainage,"))
    state = old_state(tmp_path / "state")
    enter_chainage(site, upgrade.begin(state), 250.5)
    upgrade.give_back(state)
    assert [(one.action, one.chainage_m) for one in take_messages(state)] == [("chainage", 250.5)]

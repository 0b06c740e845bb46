"""A damaged database, one from a newer release, and a second service."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from edge_runtime.service.requests import recover
from edge_runtime.store import damage, schema
from edge_runtime.store.export import write_export
from edge_runtime.store.notes import Note
from edge_runtime.store.status_file import read_report
from tests.support.plc import MockPlc
from tests.support.recording import record
from tests.support.runs import drive_site, plain, results, short_drive, stored_metres, stored_rows
from tests.support.service import RunningService, stored_events

PAGE = schema.PAGE_BYTES
NOTE = Note("mapping", 100.0, 101.0, "III")


def spoil(path, page, pages=1):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(random.Random(page).randbytes(pages * PAGE))


def root_page(path, table):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]).fetchone()[
            0
        ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def recorded(tmp_path):
    site, (time_s, values) = drive_site(tmp_path / "site"), short_drive(length_m=5.3)
    record(site, tmp_path / "state", time_s[:700], values[:700], [NOTE])
    record(site, tmp_path / "calm", time_s, values)
    return site, tmp_path / "state", time_s, values


def test_it_is_set_aside_the_drive_goes_on_and_one_command_brings_it_back(recorded, tmp_path):
    site, state, time_s, values = recorded
    before = plain(stored_metres(state))
    spoil(schema.database_path(state), 1)
    spoilt = schema.database_path(state).read_bytes()
    service = RunningService(site.path, state)
    assert "damaged" in service.command("status").stdout
    assert "recover" in service.command("export", "--out", tmp_path / "x.csv", check=False).stderr

    with MockPlc(site, values[700:], time_s[700:]), service:
        service.wait_for_event("plc_frozen")
        assert "database_damaged" in str(service.api("now"))
        service.kill()
        service.start()
        service.wait(
            lambda: "tbm-edge recover" in service.command("status").stdout.split("\n\n")[0]
        )
        said = service.command("recover").stdout
        service.wait(lambda: "database_damaged" not in [f.code for f in read_report(state).faults])
        assert "nothing to recover" in service.command("recover").stdout

    assert f"{len(before)} metres, 1 notes and 700 raw samples" in said
    assert schema.database_path(state / "damaged-1").read_bytes() == spoilt
    assert plain(stored_metres(state))[: len(before)] == before
    np.testing.assert_array_equal(stored_rows(state, site)[1], time_s)
    for ours, calm in zip(stored_metres(state), stored_metres(tmp_path / "calm"), strict=True):
        assert ours.metre.stretch.from_m == calm.metre.stretch.from_m
        assert ours.metre.stretch.core == pytest.approx(calm.metre.stretch.core, rel=0.005)


def test_damage_that_the_start_does_not_read_is_found_while_running(recorded, tmp_path):
    site, state, time_s, values = recorded
    path = schema.database_path(state)
    spoil(path, root_page(path, "metres_by_time"))
    with MockPlc(site, values[700:], time_s[700:]), RunningService(site.path, state) as service:
        service.wait_for_event("database_damaged")
        service.wait_for_samples(len(values))
        service.stop()
    service.command("recover")
    assert results(state) == results(tmp_path / "calm")
    np.testing.assert_array_equal(stored_rows(state, site)[1], time_s)


def test_damage_in_a_table_that_nothing_writes_is_found_too(recorded):
    site, state, *_ = recorded
    path = schema.database_path(state)
    spoil(path, root_page(path, "metre_records"))
    with RunningService(site.path, state) as service:
        service.wait_for_event("database_damaged")


def test_recover_finds_damage_that_the_running_service_has_not_met(recorded):
    site, state, *_ = recorded
    path, before = schema.database_path(state), plain(stored_metres(state))
    page = root_page(path, "packs")
    with RunningService(site.path, state) as service:
        service.wait_for_event("plc_unreachable")
        spoil(path, page)
        assert "Recovered" in service.command("recover").stdout
    assert plain(stored_metres(state)) == before


def test_a_database_deleted_under_the_service_is_replaced(recorded):
    site, state, time_s, values = recorded
    with RunningService(site.path, state) as service:
        service.wait_for_event("service_started")
        schema.database_path(state).unlink()
        service.wait_for_event("database_deleted")
        with MockPlc(site, values[700:], time_s[700:]):
            service.wait_for_samples(len(values))
    assert stored_metres(state)[-1].metre.stretch.from_m == 104


@pytest.mark.parametrize("harm", ["pages", "cut short", "emptied", "no spare"])
def test_recover_takes_what_can_be_read_and_nothing_else(tmp_path, harm):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = short_drive(length_m=1.7, strokes=40)
    record(site, state, time_s, values, [NOTE])
    sound = plain(stored_metres(state))
    path = schema.database_path(state)
    pages = path.stat().st_size // PAGE
    if harm == "pages":
        for page in range(30, pages, 12):
            spoil(path, page)
    elif harm == "no spare":
        spoil(path, 1)
        (state / "checkpoint").unlink()
    else:
        path.write_bytes(
            path.read_bytes()[: pages * 3 // 4 * PAGE + 99 if harm != "emptied" else 0]
        )

    event = recover(site, state)

    found = plain(stored_metres(state, drive=1))
    least = {"pages": 0.6, "cut short": 0.4, "emptied": 0, "no spare": 1}[harm]
    assert least * len(sound) <= len(found) == event.details["metres"]
    assert all(metre in sound for metre in found)
    assert not damage.is_damaged(state, thoroughly=True)
    assert schema.database_path(state / "damaged-1").exists()
    assert write_export(state, site, tmp_path).metres == len(found)


def test_a_database_from_a_newer_release_is_refused_untouched(recorded, tmp_path):
    site, state, *_ = recorded
    with closing(sqlite3.connect(schema.database_path(state))) as db:
        db.execute(f"PRAGMA user_version = {schema.FORMAT + 1}")
    before, service = contents(state), RunningService(site.path, state)
    for words in (["run"], ["status"], ["export", "--out", "x.csv"], ["recover"], ["new-drive"]):
        done = service.command(*words, check=False)
        assert done.returncode == 1 and "newer release" in done.stderr, words
    assert contents(state) == before


def test_a_second_service_on_the_folder_is_refused(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    with RunningService(site.path, state) as first:
        second = RunningService(drive_site(tmp_path / "other").path, state)
        done = second.command("run", check=False)
        assert done.returncode == 1 and "already running" in done.stderr
        first.stop()
    assert [event.code for event in stored_events(state)].count("service_started") == 1

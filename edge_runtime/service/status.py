"""How things stand, from the files in the state folder and from the cab page."""

import math
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import msgspec

from edge_runtime.common import lock
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.live.validity import HUNG_AFTER_S
from edge_runtime.models.install import model_date
from edge_runtime.models.installed import InstalledModels
from edge_runtime.site.config import Site
from edge_runtime.store import connection, damage, metre_rows, raw, reading, schema
from edge_runtime.store.resume import caught_up
from edge_runtime.store.status_file import REPORT_EVERY_S, LoopReport, read_report

_SILENT_AFTER_S = 15.0
_PAGE_WAIT_S = 8.0
_RECENT_EVENTS = 8
_SILENT = "The service does not report, so nothing may be being recorded."


class Status(msgspec.Struct):
    machine: str
    running: bool
    ok: bool = False  # it runs, samples arrive, and there is no fault
    service: LoopReport | None = None  # None unless it runs and reports
    screen_fault: str | None = None  # also among `faults`
    model: int | None = None  # the one installed
    drive: int | None = None
    metres_by_drive: dict[int, int] = {}  # finished ones
    chainage_m: float = math.nan
    bored_m: float = 0.0
    samples: int = 0  # recorded since the database was made, pruned ones included
    last_sample_s: float | None = None
    notes: int = 0
    database_bytes: int = 0
    raw_bytes: int = 0
    raw_budget_bytes: int = 0
    disk_free_bytes: int = 0
    faults: list[str] = []
    events: list[tuple[float, Event]] = []  # newest first


def gather_status(site: Site, state_dir: Path) -> Status:
    """Raises UserError for a database that is too new or may not be read."""
    status = Status(site.machine.name, lock.is_held(state_dir))
    if status.running and (report := _fresh_report(state_dir)):
        status.service = report
        status.screen_fault = _screen_fault(report.screen) if report.screen else None
        status.faults += [fault.text for fault in report.faults]
        status.faults += [status.screen_fault] if status.screen_fault else []
    else:
        status.faults += [_SILENT] if status.running else []
        status.faults += [
            damage.damage_event(folder).text for folder in damage.unrecovered_folders(state_dir)
        ]
    try:
        status.model = InstalledModels(state_dir).active_serial()
    except UserError as error:
        status.faults.append(str(error))
    try:
        connection.read(state_dir, lambda db: _read_database(db, status))
        status.database_bytes = schema.database_path(state_dir).stat().st_size
        status.raw_budget_bytes = int(raw.budget_bytes(state_dir, site.storage.raw_budget_mb))
        status.disk_free_bytes = shutil.disk_usage(state_dir).free
    except connection.NoDatabase:
        pass
    except connection.DatabaseDamaged as error:
        status.faults.append(str(error))
    status.ok = bool(status.service and status.service.link == "live" and not status.faults)
    return status


def _fresh_report(state_dir: Path) -> LoopReport | None:
    """One that shows the polling loop at work as lately as the screen demands."""
    asked_s = time.monotonic()
    while True:
        report, now_s = read_report(state_dir), time.monotonic()
        # With the PLC gone, a poll may hold the loop for a timeout.
        patience_s = HUNG_AFTER_S if report and report.link == "live" else _SILENT_AFTER_S
        if report and asked_s - patience_s < report.at_s <= now_s:
            return report
        if now_s - asked_s > REPORT_EVERY_S + 1:
            return None
        time.sleep(0.05)


def _screen_fault(url: str) -> str | None:
    """Asks as the page does, since a server can hold its port and yet answer nothing."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=_PAGE_WAIT_S)) as link:
        try:
            for path in ("/", "/api/now"):
                link.request("GET", path)
                (reply := link.getresponse()).read()
                if reply.status not in (HTTPStatus.OK, HTTPStatus.TOO_MANY_REQUESTS):
                    raise HTTPException(f"{reply.status} {reply.reason}")
        except (OSError, HTTPException) as error:
            return (
                f"The cab page does not answer ({error}). Recording goes on. "
                "`journalctl -u tbm-edge` has the cause."
            )
    return None


def _read_database(db: sqlite3.Connection, status: Status) -> None:
    status.drive = reading.current_drive(db)
    status.metres_by_drive = metre_rows.metres_by_drive(db)
    status.notes, status.raw_bytes = len(reading.notes(db)), raw.raw_bytes(db)
    status.events = reading.events(db, _RECENT_EVENTS)
    if found := caught_up(db):
        checkpoint, builder = found
        status.chainage_m, status.bored_m = builder.chainage_m, builder.bored_m
        status.samples = checkpoint.next_sample % schema.GENERATION_STEP
        status.last_sample_s = checkpoint.last_time_s


def in_words(status: Status, site: Site) -> str:
    def when(time_s: float | None) -> str:
        if time_s is None or math.isnan(time_s):
            return "no sample yet"
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time_s)
        return f"{moment.astimezone(ZoneInfo(site.machine.time_zone)):%Y-%m-%d %H:%M:%S}"

    lines = [("Machine", status.machine), *_service_lines(status)]
    if status.model is None:
        lines.append(("Model", "none installed"))
    else:
        lines.append(("Model", f"made {model_date(status.model, site)} (serial {status.model})"))
    if status.drive is None:
        lines.append(("Recorded", "nothing that can be read" if status.faults else "nothing yet"))
    else:
        lines += _drive_lines(status)
        lines.append(("Samples", f"{status.samples}; the last: {when(status.last_sample_s)}"))
        disk = (
            f"database {status.database_bytes / 1e6:,.1f} MB, with {status.raw_bytes / 1e6:,.1f} "
            f"of at most {status.raw_budget_bytes / 1e6:,.1f} MB of raw samples; "
            f"{status.disk_free_bytes / 1e6:,.0f} MB free"
        )
        lines.append(("Disk", disk))
    lines += [("FAULT", fault) for fault in status.faults]
    text = [f"{name + ':':<10}{value}" for name, value in lines]
    if status.events:
        text += ["", "Recent events, newest first:"]
        text += [f"  {when(time_s):<19}  {event.text}" for time_s, event in status.events]
    return "\n".join(text)


def _service_lines(status: Status) -> list[tuple[str, str]]:
    report = status.service
    if report is None:
        silent = "running, but not reporting: it is starting, or it hangs"
        return [("Service", silent if status.running else "not running")]
    polls = f"{report.polls} polls, {report.lost_polls} lost, {report.missed_polls} missed"
    screen = f"the screen is at {report.screen}" if report.screen else "there is no screen"
    lines = [("Service", f"running; {screen}{', but is dead' if status.screen_fault else ''}")]
    lines.append(("PLC", f"{report.link} ({polls})"))
    return [*lines, ("Phase", report.phase.replace("_", " "))] if report.link == "live" else lines


def _drive_lines(status: Status) -> list[tuple[str, str]]:
    lines = []
    for drive, metres in sorted(status.metres_by_drive.items(), reverse=True):
        text = f"{counted(metres, 'metre')} finished"
        if drive == status.drive:
            at = "" if math.isnan(status.chainage_m) else f" to chainage {status.chainage_m:.2f}"
            text = f"{status.bored_m:.2f} m bored{at}, {text}, {counted(status.notes, 'note')}"
        lines.append((f"Drive {drive}", text))
    return lines

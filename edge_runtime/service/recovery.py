"""Bringing the databases that were set aside back into the one in use."""

from collections import Counter

from edge_runtime.common.durable import write_durably
from edge_runtime.common.events import Event
from edge_runtime.store import damage, salvage
from edge_runtime.store.database import Database
from edge_runtime.store.writer import Steps


def merge_copies(database: Database, request: str) -> Steps[Event]:
    """The command has made the copies, since that is too slow for the writer's thread."""
    added: Counter[str] = Counter()
    for folder in damage.unrecovered_folders(database.state_dir):
        if (folder / salvage.COPY_NAME).exists():
            added += yield from salvage.merge(folder, database)
            write_durably(folder / damage.RECOVERED_MARK, b"")
    counts = {
        "metres": added["metre_records"],
        "notes": added["notes"],
        "samples": added["packs"] + added["fresh"],
    }
    text = (
        "Recovered from the damaged database: {metres} metres, {notes} notes and {samples} raw "
        "samples. The damaged file is kept."
    ).format(**counts)
    return Event("database_recovered", "info", text, {**counts, "request": request})


def failure(error: BaseException, request: str) -> Event:
    text = f"The recovery stopped part-way, and can be run again. {error}"
    return Event("recovery_failed", "warning", text, {"cause": str(error), "request": request})

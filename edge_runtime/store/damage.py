"""Finding damage, and setting a damaged database aside as STATE/damaged-N/.

Damage is found by a write, an export, or a check after each start and once a day.
"""

import contextlib
from pathlib import Path

from edge_runtime.common.durable import sync_folder
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.store import connection, schema

RECOVERED_MARK = "recovered"
_ALL_CHECKED_BYTES = 200e6  # of a larger file, only what is kept for good is checked unasked
_KEPT_FOR_GOOD = ("metres", "metre_records", "slices", "notes", "events", "phases")


def is_damaged(state_dir: Path, thoroughly: bool = False) -> bool:
    """Reads every page that it checks, so it belongs on a thread of its own."""
    try:
        small = schema.database_path(state_dir).stat().st_size < _ALL_CHECKED_BYTES
        connection.check_pages(state_dir, None if thoroughly or small else _KEPT_FOR_GOOD)
    except (OSError, UserError) as error:
        return connection.is_damage(error)
    return False


def set_aside_folders(state_dir: Path) -> dict[int, Path]:
    """By their number, rising."""
    numbered = {path.name.removeprefix("damaged-"): path for path in state_dir.glob("damaged-*")}
    return dict(sorted((int(n), path) for n, path in numbered.items() if n.isdecimal()))


def unrecovered_folders(state_dir: Path) -> list[Path]:
    return [
        folder
        for folder in set_aside_folders(state_dir).values()
        if schema.database_path(folder).exists() and not (folder / RECOVERED_MARK).exists()
    ]


def set_aside(state_dir: Path, number: int) -> Path:
    """Move the database and its log. Can be repeated after a power cut."""
    folder = state_dir / f"damaged-{number}"
    folder.mkdir(exist_ok=True)
    for name in (*(schema.FILE_NAME + end for end in ("", "-wal", "-shm")), schema.MAP_NAME):
        if not (folder / name).exists():
            with contextlib.suppress(FileNotFoundError):
                (state_dir / name).rename(folder / name)
    sync_folder(folder)
    sync_folder(state_dir)
    return folder


def damage_event(folder: Path) -> Event:
    if not schema.database_path(folder).exists():
        text = "The database was deleted while in use. Recording goes on in a new one."
        return Event("database_deleted", "warning", text)
    text = (
        f"The database was damaged, and has been set aside in {folder}. Recording goes on in a "
        "new one. Run `tbm-edge recover` to bring back the earlier metres and notes."
    )
    return Event("database_damaged", "warning", text, {"folder": str(folder)})

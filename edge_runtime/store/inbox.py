"""How other processes reach the service, which alone writes to the database.

A message is a file in STATE/inbox/, numbered one past the highest that is waiting.
"""

import re
import secrets
from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime.common.durable import write_durably
from edge_runtime.common.events import Event

_MESSAGE_NAME = re.compile(r"\d{9}-\w+\.json")


class Request(msgspec.Struct, frozen=True):
    """The service answers with an event whose detail `request` is the token."""

    action: Literal["new_drive", "recover", "check", "chainage"]
    token: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    chainage_m: float | None = None


class _Message(msgspec.Struct, frozen=True, omit_defaults=True):
    event: Event | None = None
    request: Request | None = None


def post_event(state_dir: Path, event: Event) -> None:
    """It is shown and stored within two seconds, or when the service next starts."""
    _post(state_dir, _Message(event=event))


def post_request(state_dir: Path, request: Request) -> Path:
    """Deleting the file that is returned withdraws a request that has not been taken."""
    return _post(state_dir, _Message(request=request))


def take_messages(state_dir: Path) -> list[Event | Request]:
    """Empty the inbox, oldest first. A file that is no message is dropped."""
    taken: list[Event | Request] = []
    for path in _waiting(state_dir / "inbox"):
        try:
            text = path.read_bytes()
            path.unlink()
            message = msgspec.json.decode(text, type=_Message)
        except (OSError, ValueError):
            continue
        taken += [part for part in (message.event, message.request) if part]
    return taken


def _post(state_dir: Path, message: _Message) -> Path:
    folder = state_dir / "inbox"
    folder.mkdir(parents=True, exist_ok=True)
    waiting = _waiting(folder)
    number = int(waiting[-1].name.partition("-")[0]) + 1 if waiting else 0
    path = folder / f"{number:09}-{secrets.token_hex(4)}.json"
    write_durably(path, msgspec.json.encode(message))
    return path


def _waiting(folder: Path) -> list[Path]:
    try:
        names = [path.name for path in folder.iterdir()]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if _MESSAGE_NAME.fullmatch(name)]

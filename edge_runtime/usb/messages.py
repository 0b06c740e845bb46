"""What the screen says about a stick.

The text is for the operator, so it holds no path, command or system message. Those go into the
detail `cause`, which Diagnostics, the terminal and the journal show.
"""

import errno
from pathlib import Path

import click

from edge_runtime.common.durable import as_owner_of
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.models.refusal import ModelRefused, Reason
from edge_runtime.store.connection import NoDatabase
from edge_runtime.store.inbox import post_event

# The exit status of `tbm-edge usb` after a refusal that the screen has been told of.
TOLD_STATUS = 3

READING = Event("usb_reading", "info", "USB stick found. Do not pull it yet.")
EXPORTING = Event("usb_exporting", "info", "Copying data to the stick. Do not pull it yet.")
CAN_PULL = Event("usb_can_pull", "info", "The stick can be pulled.")
PULLED_EARLY = Event(
    "usb_pulled_early",
    "warning",
    "The stick was pulled too early. Plug it in again, and wait until it can be pulled.",
)
NOTHING = Event(
    "usb_nothing",
    "info",
    "The stick holds no model and no request for data. Have it prepared in the office.",
)
REQUEST_REFUSED = Event(
    "usb_request_refused",
    "warning",
    "Nothing was copied to the stick: its collect request is damaged, or not signed by a key "
    "that this machine trusts. Have it prepared again with the site's key.",
)

_CALL = "Tell the electrician. Diagnostics has the cause."
_COPY_AGAIN = "Have it copied again in the office."
_TRAIN_AGAIN = "Ask the office for a new one."
_REFUSALS: dict[Reason, str] = {
    "unreadable": "It cannot be read. Plug the stick in again, or use another.",
    "oversized": f"It is too large. {_TRAIN_AGAIN}",
    "damaged": f"It is damaged or cut short. {_COPY_AGAIN}",
    "unsigned": f"It is not signed. {_TRAIN_AGAIN}",
    "untrusted": f"This machine does not trust the key that signed it. {_TRAIN_AGAIN}",
    "altered": f"It was altered after it was signed. {_COPY_AGAIN}",
    "too_new": "It needs newer software on this PC. Tell the electrician.",
    "other_machine": f"It is for another machine. {_TRAIN_AGAIN}",
    "mismatch": f"It does not fit this machine's channels or units. {_TRAIN_AGAIN}",
    "older": "It is no newer than the model in use.",
    "rolled_back": "It was taken out of use on this machine.",
    "failed_trial": f"It failed its trial run on this PC. {_TRAIN_AGAIN}",
    "no_keys": f"This PC has no key to check it with. {_CALL}",
    "not_stored": f"This PC could not store it. {_CALL}",
}
_FAILURES = {
    "too_many": "It holds too many models. Have the old ones deleted in the office.",
    "other_machine": "Its tender is for another machine.",
    "stopped": "The work was stopped. Plug it in again.",
    "faulty": "It reports a fault. Use another.",
    "other": _CALL,
}
_NOT_COPIED = "The data was not all copied to the stick; it is still on the machine."
_EXPORT_FAILURES = {
    "full": f"{_NOT_COPIED} The stick is full. Bring a larger one, or move its exports off it.",
    "write_protected": f"{_NOT_COPIED} The stick is write-protected, or needs a repair on a PC.",
    "no_recording": "Nothing has been recorded yet, so nothing was copied to the stick.",
    "other": f"{_NOT_COPIED} {_CALL}",
}
_REASON_OF_ERRNO: dict[int | None, str] = {errno.ENOSPC: "full", errno.EROFS: "write_protected"}


def unreadable(cause: str) -> Event:
    text = "The stick cannot be read. Use one formatted as FAT32 or exFAT."
    return Event("usb_unreadable", "warning", text, {"cause": cause})


def failed(cause: str = "", reason: str = "other") -> Event:
    text = f"The stick was not dealt with. {_FAILURES[reason]}"
    return Event("usb_failed", "warning", text, {"reason": reason, "cause": cause})


def model_refused(refusal: ModelRefused) -> Event:
    text = f"The model was refused, and nothing has changed. {_REFUSALS[refusal.reason]}"
    return Event(
        "model_refused",
        "warning",
        text,
        {"reason": refusal.reason, "file": refusal.source, "cause": str(refusal)},
    )


def exported(metres: int, size_bytes: int) -> Event:
    megabytes = round(size_bytes / 1e6, 1)
    text = f"Copied to the stick: {counted(metres, 'metre')}, {megabytes} MB."
    return Event("usb_exported", "info", text, {"metres": metres, "megabytes": megabytes})


def export_failed(error: Exception) -> Event:
    reason = _REASON_OF_ERRNO.get(getattr(error, "errno", None), "other")
    reason = "no_recording" if isinstance(error, NoDatabase) else reason
    text = _EXPORT_FAILURES[reason]
    return Event("usb_export_failed", "warning", text, {"reason": reason, "cause": str(error)})


def tell(state_dir: Path, event: Event) -> None:
    """To the terminal or journal, and to the screen. A full disk must not stop the work."""
    click.echo(event.text, err=event.level != "info")
    if cause := event.details.get("cause"):
        click.echo(f"  {cause}", err=True)
    try:
        with as_owner_of(state_dir):
            post_event(state_dir, event)
    except OSError as error:
        click.echo(f"The screen could not be told: {error}", err=True)

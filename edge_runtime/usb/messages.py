"""What the screen says about a stick."""

import errno
from pathlib import Path

import click

from edge_runtime.common.durable import as_owner_of
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.models.refusal import ModelRefused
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
    "The stick holds no model and no collect request. Prepare it with `tbm-trainer stick`.",
)
REQUEST_REFUSED = Event(
    "usb_request_refused",
    "warning",
    "Nothing was copied to the stick: its collect request is damaged, or not signed by a key "
    "that this machine trusts. Prepare it again with the site's key.",
)
_EXPORT_FAULTS: dict[int | None, tuple[str, str]] = {
    errno.ENOSPC: ("full", "The stick is full. Bring a larger one, or move its exports off it."),
    errno.EROFS: ("write_protected", "The stick is write-protected, or needs a repair on a PC."),
}


def unreadable(cause: str) -> Event:
    text = f"The stick cannot be read ({cause}). Use one formatted as FAT32 or exFAT."
    return Event("usb_unreadable", "warning", text, {"cause": cause})


def failed(cause: str) -> Event:
    return Event(
        "usb_failed", "warning", f"The stick was not dealt with. {cause}", {"cause": cause}
    )


def model_refused(refusal: ModelRefused) -> Event:
    text = f"Model refused, and nothing has changed. {refusal}"
    return Event(
        "model_refused", "warning", text, {"reason": refusal.reason, "file": refusal.source}
    )


def exported(metres: int, size_bytes: int) -> Event:
    megabytes = round(size_bytes / 1e6, 1)
    text = f"Copied to the stick: {counted(metres, 'metre')}, {megabytes} MB."
    return Event("usb_exported", "info", text, {"metres": metres, "megabytes": megabytes})


def export_failed(error: Exception) -> Event:
    number = error.errno if isinstance(error, OSError) else None
    reason, cause = _EXPORT_FAULTS.get(number, ("other", str(error)))
    text = f"The data was not all copied to the stick; it is still on the machine. {cause}"
    return Event("usb_export_failed", "warning", text, {"reason": reason, "cause": cause})


def tell(state_dir: Path, event: Event) -> None:
    """To the terminal or journal, and to the screen. A full disk must not stop the work."""
    click.echo(event.text, err=event.level != "info")
    try:
        with as_owner_of(state_dir):
            post_event(state_dir, event)
    except OSError as error:
        click.echo(f"The screen could not be told: {error}", err=True)

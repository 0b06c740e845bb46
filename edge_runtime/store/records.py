"""What is stored whole, and its bytes: MessagePack by field name, under zlib's checksum.

A field that is added later needs a default, so that older records still open.
"""

import hashlib
import secrets
import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import CORE_ROLES, Metre
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate
from edge_runtime.models.trail import Trail
from edge_runtime.site.boring import Boring
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine

T = TypeVar("T")

DISAGREED = Event(
    "channel_fault",
    "fault",
    "The channels disagreed with each other.",
    {"roles": " ".join(CORE_ROLES)},
)


class DamagedRecord(Exception):
    pass


class UnknownRecord(DamagedRecord):
    """It can be read, but has other fields than expected. That alone is no sign of damage."""


class Setup(msgspec.Struct, frozen=True):
    """What gives stored rows their meaning. A change to the site's files makes a new one."""

    machine: Machine
    boring: Boring
    channels: tuple[Channel, ...]

    @classmethod
    def of(cls, site: Site) -> "Setup":
        return cls(site.machine, site.boring, site.channels)

    def site(self) -> Site:
        return Site(machine=self.machine, boring=self.boring, channels=self.channels)

    def json(self) -> str:
        return msgspec.json.encode(self).decode()


def setup_id(json: str) -> int:
    """From the content, so that it is the same in every database."""
    return int.from_bytes(hashlib.sha256(json.encode()).digest()[:6])


class DriveKey(msgspec.Struct, frozen=True):
    id: int
    uid: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))


class ShownMetre(msgspec.Struct, frozen=True):
    metre: Metre
    estimate: Estimate | None = None
    channel_fault: bool = False  # the channels disagreed when it ended

    @property
    def marked(self) -> Metre:
        """The metre, with a fault and no verdict if its record is too old to name the channel."""
        if self.channel_fault and not self.metre.fault:
            stretch = replace(self.metre.stretch, faults=(DISAGREED,))
            return replace(self.metre, stretch=stretch, weak_ground=None, high_friction=False)
        return self.metre


class ClockAnchor(msgspec.Struct, frozen=True):
    """Sample time is the monotonic clock plus `offset_s`, for as long as this boot lasts."""

    boot: str
    offset_s: float


class Checkpoint(msgspec.Struct, frozen=True):
    """The metre builder as it stood before sample number `next_sample`."""

    store_uid: str
    generation: int
    drive: DriveKey
    setup: int
    next_sample: int
    builder: bytes
    last_time_s: float | None = None
    last_row: bytes = b""
    anchor: ClockAnchor | None = None
    bookmark: str = ""  # where a followed folder stands
    trail: Trail = Trail()  # what the estimates carry on from the metres before


def encode(record: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(record, enc_hook=np.ndarray.tolist), 1)


def _array(_: type, numbers: list[float]) -> Any:
    return np.array(numbers)


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(zlib.decompress(data), type=kind, dec_hook=_array)
    except msgspec.ValidationError as error:
        raise UnknownRecord(str(error)) from error
    except (zlib.error, msgspec.DecodeError, TypeError) as error:
        raise DamagedRecord(str(error)) from error


def decode_json(text: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise UnknownRecord(str(error)) from error
    except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
        raise DamagedRecord(str(error)) from error

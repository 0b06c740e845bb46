"""The tender as a stick carries it: signed, and for one machine."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from nacl.signing import SigningKey, VerifyKey

from edge_runtime.common.durable import as_owner_of, write_durably
from edge_runtime.common.events import Event
from edge_runtime.models.keys import is_signed_by
from edge_runtime.site.baseline import DELIVERED_NAME, Delivered, delivered_baseline
from edge_runtime.site.config import Site

SUFFIX = ".tbmbaseline"
MAX_BASELINE_BYTES = 16_000_000
# Signed with the content, so that no other signature of the site's can pass for a baseline's.
_PURPOSE = b"tbm-edge baseline, format 1\n"


class _Signed(msgspec.Struct):
    content: bytes
    signature: bytes


def sign_baseline(baseline: Delivered, key: SigningKey) -> bytes:
    content = msgspec.json.encode(baseline)
    return msgspec.json.encode(_Signed(content, key.sign(_PURPOSE + content).signature))


def take_baseline(
    data: bytes, site: Site, state_dir: Path, keys: Sequence[VerifyKey]
) -> Event | None:
    """None for another machine's, since one stick may serve several."""
    try:
        signed = msgspec.json.decode(data, type=_Signed)
        if not is_signed_by(keys, _PURPOSE + signed.content, signed.signature):
            return _refused("untrusted", "it is not signed by a key that this machine trusts")
        baseline = msgspec.json.decode(signed.content, type=Delivered)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _refused("damaged", "the file is damaged")
    if baseline.machine != site.machine.name:
        return None
    if not {stretch.rock_class for stretch in baseline.stretches} <= {*site.rock.classes}:
        return _refused("classes", "its rock classes are not this machine's")
    if (held := delivered_baseline(state_dir)) and held.made_s > baseline.made_s:
        return _refused("older", "the machine has a newer one")
    with as_owner_of(state_dir):
        write_durably(state_dir / DELIVERED_NAME, signed.content)
    return Event("baseline_installed", "info", "The tender is installed.")


def _refused(reason: str, why: str) -> Event:
    text = f"The tender was refused: {why}. Have the stick prepared again in the office."
    return Event("baseline_refused", "warning", text, {"reason": reason})

"""Where things lie on a stick, and the office's signed request that it may receive data."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from nacl.signing import SigningKey, VerifyKey

from edge_runtime.models.keys import is_signed_by

FOLDER = Path("tbm-edge")  # from the top of the stick
COLLECT_REQUEST = FOLDER / "collect.request"
EXPORTS = FOLDER / "exports"

MAX_REQUEST_BYTES = 4096
# A manifest is a JSON object, so no signature of one can pass for a request, nor the reverse.
_SIGNED_TEXT = b"tbm-edge collect request, format 1"


class _Request(msgspec.Struct):
    format: int
    signature: bytes


def sign_request(key: SigningKey) -> bytes:
    return msgspec.json.encode(_Request(1, key.sign(_SIGNED_TEXT).signature))


def is_trusted_request(data: bytes, keys: Sequence[VerifyKey]) -> bool:
    try:
        request = msgspec.json.decode(data, type=_Request)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return request.format == 1 and is_signed_by(keys, _SIGNED_TEXT, request.signature)

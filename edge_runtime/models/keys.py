"""Ed25519 keys, kept as the PEM files of RFC 8410 so that openssl reads and writes them too."""

import base64
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from edge_runtime.common.durable import write_durably
from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site

Kind = Literal["PRIVATE", "PUBLIC"]

KEY_BYTES = 32
SIGNATURE_BYTES = 64
_MAX_FILE_BYTES = 4096
# For Ed25519 the DER encoding is this fixed header, then the key.
_DER_HEADERS: dict[Kind, bytes] = {
    "PRIVATE": bytes.fromhex("302e020100300506032b657004220420"),
    "PUBLIC": bytes.fromhex("302a300506032b6570032100"),
}
_PEM = re.compile(
    rb"-----BEGIN (PRIVATE|PUBLIC) KEY-----\s*([A-Za-z0-9+/]{59}=|[A-Za-z0-9+/]{64})\s"
)
_WRONG_KIND: dict[Kind, str] = {
    "PRIVATE": "this is the public key, which cannot sign. Give the site.key that belongs to it.",
    "PUBLIC": "this is the private key, which must stay in the office. Use site.pub in its place.",
}


def generate_keys(folder: Path) -> tuple[Path, Path]:
    """Write a new site.key, for its owner's eyes only, and its site.pub. Returns both paths."""
    private_path, public_path = folder / "site.key", folder / "site.pub"
    for path in (private_path, public_path):
        if os.path.lexists(path):
            raise UserError(
                f"{path}: there is a key here already, and machines may trust it, so it was left "
                "as it is. Go on using it, or choose another folder for a second key."
            )
    key = SigningKey.generate()
    _write_key(private_path, "PRIVATE", bytes(key), mode=0o600)
    try:
        _write_key(public_path, "PUBLIC", bytes(key.verify_key), mode=0o644)
    except BaseException:
        private_path.unlink()  # alone it is of no use, and would stand in the way of a new pair
        raise
    return private_path, public_path


def load_signing_key(path: Path) -> SigningKey:
    return SigningKey(_read_key(path, "PRIVATE"))


def load_public_key(path: Path) -> VerifyKey:
    return VerifyKey(_read_key(path, "PUBLIC"))


def load_trusted_keys(site: Site) -> list[VerifyKey]:
    if not site.models.trusted_keys:
        raise UserError(
            f"{site.path}: this machine trusts no key yet. Copy the office's site.pub beside this "
            'file, and add trusted_keys = ["site.pub"] under [models].'
        )
    return [load_public_key(site.resolve(name)) for name in site.models.trusted_keys]


def is_signed_by(keys: Iterable[VerifyKey], message: bytes, signature: bytes) -> bool:
    if len(signature) != SIGNATURE_BYTES:
        return False
    for key in keys:
        try:
            key.verify(message, signature)
        except BadSignatureError:
            continue
        return True
    return False


def _write_key(path: Path, kind: Kind, key: bytes, mode: int) -> None:
    body = base64.b64encode(_DER_HEADERS[kind] + key).decode()
    text = f"-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----\n"
    write_durably(path, text.encode(), mode)


def _read_key(path: Path, kind: Kind) -> bytes:
    try:
        with path.open("rb") as file:
            found = _PEM.search(file.read(_MAX_FILE_BYTES))
    except OSError as error:
        raise UserError(
            f"{path}: the key cannot be read ({error.strerror}). Check the path and the rights to "
            "it. `tbm-trainer keygen` makes site.key for the office and site.pub for the machine."
        ) from error
    if found and found[1].decode() != kind:
        raise UserError(f"{path}: {_WRONG_KIND[kind]}")
    der = base64.b64decode(found[2]) if found else b""
    if der[:-KEY_BYTES] != _DER_HEADERS[kind]:
        raise UserError(
            f"{path}: this is not an Ed25519 {kind.lower()} key, or it is damaged. "
            "Copy it again from the folder that `tbm-trainer keygen` wrote."
        )
    return der[-KEY_BYTES:]

"""The .tbmmodel file: a zip of ONNX files, a manifest that holds their hashes, and its signature.

A bundle is read in memory and never unpacked to disk. Nothing in the manifest is believed, or
even parsed, before the signature holds.

manifest.json gives the SHA-256 of each other entry, and an entry that it does not name is refused.
manifest.sig is the 64-byte Ed25519 signature of its bytes. Later formats must keep both entries and
the key `format`, so that an old release can say "too new".
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from nacl.signing import SigningKey, VerifyKey

from edge_runtime.common.durable import write_durably
from edge_runtime.common.errors import FormatOnly
from edge_runtime.models.features import can_make
from edge_runtime.models.keys import is_signed_by
from edge_runtime.models.manifest import FORMAT, Manifest, mismatches
from edge_runtime.models.refusal import COPY_AGAIN, ModelRefused
from edge_runtime.site.config import Site

SUFFIX = ".tbmmodel"
MANIFEST_NAME = "manifest.json"
SIGNATURE_NAME = "manifest.sig"
MAX_BUNDLE_BYTES = 64 * 2**20
MAX_UNZIPPED_BYTES = 128 * 2**20
MAX_ENTRIES = 256

# What zipfile and zlib raise for bytes that are no sound archive.
_ZIP_ERRORS = (
    zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError, OSError,
)  # fmt: skip
_ENTRY_MARK = b"PK\x01\x02"


class Bundle(NamedTuple):
    manifest: Manifest
    files: dict[str, bytes]


def write_bundle(
    path: Path, manifest: Manifest, files: Mapping[str, bytes], key: SigningKey
) -> None:
    """Sign and write a bundle. The hashes of `files` replace whatever `manifest.files` holds."""
    signed = msgspec.json.encode(msgspec.structs.replace(manifest, files=_hashes(files)))
    entries = {MANIFEST_NAME: signed, SIGNATURE_NAME: key.sign(signed).signature, **files}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            entry = zipfile.ZipInfo(name)  # with no date: the same content gives the same file
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    open_bundle(buffer.getvalue(), str(path), [key.verify_key])  # the machine's limits hold here
    write_durably(path, buffer.getvalue())


def read_bundle(path: Path, trusted_keys: Sequence[VerifyKey] | None) -> Bundle:
    """With None for the keys, all is checked but who signed it."""
    return open_bundle(copy_bundle(path), str(path), trusted_keys)


def copy_bundle(path: Path) -> bytes:
    """The file's bytes. Checks run on this copy, which cannot change or be pulled out midway."""
    with path.open("rb") as file:
        return file.read(MAX_BUNDLE_BYTES + 1)


def open_bundle(data: bytes, source: str, trusted_keys: Sequence[VerifyKey] | None) -> Bundle:
    """Verify a bundle's bytes. `source` names them in a refusal."""
    files = _unzip(data, source)
    signed, signature = files.pop(MANIFEST_NAME, None), files.pop(SIGNATURE_NAME, None)
    if signed is None:
        raise ModelRefused(
            "damaged", source, "this is not a model. Use the file that `tbm-trainer train` wrote."
        )
    if not signature:
        raise ModelRefused(
            "unsigned", source, "the model is not signed. Train it again with the site's key."
        )
    if trusted_keys is not None and not is_signed_by(trusted_keys, signed, signature):
        raise ModelRefused(
            "untrusted",
            source,
            "its signature is not from a key that this machine trusts: it was signed with another "
            "key, or altered afterwards. Train it again with the site's key.",
        )
    manifest = _parse_manifest(signed, source)
    if _hashes(files) != manifest.files:
        raise ModelRefused(
            "altered", source, f"the model was altered after it was signed. {COPY_AGAIN}"
        )
    return Bundle(manifest, files)


def check_fit(bundle: Bundle, source: str, site: Site) -> None:
    """Refuse a bundle that was made for another machine's name, channels or units."""
    wanted = (n for parts in bundle.manifest.parts.values() for part in parts for n in part.inputs)
    if unknown := [name for name in dict.fromkeys(wanted) if not can_make(name)]:
        raise ModelRefused(
            "too_new",
            source,
            f"the model needs an input that this software cannot make: {', '.join(unknown[:5])}. "
            "Upgrade tbm-edge with a new kit, or train with the older release.",
        )
    faults = mismatches(bundle.manifest, site)
    if not faults:
        return
    if bundle.manifest.machine != site.machine.name:
        raise ModelRefused(
            "other_machine",
            source,
            f'the model is for another machine, "{bundle.manifest.machine}", and this is '
            f'"{site.machine.name}". Bring a model trained with this machine\'s site.toml.',
        )
    shown = [fault.rstrip(".") for fault in faults[:3]]
    if len(faults) > len(shown):
        shown.append(f"and {len(faults) - len(shown)} more")
    raise ModelRefused(
        "mismatch",
        source,
        f"the model does not fit this machine: {'; '.join(shown)}. "
        "Train it again with this machine's site.toml and channels.csv.",
    )


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _unzip(data: bytes, source: str) -> dict[str, bytes]:
    oversized = ModelRefused(
        "oversized",
        source,
        f"the file is too large for a model (the limits are {MAX_BUNDLE_BYTES >> 20} MiB, "
        f"{MAX_UNZIPPED_BYTES >> 20} MiB unzipped, and {MAX_ENTRIES} parts). "
        "Check that it is the right file, or train with a smaller method.",
    )
    # Counted before zipfile builds an object for each of what could be a million entries.
    if len(data) > MAX_BUNDLE_BYTES or data.count(_ENTRY_MARK) > MAX_ENTRIES:
        raise oversized
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > MAX_UNZIPPED_BYTES:
                raise oversized
            if len(set(archive.namelist())) < len(entries):
                raise zipfile.BadZipFile("a name occurs twice")
            return {entry.filename: _inflate(archive, entry) for entry in entries}
    except _ZIP_ERRORS as error:
        raise ModelRefused(
            "damaged", source, f"the file is cut short, damaged, or not a model. {COPY_AGAIN}"
        ) from error


def _inflate(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    # zipfile bounds its output only for these two methods, and only when given a length.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("unknown compression")
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def _parse_manifest(signed: bytes, source: str) -> Manifest:
    try:
        found_format = msgspec.json.decode(signed, type=FormatOnly).format
        if found_format > FORMAT:
            raise ModelRefused(
                "too_new",
                source,
                f"the model is too new for this software (format {found_format}; it reads up to "
                f"{FORMAT}). Upgrade tbm-edge with a new kit, or train with the older release.",
            )
        return msgspec.json.decode(signed, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ModelRefused(
            "damaged", source, f"its manifest cannot be read ({error}). Train it again."
        ) from error

"""Text as people save and type it."""

import unicodedata

import charset_normalizer

# Left to choose among every encoding, the library reads short GBK files as Korean.
_SITE_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "gb18030",
    "cp1252",
    "cp1250",
    "cp1251",
]


def encoding_of(data: bytes) -> str | None:
    """The encoding that `data` is written in, or None when it is not text."""
    match = charset_normalizer.from_bytes(data, cp_isolation=_SITE_ENCODINGS).best()
    return match.encoding if match else None


def name_key(name: str) -> str:
    """What two spellings of a name share, whatever their case, spacing or character width."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("\ufeff")

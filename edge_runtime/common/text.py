"""Text as people save and type it."""

import unicodedata

import charset_normalizer

# Given more to choose from, the library reads short GBK as Korean, and short UTF-8 as Cyrillic.
_SITE_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """The encoding that a site file is written in, or None when it is not text."""
    # The threshold is raised because a table of names and symbols is no prose, and looks a mess.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_SITE_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    ).best()
    return match.encoding if match else None


def name_key(name: str) -> str:
    """What two spellings of a name share, whatever their case, spacing or character width."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("\ufeff")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

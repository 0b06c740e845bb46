"""What reading site.toml and reading channels.csv share."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import encoding_of

MAX_FILE_BYTES = 4_000_000


def read_text(path: Path, if_absent: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        raise UserError(f"{path}: there is no such file. {if_absent}") from None
    if len(data) > MAX_FILE_BYTES:
        raise UserError(
            f"{path}: it is larger than {MAX_FILE_BYTES // 1_000_000} MB, which no site file is. "
            "Check that it is the right file, and not a log."
        )
    if (encoding := encoding_of(data)) is None:
        raise UserError(f"{path}: it is not a text file. Save it as plain text or CSV, in UTF-8.")
    return data.decode(encoding).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    spellings = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold()[:100], spellings, n=1)
    return spellings[matches[0]] if matches else None


def choose_from(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is not one of `choices`."""
    choices = list(choices)
    guess = nearest(word, choices)
    return (f"Did you mean {guess}? " if guess else "") + f"Use one of: {', '.join(choices)}"

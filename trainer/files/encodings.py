"""Which encoding a file is in. A word or two is little to go by, so the site narrows the choice."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

Encoding = str | Callable[[bytes], str | None]  # the one to force, or what tells it from a sample

ENCODING_REMEDY = 'Save it as UTF-8, or set log.encoding in site.toml, such as "gbk" or "cp1251".'
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_WINDOWS = ("cp1252", "cp1250", "cp1251")
_FIRST_WORDS = re.compile(rb"(?:[\0-\x7f]*+[\x80-\xff]++){0,6}[\0-\x7f]*+")


def log_encoding(forced: str | None, names: Sequence[str] = ()) -> Encoding:
    """`names` are the columns sought: the log is in an encoding that can spell them."""
    if not forced and names and "".join(names).isascii():
        return rock_encoding(None, names)  # then only a unit or a rock class can need one
    return forced or partial(_likeliest, tuple(_spelling(names, ("gbk", *_WINDOWS))))


def rock_encoding(forced: str | None, names: Sequence[str]) -> Encoding:
    """A forced encoding is the logger's. For the geologist's files it is just one choice."""
    windows = (forced,) if forced and "utf" not in forced.casefold() else _WINDOWS
    # Of GBK only its core, GB2312, since Western text such as "°C" is valid in the rest.
    pages = [*_spelling(names, ["gb2312"]), *_spelling(names, windows)[:1]]
    return partial(_first_that_fits, pages or ["gb18030"])


def _spelling(names: Sequence[str], pages: Sequence[str]) -> list[str]:
    text = "".join(names)
    return [page for page in pages if text.encode(page, "ignore").decode(page) == text]


@lru_cache(maxsize=16)  # daily files share their header
def _likeliest(pages: tuple[str, ...], sample: bytes) -> str | None:
    import chardet

    # Where no page spells every name, some are absent from the log or spelt another way in it.
    pages = pages or ("gbk", *_WINDOWS)
    return chardet.detect(
        sample, compat_names=False, include_encodings=[*_UNICODE, *pages], no_match_encoding=None
    )["encoding"]


def _first_that_fits(pages: Sequence[str], sample: bytes) -> str | None:
    """By validity alone: to any judge of language, a lone Ⅲ in GBK is likelier to be "¢ó"."""
    import charset_normalizer

    words = _FIRST_WORDS.findall(sample)[0]
    match = charset_normalizer.from_bytes(
        words + b" " * (len(words) % 2),
        steps=1,
        chunk_size=1,
        threshold=1.0,
        language_threshold=1.1,
        cp_isolation=["utf_8", "utf_16", *pages],
        preemptive_behaviour=False,
    ).best()
    names = {"gb2312": "gb18030", "utf_8": "utf-8"}
    return names.get(match.encoding, match.encoding) if match else None

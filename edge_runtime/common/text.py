"""Text as people save and type it."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import charset_normalizer

# Given more to choose from, the library reads short GBK as Korean, and short Latin as Cyrillic.
CODE_PAGES = ("gbk", "cp1252", "cp1250", "cp1251")
ENCODING_REMEDY = 'Save it as UTF-8, or set log.encoding in site.toml, such as "gbk" or "cp1251".'
# What text turns into under the wrong code page, and nothing is called.
_GARBLED = re.compile(
    r"[\ufffd\x80-\x9f\ue000-\uf8ff¢¡¨˘ˇŸ]|[¤-ÿ]{4}|[£¥¯¿¹][^\W\d]|[a-z][³\u4e00-\u9fff][a-z]"
)
_UNIT_WORD = (
    r"(?:[kmcdgμ]?(?:nm?|m|pa|wh?|va?|a|g|s|l|j|hz|bar)|t(?:on(?:ne)?s?)?f?m?|kgfm?|danm?|lbf?|kips?|ft|in"
    r"|min|h|hr|sec|rev|rot|r|u|tr|rpm|rad|deg|psi|[°º][cf]?|%|‰|[千兆毫厘]?[牛米帕]米?|吨|转|分钟?|度)"
    r"[123]?"
)
_PER = rf"/(?:{_UNIT_WORD}|d|day|week|shift|ring|cutter|dis[ck]|[天日班环刀])"
_UNIT = re.compile(rf"(?:[x×]?(?:0+1|10+[1-6]?))?(?:1?/)?{_UNIT_WORD}(?:{_PER}){{0,2}}(?:ft|h)?")
_SIGNS = str.maketrans({"−": "-", "’": "'"})


def encoding_of(data: bytes, pages: Sequence[str] = CODE_PAGES[:2]) -> str | None:
    """The codec of text that is in Unicode or one of these code pages. None for other bytes.

    `data` must not end in half a character. Decoded, it may begin with a byte-order mark.
    """
    choices = ["utf_8", "utf_16", *pages, *["gb2312", "gb18030"] * ("gbk" in pages)]
    fits = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_16", "utf_16_le", "utf_16_be"] if is_wide(data) else choices,
        threshold=math.inf,  # a table of names and symbols is no prose, and looks a mess
        preemptive_behaviour=False,
    )
    # Other text seldom fits UTF-8 or GBK's core, whereas by language a lone Ⅲ is likelier "¢ó".
    names = [name for fit in fits for name in fit.could_be_from_charset]
    best = min(names, key=lambda name: (name != "utf_8", name != "gb2312"), default=None)
    return "gb18030" if best in ("gb2312", "gbk") else best


def is_wide(data: bytes) -> bool:
    """UTF-16 begins with its mark or is full of zeros. A stray zero is not enough."""
    return data[:2] in (b"\xff\xfe", b"\xfe\xff") or data[:200].count(0) > 4


def code_pages(names: Iterable[str]) -> tuple[str, ...]:
    """For a file that holds these names: GBK and the first Windows page, if they can spell them."""
    text = "".join(names)
    fit = [page for page in CODE_PAGES if text.encode(page, "ignore").decode(page) == text]
    # Where none spells every name, some are absent from the file or spelt another way in it.
    return tuple(fit[: 1 + ("gbk" in fit)]) or CODE_PAGES


def plain_text(cell: str) -> str:
    """In ordinary-width characters, and without the apostrophe that keeps a cell text in Excel."""
    return unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip().lstrip("'")


def name_key(name: str) -> str:
    """What two spellings of a name share, whatever their case, spacing or character width."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("\ufeff")


def is_garbled(name: str) -> bool:
    return _GARBLED.search(name) is not None


def unit_key(unit: str) -> str:
    return re.sub(r"[·⋅•*^.()\[\]−-]", "", name_key(unit))


def is_unit(text: str) -> bool:
    """Of any quantity, such as kN·m, 1/min or 0.1 mm."""
    return len(text) < 24 and _UNIT.fullmatch(unit_key(text)) is not None


def quoted(cell: str) -> str:
    """A user's text, short and safe to print."""
    shown = "".join(c if c.isprintable() else " " for c in cell.strip()[:60])
    return f'"{shown}"'


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

"""Names that have moved, for the modules that still look here."""

from edge_runtime.common.text import ENCODING_REMEDY as ENCODING_REMEDY
from edge_runtime.common.text import code_pages as code_pages
from trainer.files.text import Encoding as Encoding


def rock_encoding(forced: str | None, names: list[str]) -> Encoding:
    return ("gbk", forced) if forced and "utf" not in forced.casefold() else code_pages(names)

"""Something that happened, told in words that the crew can act on."""

from typing import Literal

import msgspec

Level = Literal["info", "warning", "fault"]


class Event(msgspec.Struct, frozen=True):
    code: str  # stable, such as "plc_quiet": the cab page translates by it
    level: Level
    text: str  # English, whole sentences
    details: dict[str, str | float] = {}  # the values in `text`, for translations

"""What was odd in one file, counted so that it can be reported."""

import msgspec


class Oddity(msgspec.Struct):
    count: int
    line: int  # of the first
    example: str = ""


class Tally(msgspec.Struct):
    rows: int = 0
    missing: dict[str, int] = {}  # by column: blanks, words such as null, and markers
    unreadable: dict[str, Oddity] = {}  # by column: text where a number belongs
    odd_rows: dict[str, Oddity] = {}  # by kind
    absent: dict[str, str] = {}  # listed channels that the file lacks, with the nearest names

    def note(self, kind: str, count: int, line: int, example: str = "") -> None:
        if count:
            self.odd_rows.setdefault(kind, Oddity(0, line, example)).count += count

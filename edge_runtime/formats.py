"""What lets an old release say "too new" of a file that it cannot read."""

import msgspec


class FormatOnly(msgspec.Struct):
    """The one field that a JSON file of any release has."""

    format: int

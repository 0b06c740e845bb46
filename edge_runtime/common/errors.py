"""The one error that is shown to a user without a traceback."""

import msgspec


class UserError(Exception):
    """A fault the user can mend. The message names the file, place, cause and next step."""


class FormatOnly(msgspec.Struct):
    """The one field that a JSON file of any release has, so that "too new" can be said of it."""

    format: int

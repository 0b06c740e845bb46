"""The one error that is shown to a user without a traceback."""


class UserError(Exception):
    """A fault the user can mend. The message names the file, place, cause and next step."""

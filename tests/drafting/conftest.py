from tests.support.logs import clean, rows, site  # noqa: F401

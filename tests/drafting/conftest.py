from tests.support.logs import clean, rows, site  # noqa: F401
from tests.support.newcomer import user  # noqa: F401

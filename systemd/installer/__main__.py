"""The kit's installer. It runs on the PC's own Python, with the standard library alone."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 (this must speak where the rest cannot run)
    sys.exit("Error: this kit needs Debian 12 or Ubuntu 24.04: this PC's Python is too old.")

from steps import main

main()

"""Where things lie on a stick. Paths are relative to its top."""

from pathlib import Path

FOLDER = Path("tbm-edge")
COLLECT_REQUEST = FOLDER / "collect.request"
EXPORTS = FOLDER / "exports"

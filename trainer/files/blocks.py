"""Names that have moved, for the modules that still look here."""

from trainer.files.text import NotATable as NotATable

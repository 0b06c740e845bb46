"""Names that have moved, for the modules that still look here."""

from edge_runtime.common.numbers import AmbiguousNumber as AmbiguousNumber
from edge_runtime.common.numbers import decimal_mark as decimal_mark
from edge_runtime.common.numbers import is_missing as is_missing
from edge_runtime.common.numbers import read_number as read_number
from edge_runtime.common.text import plain_text as plain_text

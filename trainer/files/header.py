"""Names that have moved, for the modules that still look here."""

from edge_runtime.common.header import Header as Header
from edge_runtime.common.header import Wanted as Wanted
from edge_runtime.common.header import match_columns as match_columns
from edge_runtime.common.header import nearest_names as nearest_names
from edge_runtime.common.text import quoted as quoted

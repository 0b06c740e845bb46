"""Names that have moved, for the modules that still look here."""

from edge_runtime.common.times import DAY_S as DAY_S

"""The report that goes with a model."""

"""The geologist's tables to labels and baselines."""

"""One module for each `tbm-trainer` command."""

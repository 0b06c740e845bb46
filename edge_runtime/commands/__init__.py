"""One module for each `tbm-edge` command."""

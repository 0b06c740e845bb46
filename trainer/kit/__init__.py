"""The offline install kit for the machine's PC."""

"""Where rows come from. Nothing above this package knows a protocol."""

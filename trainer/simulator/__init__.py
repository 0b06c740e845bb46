"""A simulated drive, and a PLC that serves any log."""

"""Bytes to a table, and back. It knows nothing of tunnels."""

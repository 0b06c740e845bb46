"""Bytes to a table, and back. It knows nothing of tunnels."""

# Once it has freed this much at once, glibc reuses a block's memory and does not fault in anew.
bytes(32_000_000)

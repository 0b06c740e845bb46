"""From files as people save them to columns of numbers and text. Knows nothing of tunnels."""

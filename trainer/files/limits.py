"""For the rock reader."""

MAX_ROCK_ROWS = 100_000

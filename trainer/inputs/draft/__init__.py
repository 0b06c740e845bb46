"""Drafts site.toml and channels.csv from a log."""

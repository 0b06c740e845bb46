"""Site files: site.toml and channels.csv."""

"""How lean the service is, at 276 channels. Run `python -m benchmarks.service --help`."""

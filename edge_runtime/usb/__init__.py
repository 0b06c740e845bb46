"""USB sticks: models in, exports out, with no keyboard."""

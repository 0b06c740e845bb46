"""Samples to metres. No I/O and no clock: the service and the trainer share this code."""

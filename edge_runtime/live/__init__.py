"""The present moment: what the service publishes, and whether it may be shown."""

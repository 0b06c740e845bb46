"""The long-running service, which ties PLC, metres, model, store and screen together."""

"""The machine side: polls the PLC, keeps metres, runs the model and serves the cab screen."""

import os

# onnxruntime reads this on import, and otherwise sends telemetry. Its API switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

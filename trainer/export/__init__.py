"""ONNX conversion, the parity check and signing."""

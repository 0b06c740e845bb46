"""The office side: reads logs and rock samples, trains, reports and signs."""

import edge_runtime  # noqa: F401  (turns onnxruntime's telemetry off before anything can import it)

from edge_runtime.sources.rows import Codec

__all__ = ["Codec"]

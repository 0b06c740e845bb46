from edge_runtime.sources.source import Reading

__all__ = ["Reading"]

from edge_runtime.sources.poller import Poller

__all__ = ["Poller"]

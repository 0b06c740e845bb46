"""The office side: reads logs and rock samples, trains, reports and signs.

The names in `__all__` are the Python interface, and the commands call them. See docs/python.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_runtime.common.errors import UserError

__all__ = ["UserError", "metres", "predict", "report", "train"]

if TYPE_CHECKING:
    from trainer.library.metres import metres
    from trainer.library.predict import predict
    from trainer.library.report import report
    from trainer.library.train import train
else:

    def __getattr__(name: str) -> object:
        """Each is loaded when first used, since scikit-learn alone takes a second."""
        if name not in __all__:
            raise AttributeError(f"module 'trainer' has no attribute {name!r}")
        return getattr(import_module(f"trainer.library.{name}"), name)

    def __dir__() -> list[str]:
        return __all__

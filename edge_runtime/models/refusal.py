"""Why a model was not taken, in words for whoever stands at the machine."""

from typing import Literal

from edge_runtime.common.errors import UserError

Reason = Literal[
    "unreadable",
    "oversized",
    "damaged",
    "unsigned",
    "untrusted",
    "altered",
    "too_new",
    "other_machine",
    "mismatch",
    "older",
    "rolled_back",
    "failed_trial",
    "no_keys",
    "not_stored",
]

COPY_AGAIN = "Copy it again from the office, and eject the stick before pulling it."


class ModelRefused(UserError):
    """`reason` is stable: the cab page translates by it."""

    def __init__(self, reason: Reason, source: str, explanation: str) -> None:
        super().__init__(f"{source}: {explanation}")
        self.reason = reason
        self.source = source

"""Changes of the link to the PLC, as events."""

from edge_runtime.common.events import Event
from edge_runtime.sources.health import LinkHealth

_NAMED_CHANNELS = 10
_LIVE = Event("plc_live", "info", "The PLC answers.")
_ALL_ANSWER = Event("channels_answer", "info", "The PLC answers for every channel again.")


class LinkNews:
    def __init__(self) -> None:
        self._code: str | None = None
        self._refused: tuple[str, ...] = ()
        self.refusal: Event | None = None

    def since_last(self, health: LinkHealth, refused: tuple[str, ...], now_s: float) -> list[Event]:
        news = []
        standing = _LIVE if health.state(now_s) == "live" else health.fault(now_s)
        if standing and standing.code != self._code:
            self._code = standing.code
            news.append(standing)
        if refused != self._refused:
            self._refused, self.refusal = refused, _refusal(refused) if refused else None
            news.append(self.refusal or _ALL_ANSWER)
        return news


def _refusal(refused: tuple[str, ...]) -> Event:
    names = ", ".join(refused[:_NAMED_CHANNELS]) + (", …" if refused[_NAMED_CHANNELS:] else "")
    text = (
        f"The PLC refuses the address of: {names}. The other channels are recorded. "
        "Check the addresses with `tbm-edge probe`."
    )
    return Event("channels_refused", "warning", text, {"channels": names})

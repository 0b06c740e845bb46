"""The report's words and numbers, in either of the cab's languages."""

import json
import tomllib
from datetime import datetime
from importlib.resources import files
from typing import Any

from trainer.reports.wording import NO_VALUE, amount, fixed, share

LANGUAGES = ("en", "zh")
CHAINAGES = ("from_m", "to_m", "chainage_m")
SHARES = (
    *("utilisation", "share", "weak_chance", "mape", "within_interval"),
    *("accuracy", "after_change_accuracy", "weak_balanced_accuracy", "weak_called_good"),
)
# Columns that hold codes, and where the words for those are.
_CODED = {
    "phase": "phase", "warning": "flag", "note": "note",
    "verdict": "verdict", "method": "method", "kind": "kind", "regular": "regular",
}  # fmt: skip


def chainage(metres: float | None, decimals: int = 1) -> str:
    """As in the cab: 12034.5 is 12+034.5."""
    if metres is None:
        return NO_VALUE
    kilometres, rest = divmod(round(abs(metres), decimals), 1000)
    sign = "−" if round(metres, decimals) < 0 else ""
    return f"{sign}{kilometres:.0f}+{rest:0{3 + decimals + bool(decimals)}.{decimals}f}"


class Words:
    """Phases, warnings, notes and quantities are named by the cab's own words."""

    def __init__(self, language: str) -> None:
        self.language = language
        cab = files("edge_runtime.cab").joinpath("page", f"{language}.json")
        self._texts: dict[str, str] = json.loads(cab.read_text("utf-8"))
        own = tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))
        for section, pairs in own.items():
            for key, pair in pairs.items():
                self._texts[f"{section}.{key}"] = pair[LANGUAGES.index(language)]

    def __call__(self, key: str, **values: object) -> str:
        return self._texts[key].format(**values)

    def name(self, column: str) -> str:
        """A site's own target keeps the name that the site gave it."""
        return self._texts.get(f"column.{column}") or self._texts.get(f"name.{column}", column)

    def unit(self, column: str) -> str:
        endings = {"_m_day": self("unit.m_day"), "_m": "m", "_h": "h"}
        by_ending = next((unit for end, unit in endings.items() if column.endswith(end)), "")
        return "" if column in CHAINAGES else self._texts.get(f"unit.{column}", by_ending)

    def heading(self, column: str) -> str:
        target, _, end = column.rpartition("_")
        if end in ("low", "high"):
            return self(f"column.{end}", name=self.heading(target))
        return self.name(column) + (f" ({unit})" if (unit := self.unit(column)) else "")

    def decoded(self, column: str, value: Any) -> Any:
        if column == "notes":
            told = ([self.decoded("note", note["note"]), note["text"]] for note in value)
            return self("text.semicolon").join(
                self("text.colon").join(filter(None, n)) for n in told
            )
        if column == "target":
            return self.heading(value)
        if column == "rock_class" and value is None:
            return self("text.no_class")
        if column in _CODED and value is not None:
            return self._texts.get(f"{_CODED[column]}.{value}", value)
        return value

    def cell(self, column: str, value: Any) -> str:
        value = self.decoded(column, value)
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%d %H:%M}"
        if value is None or isinstance(value, str | int):
            return NO_VALUE if value is None else str(value)
        if column in CHAINAGES:
            return chainage(value)
        if column in SHARES:
            return share(value)
        return fixed(value, 1) if column.endswith(("_m", "_h", "hours", "_day")) else amount(value)

    def estimates(self, figures: dict[str, Any]) -> str:
        """Whose they are, and why there is no estimated class if there is none."""
        source, models = figures["estimated_by"], ", ".join(map(str, figures["models"]))
        told = self(f"source.{source}", models=models) if source else ""
        if why := figures["class_withheld"]:
            reason = self._texts.get(f"withheld.{why['code']}", why["text"]).rstrip(".")
            told += " " + self("text.no_estimate", reason=reason)
        return told.strip()

    def remarks(self, figures: dict[str, Any]) -> list[str]:
        """What a reader should know of the files. The readers' own findings are in English."""
        told = list(filter(None, [self.estimates(figures)]))
        for key in ("rock_files", "unused_columns"):
            told += [self(f"text.{key}", names=self("comma").join(figures[key]))] * bool(
                figures[key]
            )
        for one in figures["conversions"]:
            own = self("text.converted", index=one["source"].upper(), count=one["count"])
            told.append(one["text"] if self.language == "en" else own + one["text"])
        left_out = [f"{one['place']}: left out: {one['reason']}." for one in figures["left_out"]]
        return [*told, *figures["findings"], *figures["disagreements"], *dict.fromkeys(left_out)]

"""The ground report's words and numbers, in either of the cab's languages."""

import json
import tomllib
from datetime import datetime
from importlib.resources import files
from typing import Any

import polars as pl

from trainer.reports.wording import NO_VALUE, amount, fixed, share

LANGUAGES = ("en", "zh")
CHAINAGES = ("from_m", "to_m", "chainage_m")
SHARES = (
    *("utilisation", "boring_share", "share", "weak_chance", "mape", "within_interval"),
    *("accuracy", "after_change_accuracy", "weak_balanced_accuracy", "weak_called_good"),
)
_FEW_SAMPLES, _LONGEST_CAUSE = 10, 26
# Columns that hold codes, and where the words for those are.
_CODED = {
    "phase": "phase", "warning": "flag", "note": "note",
    "verdict": "verdict", "method": "method", "kind": "kind", "regular": "regular",
    "against": "against", **dict.fromkeys(["own", "goes_on", "began_before", "beaten"], "flag"),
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

    def cause(self, name: str) -> str:
        """Likewise a site's own cause of a stop."""
        return self._texts.get(f"time.{name}") or self._texts.get(f"cause.{name}", name)

    def is_number(self, column: pl.Series) -> bool:
        return column.dtype.is_numeric() and column.name not in _CODED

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
        if column == "cause" and value is not None:
            return self.cause(value)
        if column == "target":
            return self.heading(value)
        if column == "rock_class" and value is None:
            return self("text.no_class")
        if column in _CODED and value is not None:
            return self._texts.get(f"{_CODED[column]}.{value}", value)
        return value

    def cell(self, column: str, value: Any) -> str:
        value = self.decoded(column, value)
        if column == "cause" and value and len(value) > _LONGEST_CAUSE:
            return f"{value[: _LONGEST_CAUSE - 1]}…"
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%d %H:%M}"
        if value is None or isinstance(value, str | int):
            return NO_VALUE if value is None else str(value)
        if column in CHAINAGES:
            return chainage(value)
        if column in SHARES:
            return share(value)
        if column.endswith(("_days", "days_lost")):
            return fixed(value, 2)
        tenths = column.endswith(("_m", "_h", "hours", "_day", "cutters"))
        return fixed(value, 1) if tenths else amount(value)

    def estimates(self, figures: dict[str, Any]) -> str:
        """Whose they are, and why there is no estimated class if there is none."""
        source, models = figures["estimated_by"], ", ".join(map(str, figures["models"]))
        told = self(f"source.{source}", models=models) if source else ""
        if why := figures["class_withheld"]:
            reason = self._texts.get(f"withheld.{why['code']}", why["text"]).rstrip(".")
            told += " " + self("text.no_estimate", reason=reason)
        return told.strip()

    def scores(self, table: pl.DataFrame) -> list[str]:
        """For each estimate: whether it won, against what, and on how many."""
        told, is_class = [], "accuracy" in table.columns
        figure = "accuracy" if is_class else "mape"
        for rows in [table] if is_class else table.partition_by("target"):
            rivals = rows.drop_nulls(["beaten", figure]).sort(figure, descending=is_class)
            own = rows.filter(method="estimate").to_dicts()
            if own and own[0]["unanswered"] == own[0]["count"]:
                name = self.name(own[0].get("target", "rock_class"))
                told.append(self("score.silent", name=name, count=fixed(own[0]["count"], 0)))
            if rivals.is_empty() or own[0]["unanswered"] == own[0]["count"]:
                continue
            (score,), best = own, rivals.row(0, named=True)
            told.append(
                self(
                    "score.class" if is_class else "score.number",
                    name=self.name(score.get("target", "")),
                    count=fixed(score["count"], 0),
                    own=share(score[figure]),
                    verdict=self("score.won" if rivals["beaten"].min() else "score.lost"),
                    rival=self(f"rival.{best['method']}"),
                    other=share(best[figure]),
                )
            )
            if score["unanswered"]:
                told.append(self("score.unanswered", count=fixed(score["unanswered"], 0)))
            if score["count"] < _FEW_SAMPLES:
                told.append(self("score.few"))
        return told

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

"""Channels that are worked out from others. A formula is arithmetic, and is never run as code."""

import graphlib
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.common.numbers import AmbiguousNumber, read_number
from edge_runtime.common.text import name_key, plain_text, quoted
from edge_runtime.site.channels import USUAL_MARKERS, Channel
from edge_runtime.site.files import nearest

MAX_FORMULA_CHARACTERS = 2000

_TOKEN = re.compile(
    r"\{(?P<braced>[^{}]+)\}|(?P<number>(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!\w))"
    r"|(?P<bare>\w+)|\*\*|\S"
)
_RAISED = re.compile(r"[{｛][^{}｛｝]*[}｝]|(?P<power>[⁺⁻]?[⁰¹²³⁴-⁹]+)")
_SIGNS = str.maketrans("−×÷·", "-*/*")
# How tightly each binds, and what it does. "~" is the minus before a single value.
_OPERATORS: dict[str, tuple[int, np.ufunc]] = {
    "+": (1, np.add), "-": (1, np.subtract), "*": (2, np.multiply), "/": (2, np.divide),
    "~": (3, np.negative), "^": (4, np.power),
}  # fmt: skip
_REMEDY = "Write numbers, {channel names}, + - * / ^ and brackets, as in {Power} * 9.549 / {Speed}"

Step = int | float | str  # in postfix order: a channel's column, a number or an operator


class FormulaError(ValueError):
    def __init__(self, column: int, text: str) -> None:
        super().__init__(text)
        self.column = column


class Formulas:
    def __init__(self, channels: Sequence[Channel]) -> None:
        """Raises FormulaError, with the cause and the remedy."""
        self._channels = channels
        worked_out = {column: c for column, c in enumerate(channels) if c.formula}
        columns = {name_key(c.name): n for n, c in enumerate(channels)} if worked_out else {}
        steps = {}
        for column, channel in worked_out.items():
            try:
                steps[column] = _postfix(channel.formula, columns)
            except ValueError as error:
                raise FormulaError(column, f"the formula of {channel.name} {error}") from None
        needs = {column: {s for s in own if isinstance(s, int)} for column, own in steps.items()}
        try:
            order = [n for n in graphlib.TopologicalSorter(needs).static_order() if n in steps]
        except graphlib.CycleError as error:
            column = error.args[1][0]
            text = f"the formula of {channels[column].name} rests on its own result. Correct it"
            raise FormulaError(column, text) from None
        self._steps = {column: steps[column] for column in order}
        self.rests_on: dict[int, set[int]] = {}  # by column: the measured channels behind it
        for column in order:
            self.rests_on[column] = {m for n in needs[column] for m in self.rests_on.get(n, {n})}
        self.inputs: set[int] = set().union(*self.rests_on.values())

    def __bool__(self) -> bool:
        return bool(self._steps)

    def fill(self, values: NDArray[np.floating[Any]]) -> None:
        """Write the worked-out columns. One has no value where an input has none."""
        for column, steps in self._steps.items():
            stack: list[Any] = []
            lacking = np.zeros(len(values), bool)
            with np.errstate(all="ignore"):
                for step in steps:
                    if isinstance(step, str):
                        operator = _OPERATORS[step][1]
                        stack[-operator.nin :] = [operator(*stack[-operator.nin :])]
                    elif isinstance(step, int):
                        stack.append(values[:, step].astype(float))
                        lacking |= _lacking(self._channels[step], values[:, step])
                    else:
                        stack.append(step)
                values[:, column] = stack[0]
            values[lacking | np.isinf(values[:, column]), column] = np.nan


def _lacking(channel: Channel, values: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """Judged as float32, as the metre code does. Arithmetic would hide a marker for good."""
    narrow = values.astype(np.float32)
    low = np.float32(-math.inf if channel.min is None else channel.min)
    high = np.float32(math.inf if channel.max is None else channel.max)
    markers = np.array([*USUAL_MARKERS, *channel.missing], np.float32)
    return np.asarray(~((low <= narrow) & (narrow <= high)) | (narrow[:, None] == markers).any(1))


def _postfix(formula: str, columns: dict[str, int]) -> list[Step]:
    """By Dijkstra's shunting yard."""
    if len(formula) > MAX_FORMULA_CHARACTERS:
        raise ValueError(f"is longer than {MAX_FORMULA_CHARACTERS} characters. Split it in two")
    steps: list[Step] = []
    waiting: list[str] = []
    wants_value = True
    for token in _TOKEN.finditer(f"({_plain(formula).lstrip('=')})"):
        sign = token[0].translate(_SIGNS).replace("**", "^")
        if wants_value and token.lastgroup:
            steps.append(_operand(token[token.lastgroup], token.lastgroup, columns))
            wants_value = False
        elif wants_value and sign in ("(", "-", "+"):
            waiting += sign.replace("-", "~").replace("+", "")
        elif not wants_value and "(" in waiting and sign in (")", "+", "-", "*", "/", "^"):
            # A power binds from the right, so it lets an earlier power wait.
            binds = 0 if sign == ")" else _OPERATORS[sign][0] + (sign == "^")
            while waiting[-1] != "(" and _OPERATORS[waiting[-1]][0] >= binds:
                steps.append(waiting.pop())
            wants_value = sign != ")"
            waiting = [*waiting, sign] if wants_value else waiting[:-1]
        else:
            what = "is unfinished, or has a bracket too many" if sign == ")" else ""
            raise ValueError(f"{what or f'cannot be read at {quoted(token[0])}'}. {_REMEDY}")
    if waiting:
        raise ValueError("lacks a closing bracket. Add it")
    if not any(isinstance(step, int) for step in steps):
        raise ValueError(f"names no channel. {_REMEDY}")
    return steps


def _plain(formula: str) -> str:
    """In ordinary characters. Unicode's own rule for that would turn 280² into 2802."""
    formula = _RAISED.sub(lambda m: f"^({plain_text(m[0])})" if m["power"] else m[0], formula)
    for word in re.findall(r"\{[^{}]*\}|[\w.,]+", formula):
        if word[0].isdigit() and any(unicodedata.category(sign) == "No" for sign in word):
            raise ValueError(f"cannot be read at {quoted(word)}. {_REMEDY}")
    return unicodedata.normalize("NFKC", formula)


def _operand(word: str, kind: str, columns: dict[str, int]) -> Step:
    if kind == "number":
        try:
            return read_number(word, None if "," in word else ".")
        except AmbiguousNumber:
            raise ValueError(f"has {word}. Write a decimal point, and no thousands mark") from None
    if (key := name_key(word)) in columns:
        return columns[key]
    if key in ("pi", "π"):
        return math.pi
    guess = nearest(key, columns)
    remedy = f"Did you mean {{{guess}}}? " if guess else ""
    raise ValueError(f"has {quoted(word)}, which is no channel. {remedy}{_REMEDY}")

"""Runs a bundle on metres. It knows the names of inputs and outputs, and no method."""

import math
from collections import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.boring.faults import loads_at_fault
from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.models import starter
from edge_runtime.models.adjusting import Held, adjusted
from edge_runtime.models.estimate import (
    STARTER_SERIAL,
    WEAK_CHANCE,
    Estimate,
    Interval,
    Mapping,
    Withheld,
)
from edge_runtime.models.features import (
    CHANNEL_PREFIX,
    CUTTERHEAD,
    MAPPING_INPUTS,
    Inputs,
    channel_inputs,
    cutterhead,
    mapping_inputs,
    measured_inputs,
)
from edge_runtime.models.graph import Answer, Graph, agree, first_answers
from edge_runtime.models.manifest import EXPECTED_SPEED, GROUP, ROCK_CLASS, Manifest, group_letter
from edge_runtime.models.trail import Trail
from edge_runtime.site.config import Site

STRENGTH = "ucs_mpa"

_FAILED = Withheld("model_failed", "The model gave no usable answer for this metre.")
_NOT_CUT = Withheld("missing_input", "No rock was cut here, or a core channel had no value.")
_CHANNEL_FAULT = Withheld("channel_fault", "A channel that it rests on is at fault.")
_FRICTION = Withheld(
    "high_friction", "Thrust is being lost to friction, which makes weak rock look strong."
)
_NONE_WEAK = Withheld("no_labels", "The model knows none of the site's weak classes.")


class _Belief(NamedTuple):
    """What may be said of a metre's class."""

    withheld: dict[str, Withheld]
    rock_class: str | None = None
    probabilities: dict[str, float] = {}
    weak_chance: float | None = None
    used_mapping: bool = False
    held: Held | None = None


class Model:
    """Where the bundle gives no rock class, the starter stands in."""

    def __init__(
        self,
        manifest: Manifest,
        files: abc.Mapping[str, bytes],
        site: Site,
        starter_files: abc.Mapping[str, bytes] | None = None,
    ) -> None:
        """`starter_files` replace the shipped ones, for a test on ground that those have seen."""
        self.manifest, self.serial, self.files, self._site = manifest, manifest.serial, files, site
        self._chains = dict(manifest.parts)
        self._by_starter = ROCK_CLASS not in manifest.parts
        self.classes = site.rock.classes if self._by_starter else manifest.classes
        self._places = {name: place for place, name in enumerate(self.classes)}
        self._weak = [place for n, place in self._places.items() if n in site.rock.weak_classes]
        self._ranges = {name: site.rock.range_of(name) for name in manifest.targets}
        self._mapped_as = self._places
        self._no_starter = starter.why_not_for(site.machine) if self._by_starter else None
        if self._by_starter and not self._no_starter:
            parts = self._chains[ROCK_CLASS] = starter.description().parts
            shipped = {part.file: (starter.FOLDER / part.file).read_bytes() for part in parts}
            files = {**files, **(starter_files or shipped)}
            self._spreads = {n: starter.spread(site.rock, n) for n in (None, *self.classes)}
            steps = dict(zip(self.classes, starter.steps(site.rock), strict=True))
            self._mapped_as = steps if manifest.starter_class else {}
        self._parts = [part for parts in self._chains.values() for part in parts]
        self._graphs = {part.file: Graph(files[part.file]) for part in self._parts}
        polled = {
            CHANNEL_PREFIX + channel.name: column
            for column, channel in enumerate(site.channels)
            if manifest.channels.get(channel.name) == channel.unit and channel.role != "ignore"
        }
        wanted = (name for part in self._parts for name in part.inputs)
        self._columns = {n: polled.get(n) for n in wanted if n.startswith(CHANNEL_PREFIX)}

    def check_references(self) -> None:
        for part in self._parts:
            for reference in part.references:
                found = self._graphs[part.file].run(np.array([reference.inputs], np.float64))
                if not agree(found, np.array([reference.outputs], np.float64)):
                    raise UserError(f"{part.file} does not give the answers it gave in training.")

    def estimate(
        self, metre: Metre, mapping: Mapping | None = None, trail: Trail | None = None
    ) -> Estimate:
        return self.estimates([metre], [mapping], trail)[0]

    def estimates(
        self,
        metres: Sequence[Metre],
        mappings: Sequence[Mapping | None] | None = None,
        trail: Trail | None = None,
    ) -> list[Estimate]:
        """For metres in boring order, which follow `trail`. The same as one by one."""
        trail, mappings = trail or Trail(), mappings or [None] * len(metres)
        columns = {}
        if metres and self._chains:
            inputs = self._inputs(metres, mappings, trail)
            columns = {n: first_answers(p, self._graphs, inputs) for n, p in self._chains.items()}
        held = Held(self._places.get(trail.rock_class or ""), trail.class_at_m, trail.doubt)
        estimates = []
        for row, (metre, mapping) in enumerate(zip(metres, mappings, strict=True)):
            if why := _why_none_at_all(metre):
                estimates.append(self.all_withheld(why))
                continue
            answers = {name: one for name, column in columns.items() if (one := column[row])}
            belief = self._belief(metre, mapping, answers.get(ROCK_CLASS), held)
            held = belief.held or held
            estimates.append(self._estimate(metre, answers, belief))
        return estimates

    def all_withheld(self, why: Withheld) -> Estimate:
        withheld = dict.fromkeys((*self.manifest.targets, ROCK_CLASS, WEAK_CHANCE), why)
        return Estimate(self.serial, withheld=withheld, starter=self._by_starter)

    def _inputs(
        self, metres: Sequence[Metre], mappings: Sequence[Mapping | None], trail: Trail
    ) -> Inputs:
        sizes = Inputs(CUTTERHEAD, np.tile(cutterhead(self._site), (len(metres), 1)))
        trail = trail.with_loads(metres[:-1]) if any(mappings) else trail
        mapped = mapping_inputs(metres, mappings, trail, self._mapped_as)
        channels = channel_inputs(metres, self._columns)
        return measured_inputs(metres).beside(sizes).beside(mapped).beside(channels)

    def _belief(
        self, metre: Metre, mapping: Mapping | None, answer: Answer | None, before: Held
    ) -> _Belief:
        why = self._no_starter or (None if answer else _why_no_answer(metre))
        if why or not answer:
            return self._no_belief(why or _FAILED)
        used_mapping, found = MAPPING_INPUTS[0] in answer.part.inputs, answer.outputs[1:]
        if self._by_starter:
            if why := starter.why_not_at(self._site.machine, metre):
                return self._no_belief(why)
            if answer.novelty > 1:
                return self._no_belief(starter.UNFAMILIAR)
            found = self._as_site_classes(found, mapping if used_mapping else None)
        gives_class = used_mapping or not self._by_starter
        found, held, chance = adjusted(
            found, self._weak, metre, before if gives_class else Held(), used_mapping
        )
        if chance is None:
            return self._no_belief(_FRICTION)
        if not (gives_class and held):
            why = _FRICTION if gives_class else starter.NO_MAPPING
            why = self.manifest.withheld.get(ROCK_CLASS, why)
            return _Belief({ROCK_CLASS: why}, weak_chance=chance)
        return _Belief(
            {} if self._weak else {WEAK_CHANCE: _NONE_WEAK},
            self.classes[held.place or 0],
            dict(zip(self.classes, found, strict=True)),
            chance if self._weak else None,
            used_mapping,
            held,
        )

    def _no_belief(self, why: Withheld) -> _Belief:
        return _Belief({ROCK_CLASS: self.manifest.withheld.get(ROCK_CLASS, why), WEAK_CHANCE: why})

    def _as_site_classes(self, found: list[float], mapping: Mapping | None) -> list[float]:
        shares = self._spreads[mapping.rock_class if mapping else None]
        probabilities: list[float] = (found @ shares).tolist()
        return probabilities

    def _estimate(self, metre: Metre, answers: dict[str, Answer], belief: _Belief) -> Estimate:
        manifest = self.manifest
        if self._by_starter and self.serial != STARTER_SERIAL:
            answers.pop(ROCK_CLASS, None)
        # The rock's models say what is familiar. Groups do so only where there is none.
        judges = [a for name, a in answers.items() if name not in (GROUP, EXPECTED_SPEED)]
        judges = judges or [a for name, a in answers.items() if name == GROUP]
        withheld = {name: why for name, why in manifest.withheld.items() if name != ROCK_CLASS}
        for name in manifest.targets:
            if name not in answers:
                withheld.setdefault(name, _why_no_answer(metre))
        if metre.high_friction and STRENGTH in manifest.targets:
            withheld.setdefault(STRENGTH, _FRICTION)
        withheld |= belief.withheld
        shown = {name: answer for name, answer in answers.items() if name not in withheld}
        group, speed = shown.get(GROUP), shown.pop(EXPECTED_SPEED, None)
        if self.serial == STARTER_SERIAL and starter.why_not_at(self._site.machine, metre):
            judges = []
        return Estimate(
            model=self.serial,
            familiar=all(answer.novelty <= 1 for answer in judges) if judges else None,
            group=group_letter(group.outputs[0]) if group else None,
            group_ranges=self._group_ranges(group, withheld) if group else {},
            numbers={n: self._interval(n, shown[n]) for n in manifest.targets if n in shown},
            rock_class=belief.rock_class,
            class_probabilities=belief.probabilities,
            used_mapping=belief.used_mapping,
            used_fallback=any(answer.part.is_fallback for answer in shown.values()),
            expected_speed=Interval(*speed.outputs) if speed else None,
            withheld=withheld,
            weak_chance=belief.weak_chance,
            doubt=belief.held.doubt if belief.held else 0.0,
            starter=self._by_starter,
        )

    def _interval(self, target: str, answer: Answer) -> Interval:
        least, most = self._ranges[target]
        return Interval(*(min(max(value, least), most) for value in answer.outputs))

    @staticmethod
    def _group_ranges(
        group: Answer, withheld: dict[str, Withheld]
    ) -> dict[str, tuple[float, float]]:
        """After the group's number come `NAME_low` and `NAME_high` for each target."""
        targets = [name.removesuffix("_low") for name in group.part.outputs[1::2]]
        ends = zip(targets, group.outputs[1::2], group.outputs[2::2], strict=True)
        return {n: (a, b) for n, a, b in ends if n not in withheld and math.isfinite(a + b)}


def starter_model(site: Site) -> Model:
    return Model(Manifest(serial=STARTER_SERIAL, machine=site.machine.name), {}, site)


def _why_none_at_all(metre: Metre) -> Withheld | None:
    if loads_at_fault(metre.stretch.faults):
        return _CHANNEL_FAULT
    if names := " and ".join(str(event.details["channel"]) for event in metre.unusual):
        return Withheld("unusual_level", f"The level of {names} is unusual for this machine.")
    return None


def _why_no_answer(metre: Metre) -> Withheld:
    return _FAILED if metre.stretch.samples and np.isfinite(metre.stretch.core).all() else _NOT_CUT

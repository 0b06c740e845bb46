// All that is known of one stored metre.

import { facts, h } from "./dom.js";
import {
  estimate,
  fallbackReason,
  label,
  modelName,
  noteTime,
  noteTitle,
  number,
  percent,
  range,
  stretch,
  time,
  unit,
  withheldReason,
} from "./format.js";
import { t, tell } from "./words.js";

const withUnit = (text, name) => `${text} ${unit(name)}`;
const interval = (found, name) =>
  withUnit(`${estimate(found.value)} (${range(found.low, found.high)})`, name);

function rockFacts(rock) {
  const chance = rock.class_probabilities[rock.rock_class];
  return [
    ...Object.entries(rock.numbers).map(([name, found]) => [label(name), interval(found, name)]),
    rock.rock_class && [
      label("rock_class"),
      rock.rock_class + (chance == null ? "" : ` (${percent(chance)})`),
    ],
    rock.weak_chance != null && [label("weak_chance"), percent(rock.weak_chance)],
    rock.group && [t("lane.group"), rock.group],
    ...Object.entries(rock.group_ranges).map(([name, ends]) => [
      t("middle_half", { name: label(name) }),
      withUnit(range(...ends), name),
    ]),
    rock.expected_speed && [label("expected_speed"), interval(rock.expected_speed, "speed_mm_min")],
    ...Object.entries(rock.withheld).map(([name, why]) => [
      label(name),
      `${t("title.withheld")}: ${withheldReason(why)}`,
    ]),
  ];
}

export function noteLine(note) {
  const parts = [h("b", noteTitle(note)), stretch(note.from_m, note.to_m), note.text];
  return h(
    "p.typed",
    h("small", noteTime(note)),
    parts.map((part) => [" ", part]),
  );
}

export function metreDetail({ metre, doubted, faults, notes }) {
  const { rock } = metre;
  const warn = (held, tone, words) => held && h("p.pill", { "data-tone": tone }, words);
  return [
    h("h2", stretch(metre.from_m, metre.to_m)),
    h("p.quiet", t("bored_at", { time: time(metre.end_s), samples: metre.samples })),
    warn(metre.weak_ground, "warning", t("flag.weak_ground")),
    warn(metre.high_friction, "caution", t("flag.high_friction")),
    warn(rock?.familiar === false, "doubt", t("flag.unfamiliar")),
    warn(doubted, "fault", t("flag.doubted")),
    warn(!metre.complete, "rest", t("partly_recorded", { length: metre.covered_m })),
    [...faults, ...metre.unusual].map((event) => h("p", tell(event))),
    notes.length > 0 && [h("h3", t("view.notes")), notes.map(noteLine)],
    h("h3", t("estimated_heading")),
    rock
      ? h(".estimated", facts(rockFacts(rock)))
      : h("p", t(doubted ? "title.withheld" : "title.no_model")),
    rock?.model > 0 && h("p.quiet", t("models_used", { models: modelName(rock.model) })),
    rock?.used_mapping && h("p.quiet", t("used_mapping")),
    rock?.starter && rock.weak_chance != null && h("p.quiet", t("starter_gave")),
    rock?.used_fallback && h("p.quiet", fallbackReason(metre)),
    h("h3", t("legend.measured")),
    facts(
      Object.entries(metre.measured).map(
        ([name, value]) => value != null && [label(name), withUnit(number(value), name)],
      ),
    ),
  ];
}

// The large numbers at the face end of each track.

import { h } from "./dom.js";
import { NO_VALUE, estimate, label, number, percent, range, unit } from "./format.js";
import { icon } from "./icons.js";
import { t } from "./words.js";

const BEFORE_M = 5;

/** Against the metres that lie before the provisional one. */
function arrow(name, value, rows, now, site) {
  const before = rows.filter(
    (row) =>
      row[name] > 0 && row.bored_m <= now.bored_m - 0.5 && row.bored_m > now.bored_m - BEFORE_M - 1,
  );
  if (!before.length) return null;
  const ratio =
    value / Math.exp(before.reduce((sum, row) => sum + Math.log(row[name]), 0) / before.length);
  const way =
    ratio >= site.trend_factor ? "harder" : ratio <= 1 / site.trend_factor ? "softer" : "steady";
  return h(`.way.${way}`, { role: "img", "aria-label": t(`way.${way}`) }, icon(way));
}

function absent(name, metre) {
  const rock = metre?.rock;
  if (rock?.familiar === false) return h("b.absent", icon("unfamiliar"), t("flag.unfamiliar"));
  if (rock?.withheld[name]) return h("b.absent", icon("withheld"), t("title.withheld"));
  return h("b.absent", NO_VALUE);
}

function estimated({ name }, metre, wayOf) {
  const found = metre?.rock?.numbers[name];
  if (!found) return { value: absent(name, metre) };
  return {
    value: [h("b.value", range(found.low, found.high)), wayOf(name, found.value)],
    aside: t("likely", { value: estimate(found.value) }),
  };
}

/** The class is what is believed. The caution is in the chance of weak rock beside it. */
function classAndChance({ name }, metre) {
  const rock = metre?.rock;
  const pair = (words, kind, value) =>
    h(".pair", h("small", t(words)), h(`b.value.${kind}`, value));
  const chance = rock?.weak_chance != null && percent(rock.weak_chance);
  const likely = rock?.weak_chance >= 0.5 ? "likely" : "";
  if (!rock?.rock_class) {
    if (!chance) return { value: absent(rock?.starter ? "weak_chance" : name, metre) };
    return { title: "weak_chance", value: h(`b.value.chance.${likely}`, chance) };
  }
  const [best, next] = Object.entries(rock.class_probabilities).sort((a, b) => b[1] - a[1]);
  const chances = [best, next?.[1] >= 0.15 && next]
    .filter(Boolean)
    .map(([named, share]) => `${named} ${percent(share)}`);
  const isLong = rock.rock_class.length > 3;
  return {
    value: [
      h(`b.value.${isLong ? "long" : ""}`, rock.rock_class),
      chance && pair("lane.weak_chance", `chance.${likely}`, chance),
    ],
    aside: chances.join(" · "),
  };
}

function measured({ name, estimate: hasExpected }, metre, wayOf) {
  const value = metre?.measured[name];
  if (value == null) return { value: absent(name) };
  const expected = hasExpected && metre.rock?.expected_speed;
  const beside = expected
    ? h(
        ".pair",
        h("small", t("expected")),
        h("b.value.expected", range(expected.low, expected.high)),
      )
    : wayOf(name, value);
  return { value: [h("b.value", number(value)), beside] };
}

export function readouts(tracks, rows, now, site) {
  const wayOf = (name, value) => arrow(name, value, rows, now, site);
  return tracks.map((track) => {
    const read = track.lanes ? classAndChance : track.measure ? measured : estimated;
    const { title = track.name, value, aside } = read(track, now.provisional, wayOf);
    const held = track.measure && now.provisional && now.conditions.includes("stopped");
    const cell = h(
      `.readout.${track.measure ? "measured" : "estimated"}`,
      { id: `now-${track.name}` },
      h(
        ".card",
        h(
          ".caption",
          h("span", label(title), " ", h("small", unit(title))),
          (aside || held) && h("small.aside", aside ?? t("held")),
        ),
        h(".figure", value),
      ),
    );
    cell.style.flexGrow = track.weight;
    return cell;
  });
}

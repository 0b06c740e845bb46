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

function classAndGroup({ name }, metre) {
  const rock = metre?.rock;
  const group =
    rock?.group && h(".pair", h("small", t("lane.group")), h("b.value.group", rock.group));
  if (!rock?.rock_class) return { value: [absent(name, metre), group] };
  const [best, next] = Object.entries(rock.class_probabilities).sort((a, b) => b[1] - a[1]);
  const chances = [best, next?.[1] >= 0.15 && next]
    .filter(Boolean)
    .map(([named, share]) => `${named} ${percent(share)}`);
  return {
    value: [h(`b.value.${rock.rock_class.length > 4 ? "long" : ""}`, rock.rock_class), group],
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
    const read = track.lanes ? classAndGroup : track.measure ? measured : estimated;
    const { value, aside } = read(track, now.provisional, wayOf);
    const cell = h(
      `.readout.${track.measure ? "measured" : "estimated"}`,
      { id: `now-${track.name}` },
      h(
        ".card",
        h(
          ".caption",
          h("span", label(track.name), " ", h("small", unit(track.name))),
          aside && h("small.aside", aside),
        ),
        h(".figure", value),
      ),
    );
    cell.style.flexGrow = track.weight;
    return cell;
  });
}

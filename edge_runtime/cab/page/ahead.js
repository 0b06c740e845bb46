// The strip past the face. It is the tender's expectation, and must never look like an estimate.

import { h } from "./dom.js";
import { chainage, number, percent } from "./format.js";
import { classShade } from "./track-drawing.js";
import { t } from "./words.js";

const SHOWN_M = 50;
const LEAST_NAMED_M = 7;

const inMetres = (length) => number(Math.ceil(length));

function cell({ ahead_m, length_m, rock_class, shares }, site) {
  const classes = Object.keys(shares);
  const name = classes.join("/") || rock_class;
  const main = classes.sort((a, b) => shares[b] - shares[a])[0] ?? rock_class;
  const shownM = Math.min(length_m, SHOWN_M - ahead_m);
  const fits = shownM >= LEAST_NAMED_M * Math.max(name.length / 2, 1);
  const made = h(`.stretch.shade-${classShade(main, site.classes)}`, fits && name);
  made.style.left = `${(100 * ahead_m) / SHOWN_M}%`;
  made.style.width = `${(100 * shownM) / SHOWN_M}%`;
  return made;
}

function nameOf({ rock_class, shares }) {
  return rock_class in shares ? `${percent(shares[rock_class])} ${rock_class}` : rock_class;
}

/** That nothing is poorer must not read as comfort where the ground is poor already. */
function outlook({ expected: [here], poorer, lacks_start }, site, now) {
  if (lacks_start) return h("small", t("ahead.lacks_start"));
  if (poorer)
    return [
      h("small", t("ahead.poorer")),
      h("b", t("ahead.in", { name: nameOf(poorer), length: inMetres(poorer.ahead_m) })),
      h("small", chainage(poorer.chainage_m, 0)),
    ];
  const rank = (name) => site.classes.indexOf(name);
  if (here?.ahead_m === 0 && rank(here.rock_class) >= rank(site.weak_from))
    return h("b", t("ahead.goes_on", { name: nameOf(here), length: inMetres(here.length_m) }));
  return now.conditions.includes("weak") ? null : h("small", t("ahead.none_poorer"));
}

export function tenderAhead(ahead, site, now) {
  const cells = ahead.expected.map((stretch) => cell(stretch, site));
  const next = outlook(ahead, site, now);
  return [
    h("b", t("ahead.title")),
    h(".stretches", cells, next && h("p", { id: "poorer" }, next)),
    h("p.scale", h("span", t("ahead.face")), h("span", `+${SHOWN_M} m`)),
  ];
}

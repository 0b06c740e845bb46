// The strip past the face. It is the tender's expectation, and must never look like an estimate.

import { h } from "./dom.js";
import { chainage, number } from "./format.js";
import { classShade } from "./track-drawing.js";
import { t } from "./words.js";

const SHOWN_M = 50;
const LEAST_NAMED_M = 7;

export function tenderAhead({ expected, poorer }, site) {
  const cells = expected.map(({ ahead_m, length_m, rock_class }) => {
    const shownM = Math.min(length_m, SHOWN_M - ahead_m);
    const fits = shownM >= LEAST_NAMED_M * Math.max(rock_class.length / 2, 1);
    const cell = h(`.stretch.shade-${classShade(rock_class, site.classes)}`, fits && rock_class);
    cell.style.left = `${(100 * ahead_m) / SHOWN_M}%`;
    cell.style.width = `${(100 * shownM) / SHOWN_M}%`;
    return cell;
  });
  const next = poorer
    ? [
        h("small", t("ahead.poorer")),
        h(
          "b",
          t("ahead.in", { name: poorer.rock_class, length: number(Math.ceil(poorer.ahead_m)) }),
        ),
        h("small", chainage(poorer.chainage_m, 0)),
      ]
    : h("small", t("ahead.none_poorer"));
  return [
    h("b", t("ahead.title")),
    h(".stretches", cells, h("p", { id: "poorer" }, next)),
    h("p.scale", h("span", t("ahead.face")), h("span", `+${SHOWN_M} m`)),
  ];
}

// The parts of the machine behind the face, and the ground at each.

import { h, svg } from "./dom.js";
import { NO_VALUE, number } from "./format.js";
import { path, px, text } from "./pen.js";
import { language, named, t } from "./words.js";

const nameOf = ({ name }) => named(`part.${name}`, name.replaceAll("_", " "));
const capital = (words) => words[0].toUpperCase() + words.slice(1);
/** Rounded down, so that the ground never comes sooner than was said. */
const soon = ({ warned_in_m }) =>
  number(warned_in_m < 1 ? Math.floor(10 * warned_in_m) / 10 : Math.floor(warned_in_m));

/** Where warned ground is now, and the part that it reaches next. Null once it has passed all. */
export function weakGroundBehind(parts) {
  const within = parts.filter((part) => part.warned).map(nameOf);
  const coming = parts.filter((part) => part.warned_in_m > 0);
  const [next] = coming.sort((a, b) => a.warned_in_m - b.warned_in_m);
  const strokes = next?.warned_in_strokes;
  const reaches = strokes > 1 ? "part.reaches.strokes" : strokes ? "part.reaches.stroke" : null;
  const sentences = [
    within.length > 0 && t("part.within", { names: new Intl.ListFormat(language).format(within) }),
    next && t(reaches ?? "part.reaches", { name: nameOf(next), length: soon(next), strokes }),
  ];
  return sentences.filter(Boolean).join(" ") || null;
}

export function partCards(parts) {
  return parts.map((part, place) => {
    const { name, warned, warned_in_m, rock_class, mapped, support } = part;
    const coming = warned ? "▼" : warned_in_m != null && t("part.in", { length: soon(part) });
    const source = rock_class && t(mapped ? "part.mapped" : "part.estimated");
    return h(
      ".part",
      { "data-part": name, "data-tone": warned ? "warning" : "calm" },
      h("p", h("span.mark", `${place + 1}`), h("b", capital(nameOf(part))), h("b.coming", coming)),
      h(
        "p",
        h(`b.class.${mapped ? "mapped" : ""}`, rock_class ?? NO_VALUE),
        support
          ? h("small.support", t("part.support", { source, support }))
          : h("small", source ?? t(warned == null ? "phase.unknown" : "part.no_class")),
      ),
    );
  });
}

/** Numbered as the cards are. Close ones are stacked. */
export function partMarks({ parts = [], x, rem, fromM }, top, bottom) {
  const lastX = []; // at each level
  return parts.flatMap(({ atM, warned }, place) => {
    if (warned == null || atM < fromM) return [];
    const level = [...lastX, Infinity].findIndex((taken) => taken - x(atM) >= 1.3 * rem);
    const [cx, cy] = [(lastX[level] = x(atM)), top + (0.7 + 1.3 * level) * rem];
    return [
      path("part-line", `M${px(cx)} ${top}V${bottom}`),
      svg("circle", { class: "flag part-mark", cx: px(cx), cy: px(cy), r: 0.62 * rem }),
      text("flag-mark part-mark", cx, cy + 0.3 * rem, `${place + 1}`),
    ];
  });
}

// What is drawn inside one track of the strip log.

import { svg } from "./dom.js";
import { number } from "./format.js";
import { box, path, px, roundUp, runsOf, text } from "./pen.js";
import { t } from "./words.js";

/** From 0 for the best class to 4 for the poorest. */
export const classShade = (name, classes) =>
  Math.round((4 * Math.max(classes.indexOf(name), 0)) / (classes.length - 1));

/** The line is broken wherever a value is missing, and never bridges ground with no record. */
function steps(rows, name, x, y) {
  let d = "";
  let endM = -Infinity;
  for (const row of rows.filter((row) => row[name] != null)) {
    const level = px(y(row[name]));
    d += row.start_m - endM < 0.05 ? `V${level}` : `M${px(x(row.start_m))} ${level}`;
    d += `H${px(x(row.bored_m))}`;
    endM = row.bored_m;
  }
  return d;
}

export function curves(track, { rows, now, x, left, right, rem, weakBelowTpi }, top, bottom) {
  const { estimate, measure } = track;
  const [low, high] = [`${estimate}_low`, `${estimate}_high`];
  const highest = Math.max(
    ...[...rows, now ?? {}].map((row) =>
      Math.max(row[high] ?? row[estimate] ?? 0, row[measure] ?? 0),
    ),
  );
  if (!highest) return [];
  const most = roundUp(highest, [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10]);
  const y = (value) => bottom - (Math.max(value, 0) / most) * (bottom - top);
  const bands = rows
    .filter((row) => row[low] != null)
    .map((row) => box(x(row.start_m), x(row.bored_m), y(row[high]), y(row[low])));
  const levels = bottom - top > 3.4 * rem ? [most / 2, most] : [most];
  const limit = measure === "tpi" && weakBelowTpi < most && weakBelowTpi;
  const faceX = right + 0.7 * rem;
  return [
    path("band", bands.join("")),
    path("grid", levels.map((level) => `M${left} ${px(y(level))}H${right}`).join("")),
    levels.map((level) => text("level", left - 0.4 * rem, y(level) + 0.3 * rem, number(level))),
    limit
      ? [
          path("limit", `M${left} ${px(y(limit))}H${right}`),
          text("aside", left + 0.4 * rem, y(limit) + 0.95 * rem, t("weak_limit")),
        ]
      : null,
    path(measure ? "estimate expected" : "estimate", steps(rows, estimate, x, y)),
    measure && path("measure", steps(rows, measure, x, y)),
    now?.[low] != null &&
      path("provisional", box(faceX - 0.35 * rem, faceX + 0.35 * rem, y(now[high]), y(now[low]))),
    now?.[measure ?? estimate] != null &&
      svg("circle", {
        class: measure ? "measured-now" : "estimated-now",
        cx: px(faceX),
        cy: px(y(now[measure ?? estimate])),
        r: 0.24 * rem,
      }),
  ];
}

export function lanes({ rows, ground, site, x, left, rem }, top, bottom) {
  const filled = Object.entries({
    rock_class: runsOf(rows, "rock_class"),
    mapped: ground.mapped.map((piece) => ({
      value: piece.rock_class,
      fromM: piece.from_bored_m,
      toM: piece.to_bored_m,
    })),
    weak_chance: rows
      .filter((row) => row.weak_chance != null)
      .map((row) => ({ value: row.weak_chance, fromM: row.start_m, toM: row.bored_m })),
    group: runsOf(rows, "group"),
  })
    .map(([name, runs]) => [name, runs.filter((run) => x(run.toM) > x(run.fromM))])
    .filter(([, runs]) => runs.length)
    .slice(0, Math.max(Math.floor((bottom - top) / rem), 1));
  const height = Math.min((bottom - top) / filled.length, 2.4 * rem);
  return filled.map(([name, runs], place) => {
    const y0 = (top + bottom - height * filled.length) / 2 + place * height;
    const baseline = y0 + height / 2 + 0.25 * rem;
    const title = text("level", left - 0.4 * rem, baseline, t(`lane.${name}`));
    if (name === "weak_chance") {
      const floor = y0 + height - 2;
      const bars = (share) =>
        runs.map((run) => box(x(run.fromM), x(run.toM), floor - share(run) * (height - 2), floor));
      return [
        title,
        path("whole", bars(() => 1).join("")),
        path("chance", bars((run) => run.value).join("")),
      ];
    }
    const cells = runs.map(({ value, fromM, toM }) => {
      const [x0, x1] = [x(fromM), x(toM)];
      const shade = name === "group" ? value.charCodeAt(0) % 2 : classShade(value, site.classes);
      const fits = x1 - x0 > (0.2 + (/^[IV]+$/.test(value) ? 0.4 : 0.85) * value.length) * rem;
      return [
        path(`cell ${name} shade-${shade}`, box(x0, x1, y0, y0 + height - 2)),
        fits && text(`cell-name ${name}`, (x0 + x1) / 2, baseline, value),
      ];
    });
    return [title, cells];
  });
}

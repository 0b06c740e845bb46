// The strip log: distance bored runs left to right, one track above another.

import { h, svg } from "./dom.js";
import { chainage, label, number, unit } from "./format.js";
import { placesOf, unbroken } from "./ground.js";
import { t } from "./words.js";

// In rem. overview.css lines its readouts up with the first two.
const TOP = 1.5;
const BOTTOM = 1.7;
const LEFT = 4;
const RIGHT = 1.4;

const FLAGS = { weak_ground: "▼", high_friction: "><", unfamiliar: "?", doubted: "≠" };
const NOTE_MARKS = { cutters_changed: "●", blocky_ground: "■", remark: "◆" };
const CLASS_SHADES = ["I", "II", "III", "IV", "V"];

const px = (value) => Math.round(value * 10) / 10;
const box = (x0, x1, y0, y1) => `M${px(x0)} ${px(y0)}H${px(x1)}V${px(y1)}H${px(x0)}z`;
const path = (name, d) => (d ? svg("path", { class: name, d }) : null);
const text = (name, x, y, words) => svg("text", { class: name, x: px(x), y: px(y) }, words);

function roundUp(value, steps) {
  const power = 10 ** Math.floor(Math.log10(value));
  return Number((power * steps.find((step) => step * power >= value)).toPrecision(3));
}

/** Neighbouring rows that agree on `key`, joined. */
function runsOf(rows, key) {
  const runs = [];
  for (const row of rows.filter((row) => row[key])) {
    const last = runs.at(-1);
    if (last?.value === row[key] && row.start_m - last.toM < 0.05) last.toM = row.bored_m;
    else runs.push({ value: row[key], fromM: row.start_m, toM: row.bored_m });
  }
  return runs;
}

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

function curves(track, { rows, now, x, left, right, rem, weakBelowTpi }, top, bottom) {
  const { estimate, measure } = track;
  const [low, high] = [`${estimate}_low`, `${estimate}_high`];
  const highest = Math.max(...[...rows, now ?? {}].map((row) => Math.max(row[high] ?? row[estimate] ?? 0, row[measure] ?? 0)));
  if (!highest) return [];
  const most = roundUp(highest, [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10]);
  const y = (value) => bottom - (Math.max(value, 0) / most) * (bottom - top);
  const bands = rows.filter((row) => row[low] != null).map((row) => box(x(row.start_m), x(row.bored_m), y(row[high]), y(row[low])));
  const levels = bottom - top > 3.4 * rem ? [most / 2, most] : [most];
  const limit = measure === "tpi" && weakBelowTpi < most && weakBelowTpi;
  const faceX = right + 0.7 * rem;
  return [
    path("band", bands.join("")),
    path("grid", levels.map((level) => `M${left} ${px(y(level))}H${right}`).join("")),
    levels.map((level) => text("level", left - 0.4 * rem, y(level) + 0.3 * rem, number(level))),
    limit ? [path("limit", `M${left} ${px(y(limit))}H${right}`), text("aside", left + 0.4 * rem, y(limit) + 0.95 * rem, t("weak_limit"))] : null,
    path(measure ? "estimate expected" : "estimate", steps(rows, estimate, x, y)),
    measure && path("measure", steps(rows, measure, x, y)),
    now?.[low] != null && path("provisional", box(faceX - 0.35 * rem, faceX + 0.35 * rem, y(now[high]), y(now[low]))),
    now?.[measure ?? estimate] != null &&
      svg("circle", { class: measure ? "measured-now" : "estimated-now", cx: px(faceX), cy: px(y(now[measure ?? estimate])), r: 0.24 * rem }),
  ];
}

function lanes({ rows, notes, placeOf, x, left, rem }, top, bottom) {
  const mapped = notes
    .filter((note) => note.rock_class)
    .flatMap((note) => placeOf(note).map(([fromM, toM]) => ({ value: note.rock_class, fromM, toM })));
  const filled = Object.entries({ rock_class: runsOf(rows, "rock_class"), group: runsOf(rows, "group"), mapped })
    .map(([name, runs]) => [name, runs.filter((run) => x(run.toM) > x(run.fromM))])
    .filter(([, runs]) => runs.length)
    .slice(0, Math.max(Math.floor((bottom - top) / rem), 1));
  const height = Math.min((bottom - top) / filled.length, 2.4 * rem);
  return filled.map(([name, runs], place) => {
    const y0 = (top + bottom - height * filled.length) / 2 + place * height;
    const baseline = y0 + height / 2 + 0.25 * rem;
    const cells = runs.map(({ value, fromM, toM }) => {
      const [x0, x1] = [x(fromM), x(toM)];
      const shade = name === "group" ? value.charCodeAt(0) % 2 : Math.max(CLASS_SHADES.indexOf(value), 0);
      const fits = x1 - x0 > (0.2 + (/^[IV]+$/.test(value) ? 0.4 : 0.85) * value.length) * rem;
      return [path(`cell ${name} shade-${shade}`, box(x0, x1, y0, y0 + height - 2)), fits && text(`cell-name ${name}`, (x0 + x1) / 2, baseline, value)];
    });
    return [text("level", left - 0.4 * rem, baseline, t(`lane.${name}`)), cells];
  });
}

function flags({ rows, x, rem }, bottom) {
  const marks = Object.entries(FLAGS).map(([name, mark]) =>
    runsOf(rows, name).map(({ fromM, toM }) => {
      const [x0, x1] = [Math.min(x(fromM), x(toM) - 2), x(toM)];
      return [
        path(`wash ${name}`, box(x0, x1, TOP * rem, bottom)),
        path(`flag ${name}`, box(x0, x1, 0.3 * rem, (TOP - 0.1) * rem)),
        x1 - x0 > 0.7 * rem * mark.length && text(`flag-mark ${name}`, (x0 + x1) / 2, 1.13 * rem, mark),
      ];
    }),
  );
  const partial = rows.filter((row) => !row.complete && row.metres === 1);
  // Weak ground is drawn last, so that nothing covers it.
  return [path("partial", partial.map((row) => box(x(row.start_m), x(row.bored_m), bottom - 0.3 * rem, bottom)).join("")), marks.reverse().flat()];
}

function noteMarks({ notes, placeOf, x, rem, fromM, toM }, bottom) {
  return notes
    .filter((note) => note.kind in NOTE_MARKS)
    .flatMap((note) =>
      placeOf(note)
        .filter(([at]) => at >= fromM && at <= toM + 0.3)
        .map(([at]) => [
          path("note-line", `M${px(x(at))} ${TOP * rem}V${bottom}`),
          path("flag noted", box(x(at) - 0.45 * rem, x(at) + 0.45 * rem, 0.3 * rem, (TOP - 0.1) * rem)),
          text("flag-mark noted", x(at), 1.13 * rem, NOTE_MARKS[note.kind]),
        ]),
    );
}

function axis({ runs, forward, x, left, right, rem, fromM, toM }, bottom) {
  const step = roundUp(Math.max(((toM - fromM) * 6.5 * rem) / (right - left), 1), [1, 2, 5, 10]);
  const ticks = [];
  for (const run of runs) {
    const first = Math.ceil((Math.max(run.fromM, fromM) + run.shift - 1e-6) / step) * step;
    for (let at = first; at - run.shift <= Math.min(run.toM, toM) + 1e-6; at += step) {
      const tickX = x(at - run.shift);
      if (!ticks.length || tickX - ticks.at(-1).x > 5 * rem) ticks.push({ x: tickX, chainageM: forward * at });
    }
  }
  return [
    path("grid", ticks.map((tick) => `M${px(tick.x)} ${TOP * rem}V${bottom + 0.3 * rem}`).join("")),
    ticks.map((tick) => text("tick", Math.min(tick.x, right - 0.9 * rem), bottom + 1.25 * rem, chainage(tick.chainageM, 0))),
  ];
}

export const plotEdges = (width, rem) => [LEFT * rem, width - RIGHT * rem];

/** `face` is the unfinished metre as a row, and `now` the provisional values. */
export function drawStrip({ ground, tracks, fromM, toM, width, height, rem, forward, titled, face, now, weakBelowTpi, selected }) {
  const [left, right] = plotEdges(width, rem);
  const bottom = height - BOTTOM * rem;
  const x = (boredM) => left + Math.max(0, Math.min(1, (boredM - fromM) / (toM - fromM))) * (right - left);
  const rows = ground.rows.filter((row) => row.bored_m > fromM && row.start_m < toM);
  const runs = unbroken(ground.rows, forward, face);
  const placeOf = (note) => placesOf(note, runs, forward);
  const plot = { rows, notes: ground.notes, runs, placeOf, forward, x, left, right, rem, fromM, toM, now, weakBelowTpi };
  const share = (bottom - TOP * rem) / tracks.reduce((sum, track) => sum + track.weight, 0);
  let top = TOP * rem;
  const drawn = tracks.map((track) => {
    const [y0, y1] = [top, (top += share * track.weight)];
    const inner = y0 + (titled ? 1.6 : 0.6) * rem;
    const title = svg("text", { class: "title", x: left + 0.3 * rem, y: y0 + 1.15 * rem }, label(track.name), svg("tspan", { dx: 0.4 * rem }, unit(track.name)));
    return svg(
      "g",
      { "data-track": track.name },
      track.lanes ? lanes(plot, inner - 0.3 * rem, y1 - 0.2 * rem).flat(2) : curves(track, plot, inner, y1),
      titled && title,
      path("floor", `M${left} ${px(y1)}H${width}`),
    );
  });
  return svg(
    "svg",
    { class: "strip", viewBox: `0 0 ${width} ${height}`, "font-size": 0.85 * rem, role: "img", "aria-label": t("strip") },
    flags(plot, bottom),
    axis(plot, bottom),
    drawn,
    noteMarks(plot, bottom),
    path("floor", `M${left} ${TOP * rem}V${bottom}M${right} ${TOP * rem}V${bottom}`),
    selected && x(selected[1]) > x(selected[0]) && path("selected", box(x(selected[0]), x(selected[1]), TOP * rem, bottom)),
  );
}

/** Explains only the marks that are in view. */
export function legend({ rows, notes }, tracks) {
  const entry = (swatch, mark, words) => h("span", h(`i.swatch.${swatch}`, mark), words);
  const some = (name) => rows.some((row) => row[name]);
  return h(
    ".legend",
    tracks.some((track) => !track.measure && some(track.name + "_low")) && entry("band", "", t("legend.estimate")),
    some("expected_speed_mm_min") && entry("expected", "", t("legend.expected")),
    entry("measure", "", t("legend.measured")),
    Object.entries(FLAGS).map(([name, mark]) => some(name) && entry(name, mark, t(`flag.${name}`))),
    rows.some((row) => !row.complete && row.metres === 1) && entry("partial", "", t("flag.partial")),
    Object.entries(NOTE_MARKS).map(([kind, mark]) => notes.some((note) => note.kind === kind) && entry("note", mark, t(`note.${kind}`))),
  );
}

// The strip log: distance bored runs left to right, one track above another.

import { h, svg } from "./dom.js";
import { chainage, label, unit } from "./format.js";
import { placesOf, unbroken } from "./ground.js";
import { box, path, px, roundUp, runsOf, text } from "./pen.js";
import { curves, lanes } from "./track-drawing.js";
import { t } from "./words.js";

// In rem. overview.css lines its readouts up with the first two.
const TOP = 1.5;
const BOTTOM = 1.7;
const LEFT = 4;
const RIGHT = 1.4;

const FLAGS = { weak_ground: "▼", high_friction: "><", unfamiliar: "?", doubted: "≠" };
const NOTE_MARKS = { cutters_changed: "●", blocky_ground: "■", remark: "◆" };
const MOST_NOTE_LINES = 10;

function flags({ rows, x, rem }, bottom) {
  const marks = Object.entries(FLAGS).map(([name, mark]) =>
    runsOf(rows, name).map(({ fromM, toM }) => {
      const [x0, x1] = [Math.min(x(fromM), x(toM) - 2), x(toM)];
      return [
        path(`wash ${name}`, box(x0, x1, TOP * rem, bottom)),
        path(`flag ${name}`, box(x0, x1, 0.3 * rem, (TOP - 0.1) * rem)),
        x1 - x0 > 0.7 * rem * mark.length &&
          text(`flag-mark ${name}`, (x0 + x1) / 2, 1.13 * rem, mark),
      ];
    }),
  );
  const partial = rows.filter((row) => !row.complete && row.metres === 1);
  // Weak ground is drawn last, so that nothing covers it.
  return [
    path(
      "partial",
      partial
        .map((row) => box(x(row.start_m), x(row.bored_m), bottom - 0.3 * rem, bottom))
        .join(""),
    ),
    marks.reverse().flat(),
  ];
}

/** Along the bottom, where they cover no warning. One that would cover another is left out. */
function noteMarks({ notes, placeOf, x, rem, fromM, toM }, bottom) {
  const marks = [];
  for (const note of notes.filter((note) => note.kind in NOTE_MARKS)) {
    for (const [atM] of placeOf(note)) {
      const free = marks.every((mark) => Math.abs(mark.x - x(atM)) > 0.9 * rem);
      if (free && atM >= fromM && atM <= toM + 0.3) marks.push({ x: x(atM), kind: note.kind });
    }
  }
  return marks.map(({ x, kind }) => [
    marks.length <= MOST_NOTE_LINES && path("note-line", `M${px(x)} ${TOP * rem}V${bottom}`),
    path("flag noted", box(x - 0.45 * rem, x + 0.45 * rem, bottom - rem, bottom)),
    text("flag-mark noted", x, bottom - 0.24 * rem, NOTE_MARKS[kind]),
  ]);
}

function axis({ runs, forward, x, left, right, rem, fromM, toM }, bottom) {
  const step = roundUp(Math.max(((toM - fromM) * 6.5 * rem) / (right - left), 1), [1, 2, 5, 10]);
  const ticks = [];
  for (const run of runs) {
    const first = Math.ceil((Math.max(run.fromM, fromM) + run.shift - 1e-6) / step) * step;
    for (let at = first; at - run.shift <= Math.min(run.toM, toM) + 1e-6; at += step) {
      const tickX = x(at - run.shift);
      if (!ticks.length || tickX - ticks.at(-1).x > 5 * rem)
        ticks.push({ x: tickX, chainageM: forward * at });
    }
  }
  return [
    path("grid", ticks.map((tick) => `M${px(tick.x)} ${TOP * rem}V${bottom + 0.3 * rem}`).join("")),
    ticks.map((tick) =>
      text(
        "tick",
        Math.min(tick.x, right - 0.9 * rem),
        bottom + 1.25 * rem,
        chainage(tick.chainageM, 0),
      ),
    ),
  ];
}

export const plotEdges = (width, rem) => [LEFT * rem, width - RIGHT * rem];

/** `face` is the unfinished metre as a row, and `now` the provisional values. */
export function drawStrip({
  ground,
  tracks,
  fromM,
  toM,
  width,
  height,
  rem,
  forward,
  titled,
  face,
  now,
  weakBelowTpi,
  selected,
}) {
  const [left, right] = plotEdges(width, rem);
  const bottom = height - BOTTOM * rem;
  const x = (boredM) =>
    left + Math.max(0, Math.min(1, (boredM - fromM) / (toM - fromM))) * (right - left);
  const rows = ground.rows.filter((row) => row.bored_m > fromM && row.start_m < toM);
  const runs = unbroken(ground.rows, forward, face);
  const placeOf = (note) => placesOf(note, runs, forward);
  const plot = {
    rows,
    notes: ground.notes,
    runs,
    placeOf,
    forward,
    x,
    left,
    right,
    rem,
    fromM,
    toM,
    now,
    weakBelowTpi,
  };
  const share = (bottom - TOP * rem) / tracks.reduce((sum, track) => sum + track.weight, 0);
  let top = TOP * rem;
  const drawn = tracks.map((track) => {
    const [y0, y1] = [top, (top += share * track.weight)];
    const inner = y0 + (titled ? 1.6 : 0.6) * rem;
    const title = svg(
      "text",
      { class: "title", x: left + 0.3 * rem, y: y0 + 1.15 * rem },
      label(track.name),
      svg("tspan", { dx: 0.4 * rem }, unit(track.name)),
    );
    return svg(
      "g",
      { "data-track": track.name },
      track.lanes
        ? lanes(plot, inner - 0.3 * rem, y1 - 0.2 * rem).flat(2)
        : curves(track, plot, inner, y1),
      titled && title,
      path("floor", `M${left} ${px(y1)}H${width}`),
    );
  });
  return svg(
    "svg",
    {
      class: "strip",
      viewBox: `0 0 ${width} ${height}`,
      "font-size": 0.85 * rem,
      role: "img",
      "aria-label": t("strip"),
    },
    flags(plot, bottom),
    axis(plot, bottom),
    drawn,
    noteMarks(plot, bottom),
    path("floor", `M${left} ${TOP * rem}V${bottom}M${right} ${TOP * rem}V${bottom}`),
    selected &&
      x(selected[1]) > x(selected[0]) &&
      path("selected", box(x(selected[0]), x(selected[1]), TOP * rem, bottom)),
  );
}

/** Explains only the marks that are in view. */
export function legend({ rows, notes }, tracks) {
  const entry = (swatch, mark, words) => h("span", h(`i.swatch.${swatch}`, mark), words);
  const some = (name) => rows.some((row) => row[name]);
  return h(
    ".legend",
    tracks.some((track) => !track.measure && some(track.name + "_low")) &&
      entry("band", "", t("legend.estimate")),
    some("expected_speed_mm_min") && entry("expected", "", t("legend.expected")),
    entry("measure", "", t("legend.measured")),
    Object.entries(FLAGS).map(([name, mark]) => some(name) && entry(name, mark, t(`flag.${name}`))),
    rows.some((row) => !row.complete && row.metres === 1) &&
      entry("partial", "", t("flag.partial")),
    Object.entries(NOTE_MARKS).map(
      ([kind, mark]) =>
        notes.some((note) => note.kind === kind) && entry("note", mark, t(`note.${kind}`)),
    ),
  );
}

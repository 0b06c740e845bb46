// The strip log: distance bored runs left to right, one track above another.

import { h, svg } from "./dom.js";
import { chainage, label, signed, unit } from "./format.js";
import { partMarks } from "./parts.js";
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
const MOST_STACKED = 4;
const FLAG_HEIGHT = 1.1;

/** A metre's first warning lies along the top and tints the ground. Any others hang below it. */
function flags({ rows, x, rem }, bottom) {
  const names = Object.keys(FLAGS);
  const ranked = rows.map((row) => ({ ...row, ...names.filter((name) => row[name]) }));
  const runs = names.flatMap((_, rank) => runsOf(ranked, rank).map((run) => ({ ...run, rank })));
  // Weak ground is drawn last, so that nothing covers it.
  runs.sort((a, b) => a.rank - b.rank || names.indexOf(b.value) - names.indexOf(a.value));
  const marks = runs.map(({ value: name, fromM, toM, rank }) => {
    const [x0, x1] = [Math.min(x(fromM), x(toM) - 2), x(toM)];
    const y0 = (0.3 + rank * (FLAG_HEIGHT + 0.1)) * rem;
    return [
      rank === 0 && path(`wash ${name}`, box(x0, x1, TOP * rem, bottom)),
      path(`flag ${name}`, box(x0, x1, y0, y0 + FLAG_HEIGHT * rem)),
      x1 - x0 > 0.7 * rem * FLAGS[name].length &&
        text(`flag-mark ${name}`, (x0 + x1) / 2, y0 + 0.83 * rem, FLAGS[name]),
    ];
  });
  const partial = rows.filter((row) => !row.complete && row.metres === 1);
  return [
    path(
      "partial",
      partial
        .map((row) => box(x(row.start_m), x(row.bored_m), bottom - 0.3 * rem, bottom))
        .join(""),
    ),
    marks.flat(),
  ];
}

/** Along the bottom, where they cover no warning. Close ones are stacked, and many are counted. */
function noteMarks({ ground, x, rem, fromM, toM }, bottom) {
  const stacks = [];
  const inView = ({ from_bored_m: atM }) => atM >= fromM - 0.05 && atM <= toM + 0.3;
  const marked = ground.notes.filter((note) => note.kind in NOTE_MARKS && inView(note));
  for (const { kind, from_bored_m } of marked.sort((a, b) => a.from_bored_m - b.from_bored_m)) {
    if (x(from_bored_m) - stacks.at(-1)?.x <= 0.9 * rem) stacks.at(-1).kinds.push(kind);
    else stacks.push({ x: x(from_bored_m), kinds: [kind] });
  }
  return stacks.map(({ x, kinds }) => {
    const signs = (kinds.length > MOST_STACKED ? [...new Set(kinds)] : kinds).map(
      (kind) => NOTE_MARKS[kind],
    );
    if (signs.length < kinds.length) signs.push(kinds.length > 9 ? "+" : `${kinds.length}`);
    return [
      stacks.length <= MOST_NOTE_LINES && path("note-line", `M${px(x)} ${TOP * rem}V${bottom}`),
      ...signs.flatMap((sign, place) => {
        const y = bottom - place * rem;
        return [
          path("flag noted", box(x - 0.45 * rem, x + 0.45 * rem, y - rem, y)),
          text("flag-mark noted", x, y - 0.24 * rem, sign),
        ];
      }),
    ];
  });
}

function corrections({ ground, x, rem, fromM, toM, right }, bottom) {
  const inView = ground.corrections.filter(({ bored_m }) => bored_m >= fromM && bored_m <= toM);
  return inView.flatMap(({ bored_m, from_m, to_m }, place) => {
    const [atX, nextX] = [x(bored_m), inView[place + 1] ? x(inView[place + 1].bored_m) : Infinity];
    const words = `${signed(Number((to_m - from_m).toFixed(1)))} m`;
    const width = (0.4 + 0.55 * words.length) * rem;
    const x0 = right - atX < width ? atX - width : atX;
    const y0 = bottom - (MOST_STACKED + 1.2) * rem;
    return [
      path("correction", `M${px(atX)} ${TOP * rem}V${bottom + 0.3 * rem}`),
      nextX - atX > width && [
        path("flag noted", box(x0, x0 + width, y0, y0 + FLAG_HEIGHT * rem)),
        text("flag-mark noted", x0 + width / 2, y0 + 0.85 * rem, words),
      ],
    ];
  });
}

function axis({ ground, toFace, site, x, left, right, rem, fromM, toM }, bottom) {
  const step = roundUp(Math.max(((toM - fromM) * 6.5 * rem) / (right - left), 1), [1, 2, 5, 10]);
  const ticks = [];
  for (const pass of ground.passes) {
    const endM = toFace && pass === ground.passes.at(-1) ? toM : Math.min(pass.to_bored_m, toM);
    const first = Math.ceil((Math.max(pass.from_bored_m, fromM) + pass.offset_m - 1e-3) / step);
    for (let at = first * step; at - pass.offset_m <= endM + 1e-3; at += step) {
      const tickX = x(at - pass.offset_m);
      if (!ticks.length || tickX - ticks.at(-1).x > 5 * rem)
        ticks.push({ x: tickX, chainageM: site.forward * at });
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

/** `now` holds the provisional values, and `toFace` says that `toM` is the face. */
export function drawStrip(view) {
  const { ground, tracks, fromM, toM, width, height, rem, titled, selected } = view;
  const [left, right] = plotEdges(width, rem);
  const bottom = height - BOTTOM * rem;
  const x = (boredM) =>
    left + Math.max(0, Math.min(1, (boredM - fromM) / (toM - fromM))) * (right - left);
  const rows = ground.rows.filter((row) => row.bored_m > fromM && row.start_m < toM);
  const plot = { ...view, rows, x, left, right };
  const share = (bottom - TOP * rem) / tracks.reduce((sum, track) => sum + track.weight, 0);
  const hanging = rows.some((row) => Object.keys(FLAGS).filter((name) => row[name]).length > 1);
  let top = TOP * rem;
  const drawn = tracks.map((track) => {
    const [y0, y1] = [top, (top += share * track.weight)];
    const inner = y0 + (titled || (y0 === TOP * rem && hanging) ? 1.6 : 0.6) * rem;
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
    corrections(plot, bottom),
    noteMarks(plot, bottom),
    partMarks(plot, TOP * rem, bottom),
    path("floor", `M${left} ${TOP * rem}V${bottom}M${right} ${TOP * rem}V${bottom}`),
    selected &&
      x(selected[1]) > x(selected[0]) &&
      path("selected", box(x(selected[0]), x(selected[1]), TOP * rem, bottom)),
  );
}

/** Explains only the marks that are in view. */
export function legend({ rows, notes, corrections }, tracks) {
  const entry = (swatch, mark, words) => h("span", h(`i.swatch.${swatch}`, mark), words);
  const some = (name) => rows.some((row) => row[name]);
  return h(
    ".legend",
    tracks.some((track) => !track.measure && some(track.name + "_low")) &&
      entry("band", "", t("legend.estimate")),
    tracks.some((track) => track.lanes) &&
      some("weak_chance") &&
      entry("chance", "", label("weak_chance")),
    some("expected_speed_mm_min") && entry("expected", "", t("legend.expected")),
    entry("measure", "", t("legend.measured")),
    Object.entries(FLAGS).map(([name, mark]) => some(name) && entry(name, mark, t(`flag.${name}`))),
    rows.some((row) => !row.complete && row.metres === 1) &&
      entry("partial", "", t("flag.partial")),
    corrections.length > 0 && entry("correction", "", t("legend.correction")),
    Object.entries(NOTE_MARKS).map(
      ([kind, mark]) =>
        notes.some((note) => note.kind === kind) && entry("note", mark, t(`note.${kind}`)),
    ),
  );
}

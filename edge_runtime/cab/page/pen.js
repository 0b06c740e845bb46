// Small pieces of SVG drawing.

import { svg } from "./dom.js";

export const px = (value) => Math.round(value * 10) / 10;
export const box = (x0, x1, y0, y1) => `M${px(x0)} ${px(y0)}H${px(x1)}V${px(y1)}H${px(x0)}z`;
export const path = (name, d) => (d ? svg("path", { class: name, d }) : null);
export const text = (name, x, y, words) => svg("text", { class: name, x: px(x), y: px(y) }, words);

export function roundUp(value, steps) {
  const power = 10 ** Math.floor(Math.log10(value));
  return Number((power * steps.find((step) => step * power >= value)).toPrecision(3));
}

/** Neighbouring rows that agree on `key`, joined. */
export function runsOf(rows, key) {
  const runs = [];
  for (const row of rows.filter((row) => row[key])) {
    const last = runs.at(-1);
    if (last?.value === row[key] && row.start_m - last.toM < 0.05) last.toM = row.bored_m;
    else runs.push({ value: row[key], fromM: row.start_m, toM: row.bored_m });
  }
  return runs;
}

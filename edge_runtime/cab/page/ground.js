// The rows of a strip log. They are placed by distance bored, because chainage may repeat.

import { get } from "./api.js";

export async function loadGround(fromM, toM) {
  const strip = await get("api/strip", { from_m: fromM.toFixed(2), to_m: toM.toFixed(2) });
  let endM = 0;
  const rows = strip.rows.map((cells) => {
    const row = Object.fromEntries(strip.columns.map((name, i) => [name, cells[i]]));
    // Rows of several metres are drawn touching, so that rounding leaves no cracks between them.
    row.start_m = row.metres > 1 && row.start_m - endM < 1 ? endM : Math.max(row.start_m, endM);
    endM = row.bored_m;
    return row;
  });
  return { rows, notes: strip.notes };
}

export const NO_GROUND = { rows: [], notes: [] };

/** Stretches over which chainage runs unbroken: there, forward * chainage = bored + shift. */
export function unbroken(rows, forward, face) {
  const runs = [];
  for (const { start_m, bored_m, chainage_m } of [...rows, ...(face ? [face] : [])]) {
    if (chainage_m == null) continue;
    const shift = forward * chainage_m - bored_m;
    const last = runs.at(-1);
    if (last && Math.abs(shift - last.shift) < 0.3) last.toM = bored_m;
    else runs.push({ fromM: last?.toM ?? start_m, toM: bored_m, shift });
  }
  return runs;
}

/** Where a note lies in distance bored, as [from, to]; in more than one place if chainage repeats. */
export function placesOf(note, runs, forward) {
  const ends = [forward * note.from_m, forward * note.to_m];
  return runs
    .map((run) => [
      Math.max(Math.min(...ends) - run.shift, run.fromM),
      Math.min(Math.max(...ends) - run.shift, run.toM + 0.3),
    ])
    .filter(([from, to]) => from <= to);
}

export function holds({ rows, notes }) {
  return (name) =>
    name === "mapped"
      ? notes.some((note) => note.rock_class)
      : rows.some((row) => row[name] != null);
}

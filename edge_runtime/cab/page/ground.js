// The rows of a strip log. They are placed by distance bored, because chainage may repeat.

import { get } from "./api.js";

/** Of the current drive, unless one is named. */
export async function loadGround(fromM, toM, drive) {
  const within = { from_m: fromM.toFixed(2), to_m: toM.toFixed(2) };
  const strip = await get("api/strip", { ...within, ...(drive && { drive }) });
  let endM = 0;
  const rows = strip.rows.map((cells) => {
    const row = Object.fromEntries(strip.columns.map((name, i) => [name, cells[i]]));
    // Rows of several metres are drawn touching, so that rounding leaves no cracks between them.
    row.start_m = row.metres > 1 && row.start_m - endM < 1 ? endM : Math.max(row.start_m, endM);
    endM = row.bored_m;
    return row;
  });
  return { ...strip, rows };
}

/** A group's letter reads as a second rock class, so only History shows it. */
export const withoutGroups = (ground) => ({
  ...ground,
  rows: ground.rows.map((row) => ({ ...row, group: null })),
});

export const NO_GROUND = {
  rows: [],
  targets: [],
  notes: [],
  mapped: [],
  passes: [],
  corrections: [],
};

export function holds({ rows, mapped }) {
  return (name) => (name === "mapped" ? mapped.length > 0 : rows.some((row) => row[name] != null));
}

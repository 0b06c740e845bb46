// The tracks of a strip log, and which of them a stretch of tunnel has anything to put in.

const estimated = (name) => ({ name, estimate: name, weight: 1 });
const measured = (name) => ({ name, measure: name, weight: 1 });

const GROUND = { name: "rock_class", lanes: true, weight: 0.9 };
const SPEED = { ...measured("speed_mm_min"), estimate: "expected_speed_mm_min" };
const OTHER_INDICES = ["fpi", "specific_energy_mj_m3", "torque_ratio"];
const STAND_INS = ["thrust_kn", "penetration_mm_rev"]; // where the machine's sizes are not given

/** `has(name)` tells whether there are values of it. Indices fill the room that estimates leave. */
export function chooseTracks(has, most = 5) {
  const rock = ["ucs_mpa", "jf_per_m"].filter(has).map(estimated);
  if (["rock_class", "group", "mapped"].some(has)) rock.push(GROUND);
  const indices = ["tpi", ...OTHER_INDICES.filter(has), ...STAND_INS].map(measured);
  return [...rock, ...indices.slice(0, Math.max(most - 1 - rock.length, 0)), SPEED];
}

/** A metre of /api/now in the shape of a row of /api/strip. */
export function asRow(metre) {
  const row = { ...metre.measured, rock_class: metre.rock?.rock_class, group: metre.rock?.group };
  const intervals = { ...metre.rock?.numbers, expected_speed_mm_min: metre.rock?.expected_speed };
  for (const [name, found] of Object.entries(intervals)) {
    if (found)
      Object.assign(row, {
        [name]: found.value,
        [`${name}_low`]: found.low,
        [`${name}_high`]: found.high,
      });
  }
  return row;
}

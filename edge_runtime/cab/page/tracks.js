// The tracks of a strip log, and which of them a stretch of tunnel has anything to put in.

const estimated = (name) => ({ name, estimate: name, weight: 1 });
const measured = (name) => ({ name, measure: name, weight: 1 });

const GROUND = { name: "rock_class", lanes: true, weight: 1.1 };
const SPEED = { ...measured("speed_mm_min"), estimate: "expected_speed_mm_min" };
const OTHER_INDICES = ["fpi", "specific_energy_mj_m3", "torque_ratio"];
const STAND_INS = ["thrust_kn", "penetration_mm_rev"]; // where the machine's sizes are not given

const LANES = ["rock_class", "weak_chance", "group", "mapped"];
const USUAL_TRACKS = 5;

export const inLanes = (name) => LANES.includes(name);

/**
 * `has(name)` tells whether there are values of it. The TPI, on which the warnings rest, and the
 * speed always stay. Estimates come next, the class first, and other indices fill what is left.
 */
export function chooseTracks(has, targets, most = 7) {
  const lanes = LANES.some(has) && most > 2 ? [GROUND] : [];
  const numbers = targets.filter(has).slice(0, most - 2 - lanes.length);
  const rock = [...numbers.map(estimated), ...lanes];
  const indices = ["tpi", ...OTHER_INDICES.filter(has), ...STAND_INS].map(measured);
  const room = Math.max(Math.min(most, USUAL_TRACKS) - 1 - rock.length, 1);
  return [...rock, ...indices.slice(0, room), SPEED];
}

/** A metre of /api/now in the shape of a row of /api/strip. */
export function asRow(metre) {
  const { rock_class, weak_chance } = metre.rock ?? {};
  const row = { ...metre.measured, rock_class, weak_chance };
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

import { Resource } from "./api.js";
import { h, remPx, show } from "./dom.js";
import { storedKey } from "./feed.js";
import { failure } from "./format.js";
import { NO_GROUND, holds, loadGround } from "./ground.js";
import { readouts } from "./readouts.js";
import { drawStrip, legend } from "./strip.js";
import { asRow, chooseTracks } from "./tracks.js";
import { banner, notices } from "./verdict.js";
import { t } from "./words.js";

const LENGTH_M = 50;
const LEAST_TRACK_REM = 3.7;

function standingOfReadouts({ provisional, conditions }) {
  if (!provisional) return [h("b", t("now.none"))];
  const length =
    provisional.covered_m < 0.5
      ? t("now.short", { length: provisional.covered_m.toFixed(2) })
      : null;
  const about = length ?? t(conditions.includes("stopped") ? "now.held" : "now.about");
  return [h("b", t(provisional.rock ? "now.advisory" : "now.provisional")), h("small", about)];
}

export function overview(site) {
  const [verdict, lines, key, tag] = [h(".verdict"), h(".notices"), h(".key"), h(".tag")];
  const [plot, column] = [h(".plot"), h(".readouts")];
  const element = h(".overview", verdict, lines, h("section.log", key, tag, plot, column));
  const stored = new Resource(
    () => loadGround(now.bored_m - LENGTH_M, now.bored_m + LENGTH_M),
    draw,
  );
  let now;

  function draw() {
    show(verdict, banner(now, site));
    show(lines, notices(now));
    const ground = stored.value ?? NO_GROUND;
    show(tag, standingOfReadouts(now));

    const provisional = now.provisional && asRow(now.provisional);
    const inGround = holds(ground);
    const ofRock = (name) =>
      ["ucs_mpa", "jf_per_m", "rock_class", "group", "mapped"].includes(name);
    const heldBack = (name) =>
      ["high_friction", "missing_input"].includes(now.provisional?.rock?.withheld[name]?.code);
    const has = (name) =>
      (now.model || !ofRock(name)) &&
      (inGround(name) || provisional?.[name] != null || heldBack(name));
    const [width, height, rem] = [plot.clientWidth, plot.clientHeight, remPx()];
    const tracks = chooseTracks(has, height / rem - 3 < 5 * LEAST_TRACK_REM ? 4 : 5);
    const problem = stored.error?.code && h("b", failure(stored.error));
    show(key, h("h2", t("last_50")), problem || legend(ground, tracks));
    show(column, readouts(tracks, ground.rows, now, site));
    if (!width) return;

    const lastM = ground.rows.at(-1)?.bored_m ?? 0;
    const toM = Math.max(Math.ceil(now.bored_m * 10) / 10, lastM); // in steps, to spare repainting
    const face =
      now.chainage_m == null
        ? null
        : {
            start_m: lastM,
            bored_m: toM,
            chainage_m: now.chainage_m + site.forward * (toM - now.bored_m),
          };
    const view = { fromM: toM - LENGTH_M, toM, width, height, rem, forward: site.forward };
    show(
      plot,
      drawStrip({
        ...view,
        ground,
        tracks,
        face,
        now: provisional,
        weakBelowTpi: now.weak_below_tpi,
      }),
    );
  }

  return {
    element,
    update(latest) {
      now = latest;
      stored.want(`${storedKey(now)} ${Math.floor(now.bored_m)}`);
      draw();
    },
  };
}

import { tenderAhead } from "./ahead.js";
import { Resource, get } from "./api.js";
import { h, remPx, show } from "./dom.js";
import { storedKey } from "./feed.js";
import { failure, number } from "./format.js";
import { NO_GROUND, holds, loadGround, withoutGroups } from "./ground.js";
import { partCards } from "./parts.js";
import { readouts } from "./readouts.js";
import { stopOffer } from "./stop-offer.js";
import { drawStrip, legend } from "./strip.js";
import { asRow, chooseTracks, inLanes } from "./tracks.js";
import { banner, notices } from "./verdict.js";
import { t } from "./words.js";

const LENGTH_M = 50;
const LEAST_TRACK_REM = 3.7;
const LEAST_LOG_REM = 13;
const ROOMY_TRACKS = 5;

function aboutReadouts({ provisional, conditions }) {
  if (!provisional) return [h("b", t("now.none"))];
  const isHeld = conditions.includes("stopped");
  const length =
    provisional.covered_m < 0.5 && !isHeld
      ? t("now.short", { length: provisional.covered_m.toFixed(2) })
      : null;
  const about = length ?? t(isHeld ? "now.held" : "now.about");
  return [h("b", t(provisional.rock ? "now.advisory" : "now.provisional")), h("small", about)];
}

/** Where there is room for few, an estimate that has no value now gives up its place. */
function tracksFor({ provisional, model }, ground, room) {
  const rock = provisional?.rock;
  const current = provisional ? asRow(provisional) : {};
  const targets = [...new Set([...ground.targets, ...Object.keys(rock?.numbers ?? {})])];
  const byStarter = rock?.weak_chance != null || ground.rows.at(-1)?.weak_chance != null;
  const heldBack = (name) =>
    ["high_friction", "missing_input"].includes(rock?.withheld[name]?.code);
  function has(name) {
    const wasOrWouldBe = holds(ground)(name) || heldBack(name);
    if (!inLanes(name) && !targets.includes(name)) return wasOrWouldBe || current[name] != null;
    const runs = model || (inLanes(name) && byStarter && !(provisional && !rock));
    return runs && (current[name] != null || (wasOrWouldBe && room >= ROOMY_TRACKS));
  }
  return chooseTracks(has, targets, Math.max(room, 2));
}

export function overview(site) {
  const [verdict, lines, key, tag] = [h(".verdict"), h(".notices"), h(".key"), h(".tag")];
  const [plot, ahead, column] = [h(".plot"), h(".ahead"), h(".readouts")];
  const [cards, cutters] = [h(".parts"), h("small.cutters")];
  const log = h("section.log", key, tag, plot, ahead, column, cutters);
  const offer = stopOffer(site, draw);
  const element = h(".overview", verdict, lines, log, cards, offer.element);
  const stored = new Resource(
    () => loadGround(now.bored_m - LENGTH_M, now.bored_m + LENGTH_M).then(withoutGroups),
    draw,
  );
  const tender = new Resource(() => get("api/ahead"), draw);
  let now;

  function draw() {
    show(verdict, banner(now, site));
    const fault = tender.value?.fault;
    const unread = fault && { code: "baseline_unread", level: "warning", text: fault, details: {} };
    show(lines, notices({ ...now, notices: [...now.notices, ...(unread ? [unread] : [])] }, site));
    show(ahead, tender.value && !fault && tenderAhead(tender.value, site, now));
    show(cards, partCards(now.parts));
    const sinceM = now.since_cutters_m;
    show(cutters, sinceM != null && t("since_cutters", { length: number(Math.floor(sinceM)) }));
    offer.show(now, (log.clientHeight + offer.element.offsetHeight) / remPx() - LEAST_LOG_REM);
    const ground = stored.value ?? NO_GROUND;
    show(tag, aboutReadouts(now));

    const rem = remPx();
    const tracks = tracksFor(
      now,
      ground,
      Math.floor((plot.clientHeight / rem - 3) / LEAST_TRACK_REM),
    );
    const problem = stored.error?.code && h("b", failure(stored.error));
    show(key, h("h2", t("last_50")), problem || legend(ground, tracks));
    show(column, readouts(tracks, ground.rows, now, site));
    const [width, height] = [plot.clientWidth, plot.clientHeight];
    if (!width) return;

    const lastM = ground.rows.at(-1)?.bored_m ?? 0;
    const toM = Math.max(Math.ceil(now.bored_m * 10) / 10, lastM); // in steps, to spare repainting
    const view = { fromM: toM - LENGTH_M, toM, width, height, rem, site, toFace: true };
    const provisional = now.provisional && asRow(now.provisional);
    const weakBelowTpi = now.weak_below_tpi;
    const parts = now.parts.map((part) => ({ ...part, atM: now.bored_m - part.behind_m }));
    show(plot, drawStrip({ ...view, ground, tracks, now: provisional, weakBelowTpi, parts }));
  }

  return {
    element,
    update(latest) {
      now = latest;
      stored.want(`${storedKey(now)} ${Math.floor(now.bored_m)}`);
      tender.want(
        `${Math.floor(2 * now.bored_m)} ${storedKey(now)} ${now.causes.length} ${now.visit.length} ` +
          Math.round(now.unconfirmed_m ?? now.chainage_m),
      );
      offer.update(now);
      draw();
    },
  };
}

// The answer to "is the ground changing?", or the reason why there is none.

import { h, svg } from "./dom.js";
import { duration, fallbackReason, label, signed, withheldReason } from "./format.js";
import { icon } from "./icons.js";
import { weakGroundBehind } from "./parts.js";
import { brief, inFull, t } from "./words.js";

const TONES = {
  down: "fault",
  hung: "fault",
  no_plc: "fault",
  frozen: "fault",
  channel_fault: "fault",
  position_fault: "fault",
  weak: "warning",
  high_friction: "caution",
  unfamiliar: "doubt",
  stalled: "caution",
  stopped: "rest",
  connecting: "rest",
  waiting: "rest",
};

const GROUND_WARNINGS = ["weak", "high_friction", "unfamiliar"];
const TOLD_ELSEWHERE = ["high_friction", "no_mapping", "unusual_level"];
const MOST_LINES = 3;

/** A jam comes before any word on the ground: it is what the operator must act on. */
const leading = (now) => (now.phase === "stalled" ? "stalled" : now.standing);

const LINK_FAULTS = ["no_plc", "frozen"];

/** `whole` is for Diagnostics, which gives each fault in full. */
export function headline(now, whole) {
  const { trend } = now;
  const first = leading(now);
  if (first in TONES) {
    const cause =
      TONES[first] === "fault" && (whole || !LINK_FAULTS.includes(first)) && now.causes[0];
    const why = first === "stopped" ? `why.stopped.${now.phase}` : `why.${first}`;
    const isHeld = now.conditions.includes("stopped") && now.provisional;
    return {
      tone: first === "stalled" && now.standing === "weak" ? "warning" : TONES[first],
      icon: first,
      title: t(`title.${first}`),
      why: cause ? (whole ? inFull : brief)(cause) : t(why) + (isHeld ? ` ${t("why.held")}` : ""),
    };
  }
  if (!trend)
    return { tone: "calm", icon: "waiting", title: t("title.first"), why: t("why.first") };
  const why = t(`why.${trend}`, { percent: Math.abs(now.change_percent) });
  return {
    tone: trend === "steady" ? "calm" : "change",
    icon: trend,
    title: t(`title.${trend}`),
    why,
  };
}

/** A pointer on a log scale from half to double, over the band that counts as steady. */
function gauge(now, trendFactor) {
  const at = (ratio) => 130 + 118 * Math.max(-1, Math.min(1, Math.log2(ratio)));
  const [x, left] = [at(1 + now.change_percent / 100), at(1 / trendFactor)];
  return svg(
    "svg",
    { class: "gauge", viewBox: "0 0 260 88", role: "img" },
    svg("rect", { class: "scale", x: 12, y: 44, width: 236, height: 14, rx: 2 }),
    svg("rect", { class: "normal", x: left, y: 44, width: 2 * (130 - left), height: 14 }),
    svg("path", { class: "pointer", d: `M${x} 45l-9-14h18zM${x - 1.5} 43h3v19h-3z` }),
    svg(
      "text",
      { class: "reading", x: Math.max(46, Math.min(214, x)), y: 23 },
      `${signed(now.change_percent)}\u202f%`,
    ),
    svg("text", { x: 12, y: 80 }, t("softer")),
    svg("text", { x: 248, y: 80, "text-anchor": "end" }, t("harder")),
  );
}

export function banner(now, site) {
  const { tone, icon: shape, title, why } = headline(now);
  const age =
    tone === "fault" && ["no_plc", "hung"].includes(now.standing) && now.sample_age_s != null;
  return h(
    "section.banner",
    { "data-tone": tone },
    icon(shape),
    h(".words", h("h1", title), h("p", why)),
    now.trend && tone !== "fault" && shape !== "stalled" && gauge(now, site.trend_factor),
    age && h(".age", h("small", t("last_data")), h("b", duration(now.sample_age_s))),
  );
}

function withheldLine(withheld) {
  const reasons = new Map();
  for (const [name, why] of Object.entries(withheld)) {
    const reason = withheldReason(why);
    if (!TOLD_ELSEWHERE.includes(why.code))
      reasons.set(reason, [...(reasons.get(reason) ?? []), label(name)]);
  }
  return [...reasons]
    .map(([reason, names]) => t("withheld_because", { names: names.join(t("comma")), reason }))
    .join(" ");
}

function notice(name, tone, shape, title, text) {
  return h(
    ".notice",
    { "data-tone": tone, "data-notice": name },
    icon(shape),
    h("p", title && h("b", title), text),
  );
}

/** The starter runs whenever no model of the site's does, also while it has nothing to judge. */
export const runsStarter = ({ model, model_loading, model_fault, provisional }, site) =>
  !(model || model_loading || model_fault) &&
  (provisional ? provisional.rock?.starter : true) &&
  (site.has_starter || provisional?.rock.weak_chance != null);

function modelLines(now, site) {
  const { conditions, provisional } = now;
  const rock = provisional?.rock;
  const line = (name, text = t(`why.${name}`)) =>
    notice(name, "calm", name, t(`title.${name}`), text);
  const withheld = withheldLine(rock?.withheld ?? {});
  const byStarter =
    (rock?.starter && rock.weak_chance != null) ||
    (conditions.includes("no_model") && runsStarter(now, site));
  const unmapped = rock?.weak_chance != null && !rock.rock_class;
  return [
    byStarter && line("starter", t(unmapped ? "why.starter.unmapped" : "why.starter")),
    conditions.includes("model_loading") && line("model_loading"),
    conditions.includes("no_model") && !byStarter && line("no_model"),
    withheld && line("withheld", withheld),
    rock?.used_fallback && notice("fallback", "calm", "info", null, fallbackReason(provisional)),
  ].filter(Boolean);
}

/** A line for all that the banner has not told. Unless `whole`, calm ones give way to the rest. */
export function notices(now, site, whole) {
  const say = whole ? inFull : brief;
  const eventTone = (event) => (event.level === "info" ? "calm" : "caution");
  const visitFailed = now.visit.some((event) => event.level !== "info");
  const untold = now.causes.slice(TONES[leading(now)] === "fault" ? 1 : 0);
  const placeInDoubt = now.conditions.includes("position_fault");
  const unusual = now.provisional?.unusual ?? [];
  const weakBehind = !whole && weakGroundBehind(now.parts);
  const pressing = [
    ...now.conditions
      .filter((held) => GROUND_WARNINGS.includes(held) && held !== leading(now))
      .map((held) => notice(held, TONES[held], held, t(`title.${held}`), t(`why.${held}`))),
    weakBehind && notice("behind", "warning", "weak", weakBehind),
    now.recording_fault &&
      notice("recording", "fault", "fault", t("title.not_recording"), say(now.recording_fault)),
    ...untold.map((cause) =>
      notice("cause", "fault", "fault", placeInDoubt && t("title.position_fault"), say(cause)),
    ),
    now.model_fault &&
      notice(
        "model_failed",
        "caution",
        "model_failed",
        t("title.model_failed"),
        say(now.model_fault),
      ),
    ...[...unusual, ...now.notices].map((event) =>
      notice(event.code, eventTone(event), event.level, null, say(event)),
    ),
    now.visit.length > 0 &&
      notice(
        "visit",
        visitFailed ? "caution" : "change",
        "usb",
        say(now.visit.at(-1)),
        now.visit.slice(0, -1).map(say).join(" "),
      ),
  ].filter(Boolean);
  const room = whole ? Infinity : Math.max(MOST_LINES - pressing.length, 0);
  return [...pressing, ...modelLines(now, site).slice(0, room)];
}

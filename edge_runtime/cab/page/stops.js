// A shift's stops: giving one its cause later, correcting it, or splitting it in two.

import { Resource, get, post } from "./api.js";
import { button, h, show } from "./dom.js";
import { askNow, storedKey } from "./feed.js";
import { causeName, duration, failure, hourAndMinute, time } from "./format.js";
import { shiftPattern } from "./settings.js";
import { giveCause } from "./stop-offer.js";
import { t } from "./words.js";

const REFRESH_MS = 30000;
const MINUTE_S = 60;

const causeOf = (stop) => causeName(stop.cause ?? "unexplained");

/** With its dates where it reaches beyond the shift. */
function times({ from_s, to_s }, report) {
  const written = (atS) => (report.from_s <= atS && atS <= report.to_s ? hourAndMinute : time)(atS);
  return `${written(from_s)} – ${written(to_s)} · ${duration(to_s - from_s)}`;
}

export function stops(site, kept) {
  const [form, title, tools] = [h("section.panel.form"), h("h2"), h(".tools")];
  const list = h(".scroll", { id: "stop-list" });
  const load = () => get("api/shift", { ...shiftPattern(), back: kept.back });
  const stored = new Resource(load, draw);
  let now, said, splitS;
  let sent = 0;
  kept.back ??= 0;

  const all = () => stored.value?.stops ?? [];
  const chosen = () =>
    all().find((stop) => stop.from_s === kept.fromS) ??
    all().findLast((stop) => !stop.cause) ??
    all().at(-1);
  const refresh = () =>
    stored.want(
      `${kept.back} ${sent} ${storedKey(now)} ${Math.floor(performance.now() / REFRESH_MS)}`,
    );

  function choose(fromS, atS = null) {
    [kept.fromS, splitS, said] = [fromS, atS, null];
    draw();
  }

  async function send(request, done) {
    form.inert = true; // a glove often presses twice
    kept.fromS = chosen().from_s;
    try {
      await request;
      [kept.fromS, splitS, said] = [splitS ?? kept.fromS, null, ["calm", done]];
    } catch (error) {
      said = ["caution", failure(error)];
    }
    sent++;
    askNow();
    await refresh();
    form.inert = false;
    draw();
  }

  function give(cause) {
    const request = splitS
      ? post("api/notes", { kind: "stop", cause, time_s: splitS })
      : giveCause(chosen(), cause);
    send(request, t("saved", { note: causeName(cause) }));
  }

  function clear() {
    const done = t("removed", { note: causeOf(chosen()) });
    send(post("api/notes", { kind: "withdrawn", replaces: chosen().note }), done);
  }

  /** To a whole five minutes, and at least a minute inside the stop. */
  function splitAt(atS) {
    const { from_s, to_s } = chosen();
    const roundS = 5 * MINUTE_S * Math.round(atS / (5 * MINUTE_S));
    choose(from_s, Math.max(from_s + MINUTE_S, Math.min(roundS, to_s - MINUTE_S)));
  }

  function splitter() {
    const step = (minutes, words) =>
      button(t(words), () => splitAt(splitS + minutes * MINUTE_S), { "data-minutes": minutes });
    return h(
      ".stepper",
      [step(-60, "hour_earlier"), step(-5, "minutes_earlier")],
      h("p", { id: "split-time" }, time(splitS)),
      [step(5, "minutes_later"), step(60, "hour_later")],
    );
  }

  function actions(stop) {
    if (splitS) return button(t("cancel"), () => choose(chosen().from_s), { id: "cancel" });
    const halve = () => splitAt((chosen().from_s + chosen().to_s) / 2);
    return [
      stop.note && button(t("stop.clear"), clear, { id: "clear" }),
      stop.note && button(t("stop.split"), halve, { id: "split" }),
    ];
  }

  function fields(stop) {
    if (!stop) return h("p.quiet", t("stop.none"));
    if (!site.may_write) return h("p", t("error.read_only"));
    const causes = site.causes.map((cause) =>
      button(causeName(cause), () => give(cause), {
        "data-cause": cause,
        "aria-pressed": !splitS && cause === stop.cause,
      }),
    );
    return h(
      ".fields",
      h("p.quiet", t(splitS ? "stop.split_help" : "stop.help")),
      splitS && splitter(),
      h(".causes", causes),
      h(".tools.actions", actions(stop)),
    );
  }

  function turn(shifts) {
    kept.back += shifts;
    choose(null);
    refresh();
  }

  function draw() {
    const [report, stop] = [stored.value, chosen()];
    if (!report) return show(list, stored.error && h("p", failure(stored.error)));
    const heading = h(
      ".heading",
      h("h2", stop ? times(stop, report) : t("view.stops")),
      h("p.outcome", { role: "status", "data-tone": said?.[0] }, said?.[1]),
    );
    show(form, heading, fields(stop));
    show(title, `${time(report.from_s)} – ${hourAndMinute(report.to_s)}`);
    const rows = report.stops.map((one) =>
      button([h("b", causeOf(one)), h("small", times(one, report))], () => choose(one.from_s), {
        "aria-pressed": one === stop,
        "data-from": one.from_s,
        class: one.cause ? null : "unexplained",
      }),
    );
    show(list, rows.reverse());
    const after = { id: "shift_after", disabled: kept.back ? null : "" };
    show(
      tools,
      button(t("shift_before"), () => turn(1), { id: "shift_before" }),
      button(t("shift_after"), () => turn(-1), after),
    );
  }

  return {
    element: h(".stops", form, h("section.panel", title, list, tools)),
    update(latest) {
      now = latest;
      refresh();
    },
  };
}

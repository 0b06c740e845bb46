// The shift report. The sheet is what prints.

import { Resource, get } from "./api.js";
import { eventRows } from "./diagnostics.js";
import { button, h, show } from "./dom.js";
import { storedKey } from "./feed.js";
import { NO_VALUE, duration, failure, noteTitle, percent, stretch, time } from "./format.js";
import { NO_GROUND, holds, loadGround } from "./ground.js";
import { setting } from "./settings.js";
import { drawStrip, legend } from "./strip.js";
import { chooseTracks } from "./tracks.js";
import { t } from "./words.js";

const LENGTHS_H = [12, 8, 24];
const PHASES = [
  "steady",
  "ramp_up",
  "regrip",
  "free_push",
  "free_spin",
  "stalled",
  "idle",
  "unknown",
  "unrecorded",
];
const REFRESH_MS = 30000;
const CLOCK_SET_AFTER_S = 1e9;

function phaseRows({ phase_s }) {
  const totalS = Object.values(phase_s).reduce((sum, seconds) => sum + seconds, 0);
  return PHASES.filter((phase) => phase_s[phase] >= 1).map((phase) => {
    const bar = h("i");
    bar.style.width = `${(100 * phase_s[phase]) / totalS}%`;
    return h(
      "tr",
      h("td", t(`phase.${phase}`)),
      h("td.bar", bar),
      h("td.number", duration(phase_s[phase])),
      h("td.number", percent(phase_s[phase] / totalS)),
    );
  });
}

function sheet({ report, ground }, site) {
  const { from_m, to_m, from_bored_m, to_bored_m } = report;
  const figure = (name, value) => h(".field", h("small", t(name)), h("b", { id: name }, value));
  const orNone = (rows) => (rows.length ? rows : h("p.quiet", t("none")));
  const tracks = chooseTracks(holds(ground));
  const view = {
    fromM: from_bored_m,
    toM: to_bored_m,
    width: 940,
    height: 520,
    rem: 15,
    forward: site.forward,
    titled: true,
  };
  const warnings = report.warnings.map((found) =>
    h("p", h("b", t(`flag.${found.flag}`)), " ", stretch(found.from_m, found.to_m)),
  );
  const notes = report.notes.map((note) =>
    h(
      "p.typed",
      h("small", time(note.time_s)),
      " ",
      h("b", noteTitle(note)),
      " ",
      stretch(note.from_m, note.to_m),
      " ",
      note.text,
    ),
  );
  return [
    h(
      ".heading",
      h("h1", `${t("view.shift")} · ${site.name}`),
      h(
        "p",
        { id: "shift-times" },
        `${time(report.from_s)} – ${time(report.to_s)}`,
        h("small", ` ${site.time_zone}`),
      ),
    ),
    report.under_way && h("p.quiet", t("under_way")),
    report.to_s < CLOCK_SET_AFTER_S && h("p.pill", { "data-tone": "caution" }, t("clock_not_set")),
    h(
      ".figures",
      figure("shift_bored", `${(to_bored_m - from_bored_m).toFixed(1)} m`),
      figure("shift_chainage", from_m == null ? NO_VALUE : stretch(from_m, to_m)),
      figure(
        "shift_boring",
        duration((report.phase_s.steady ?? 0) + (report.phase_s.ramp_up ?? 0)),
      ),
    ),
    h(
      ".columns",
      h("", h("h2", t("time_by_phase")), h("table.phases", phaseRows(report))),
      h(
        "",
        h("h2", t("ground_warnings")),
        orNone(warnings),
        h("h2", t("view.notes")),
        orNone(notes),
      ),
    ),
    ground.rows.length > 0 &&
      h(
        "figure",
        h(".key", h("h2", t("strip")), legend(ground, tracks)),
        drawStrip({ ...view, ground, tracks }),
      ),
    h("h2", t("machine_warnings")),
    orNone(eventRows(report.events)),
    report.more_events && h("p.quiet", t("more_events")),
    h(
      "p.quiet.footnote",
      t("advisory"),
      " ",
      report.models.length > 0 && t("models_used", { models: report.models.join(t("comma")) }),
    ),
  ];
}

export function shift(site) {
  const [paper, tools] = [h(".sheet"), h(".tools")];
  const query = {
    hours: Number(setting("shift_hours") ?? 12),
    start_hour: Number(setting("shift_start_hour") ?? 6),
    back: 0,
  };
  let now;

  async function load() {
    const report = await get("api/shift", query);
    const bored = report.to_bored_m > report.from_bored_m;
    return {
      report,
      ground: bored ? await loadGround(report.from_bored_m, report.to_bored_m) : NO_GROUND,
    };
  }
  const stored = new Resource(load, () =>
    show(paper, stored.error ? h("p", failure(stored.error)) : sheet(stored.value, site)),
  );
  const refresh = () =>
    now &&
    stored.want(
      `${Object.values(query)} ${storedKey(now)} ${Math.floor(performance.now() / REFRESH_MS)}`,
    );

  function change(name, value) {
    query[name] = value;
    if (name !== "back") setting(`shift_${name}`, value);
    showTools();
    refresh();
  }

  function showTools() {
    const nextLength = LENGTHS_H[(LENGTHS_H.indexOf(query.hours) + 1) % LENGTHS_H.length];
    tools.replaceChildren(
      button(t("shift_before"), () => change("back", query.back + 1), { id: "shift_before" }),
      button(t("shift_after"), () => change("back", query.back - 1), {
        id: "shift_after",
        disabled: query.back ? null : "",
      }),
      button(t("shift_length", query), () => change("hours", nextLength), { id: "shift_length" }),
      button(
        t("shift_start", query),
        () => change("start_hour", (query.start_hour + 1) % query.hours),
        { id: "shift_start" },
      ),
      button(t("print"), () => print(), { class: "primary" }),
    );
  }

  showTools();
  return {
    element: h(".shift", h("section.panel", h(".scroll", paper)), tools),
    update(latest) {
      now = latest;
      refresh();
    },
  };
}

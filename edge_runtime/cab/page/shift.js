// The shift report. The sheet is what prints.

import { Resource, get } from "./api.js";
import { noteLine } from "./detail.js";
import { eventRows } from "./diagnostics.js";
import { button, h, show } from "./dom.js";
import { storedKey } from "./feed.js";
import {
  NO_VALUE,
  chainage,
  duration,
  failure,
  modelName,
  percent,
  signed,
  stretch,
  time,
} from "./format.js";
import { holds, loadGround } from "./ground.js";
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

function stripFigure({ part, ground }, title, height, site) {
  const tracks = chooseTracks(holds(ground), ground.targets);
  const view = { fromM: part.from_bored_m, toM: part.to_bored_m, width: 940, height, rem: 15 };
  return h(
    "figure",
    h(".key", h("h2", title), legend(ground, tracks)),
    drawStrip({ ...view, site, titled: true, ground, tracks }),
  );
}

function sheet({ report, strips }, site) {
  const figure = (name, value) => h(".field", h("small", t(name)), h("b", { id: name }, value));
  const orNone = (rows) => (rows.length ? rows : h("p.quiet", t("none")));
  const ofDrive = (part) => (report.drives.length > 1 ? `${t("drive", part)} · ` : "");
  const metres = (length) => `${length.toFixed(1)} m`;
  const warnings = report.warnings.map((found) =>
    h("p", h("b", t(`flag.${found.flag}`)), " ", ofDrive(found), stretch(found.from_m, found.to_m)),
  );
  const chainages = report.drives.map((part) =>
    h(
      "p",
      ofDrive(part) && h("small", ofDrive(part) + metres(part.recorded_m)),
      part.from_m == null ? NO_VALUE : stretch(part.from_m, part.to_m),
    ),
  );
  const remarks = [
    ...report.unrecorded.map(({ length_m, from_s, to_s }) =>
      t("unrecorded", { length: metres(length_m), from: time(from_s), to: time(to_s) }),
    ),
    ...report.drives
      .flatMap((part) => part.corrections)
      .map(({ from_m, to_m }) =>
        t("correction", {
          step: signed(Number((to_m - from_m).toFixed(1))),
          from: chainage(from_m, 1),
          to: chainage(to_m, 1),
        }),
      ),
  ];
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
      figure("shift_bored", metres(report.recorded_m)),
      figure("shift_chainage", chainages),
      figure(
        "shift_boring",
        duration((report.phase_s.steady ?? 0) + (report.phase_s.ramp_up ?? 0)),
      ),
      figure("utilisation", report.utilisation == null ? NO_VALUE : percent(report.utilisation)),
    ),
    remarks.map((words) => h("p.apart", words)),
    h(
      ".columns",
      h("", h("h2", t("time_by_phase")), h("table.phases", phaseRows(report))),
      h(
        "",
        h("h2", t("ground_warnings")),
        orNone(warnings),
        h("h2", t("view.notes")),
        orNone(report.notes.map(noteLine)),
      ),
    ),
    strips
      .filter(({ ground }) => ground.rows.length)
      .map((strip) =>
        stripFigure(strip, ofDrive(strip.part) + t("strip"), strips.length > 1 ? 420 : 520, site),
      ),
    h("h2", t("machine_warnings")),
    orNone(eventRows(report.events)),
    report.more_events && h("p.quiet", t("more_events")),
    h(
      "p.quiet.footnote",
      t("advisory"),
      " ",
      report.models.length > 0 &&
        t("models_used", { models: report.models.map(modelName).join(t("comma")) }),
    ),
  ];
}

export function shift(site, kept) {
  const [paper, tools] = [h(".sheet"), h(".tools")];
  const query = {
    hours: Number(setting("shift_hours") ?? 12),
    start_hour: Number(setting("shift_start_hour") ?? 6),
  };
  let now;
  kept.atS ??= null; // a time in the shift that is shown; null follows the present

  async function load() {
    const report = await get("api/shift", {
      ...query,
      ...(kept.atS !== null && { at_s: kept.atS }),
    });
    const strips = report.drives
      .filter((part) => part.to_bored_m > part.from_bored_m)
      .map(async (part) => ({
        part,
        ground: await loadGround(part.from_bored_m, part.to_bored_m, part.drive),
      }));
    return { report, strips: await Promise.all(strips) };
  }
  const stored = new Resource(load, () =>
    show(paper, stored.error ? h("p", failure(stored.error)) : sheet(stored.value, site)),
  );
  const refresh = () =>
    now &&
    stored.want(
      `${Object.values(query)} ${kept.atS} ${storedKey(now)} ${Math.floor(performance.now() / REFRESH_MS)}`,
    );

  function change(name, value) {
    query[name] = value;
    setting(`shift_${name}`, value);
    showTools();
    refresh();
  }

  /** From the middle of a shift, so that other lengths and starts keep to its date. */
  function step(shifts) {
    const report = stored.value?.report;
    if (!report) return;
    const lengthS = 3600 * query.hours;
    const middleS = (report.from_s + report.to_s) / 2;
    const ahead = kept.atS === null ? 0 : Math.floor((kept.atS - report.from_s) / lengthS); // of a slow answer
    kept.atS = middleS + (shifts + ahead) * lengthS;
    if (kept.atS + lengthS / 2 > now.time_s) kept.atS = null;
    showTools();
    refresh();
  }

  function showTools() {
    const nextLength = LENGTHS_H[(LENGTHS_H.indexOf(query.hours) + 1) % LENGTHS_H.length];
    tools.replaceChildren(
      button(t("shift_before"), () => step(-1), { id: "shift_before" }),
      button(t("shift_after"), () => step(1), {
        id: "shift_after",
        disabled: kept.atS === null ? "" : null,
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

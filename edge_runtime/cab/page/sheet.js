// One shift on one page. This is what prints.

import { noteLine } from "./detail.js";
import { eventRows } from "./diagnostics.js";
import { h } from "./dom.js";
import {
  NO_VALUE,
  causeName,
  duration,
  modelName,
  number,
  percent,
  stretch,
  surveyWords,
  time,
} from "./format.js";
import { holds } from "./ground.js";
import { drawStrip, legend } from "./strip.js";
import { chooseTracks } from "./tracks.js";
import { t, tell } from "./words.js";

const PHASES = ["steady", "ramp_up", "regrip", "free_push", "free_spin", "stalled", "idle"];
const UNKNOWN_PHASES = ["unknown", "unrecorded"];
const CLOCK_SET_AFTER_S = 1e9;
const UNRECORDED_SHARE = 0.005; // from which the utilisation is only "at least", as in the ground report
const STRIPS_HEIGHT = 440; // of all together
const TRACK_HEIGHT = 55;

const metres = (length) => `${length.toFixed(1)} m`;
const orNone = (rows) => (rows.length ? rows : h("p.quiet", t("none")));

/** From pairs of a name and its seconds. */
function timeTable(id, pairs) {
  const totalS = pairs.reduce((sum, [, seconds]) => sum + seconds, 0);
  const rows = pairs
    .filter(([, seconds]) => seconds >= 1)
    .map(([name, seconds]) => {
      const bar = h("i");
      bar.style.width = `${(100 * seconds) / totalS}%`;
      const numbers = [duration(seconds), percent(seconds / totalS)];
      return h(
        "tr",
        h("td", name),
        h("td.bar", bar),
        numbers.map((one) => h("td.number", one)),
      );
    });
  return h(`table.${id}`, rows);
}

function timeTables({ phase_s, hours_by_cause }) {
  const { boring, cycle, unexplained, unrecorded, ...caused } = hours_by_cause;
  const ranked = Object.entries({ ...caused, unexplained }).sort((a, b) => b[1] - a[1]);
  const causes = [...Object.entries({ boring, cycle }), ...ranked, ["unrecorded", unrecorded]];
  const byCause = causes.map(([name, hours]) => [causeName(name), 3600 * hours]);
  const byPhase = [...PHASES, ...UNKNOWN_PHASES].map((one) => [t(`phase.${one}`), phase_s[one] ?? 0]);
  return h(
    ".columns",
    h("", h("h2", t("time_by_cause")), timeTable("by-cause", byCause)),
    h("", h("h2", t("time_by_phase")), timeTable("phases", byPhase)),
  );
}

function stripFigure({ part, ground }, title, height, site) {
  const tracks = chooseTracks(holds(ground), ground.targets, Math.floor(height / TRACK_HEIGHT) - 1);
  const view = { fromM: part.from_bored_m, toM: part.to_bored_m, width: 940, height, rem: 15 };
  return h(
    "figure",
    h(".key", h("h2", title), legend(ground, tracks)),
    drawStrip({ ...view, site, titled: true, ground, tracks }),
  );
}

function remarks(report) {
  const passed = (key, { length_m, from_s, to_s }) =>
    t(key, { length: metres(length_m), from: time(from_s), to: time(to_s) });
  const isOwn = (gap) => gap.from_s >= report.from_s && gap.to_s < report.to_s;
  const surveys = report.drives.flatMap((part) => part.corrections);
  return [
    ...report.unrecorded.map((gap) => passed(isOwn(gap) ? "unrecorded.own" : "unrecorded", gap)),
    ...report.walked.map((walk) => passed("walked", walk)),
    ...surveys.map((survey) => `${time(survey.time_s)} ${surveyWords(survey)}`),
  ];
}

function figures(report, ofDrive) {
  const figure = (name, value) => h(".field", h("small", t(name)), h("b", { id: name }, value));
  const chainages = report.drives.map((part) =>
    h(
      "p",
      ofDrive(part) && h("small", `${ofDrive(part)}${metres(part.recorded_m)} `),
      part.from_m == null || !report.bored_known ? NO_VALUE : stretch(part.from_m, part.to_m),
    ),
  );
  const ifKnown = (value) => (report.bored_known ? value : t("phase.unknown"));
  const hours = report.hours_by_cause;
  const shiftH = (report.to_s - report.from_s) / 3600;
  const atLeast = hours.unrecorded >= UNRECORDED_SHARE * shiftH ? "≥ " : "";
  return h(
    ".figures",
    figure("shift_bored", ifKnown(metres(report.bored_m))),
    figure("shift_chainage", chainages),
    figure("shift_boring", ifKnown(duration(3600 * hours.boring))),
    figure("utilisation", ifKnown(atLeast + percent(report.boring_share))),
  );
}

export function sheet({ report, strips }, site) {
  const ofDrive = (part) => (report.drives.length > 1 ? `${t("drive", part)} · ` : "");
  const warnings = report.warnings.map((found) =>
    h("p", h("b", t(`flag.${found.flag}`)), " ", ofDrive(found), stretch(found.from_m, found.to_m)),
  );
  const drawn = strips.filter(({ ground }) => ground.rows.length);
  const height = Math.max(STRIPS_HEIGHT / drawn.length, 3 * TRACK_HEIGHT);
  const sinceM = report.since_cutters_m;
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
    figures(report, ofDrive),
    remarks(report).map((words) => h("p.apart", words)),
    timeTables(report),
    h(
      ".columns",
      h("", h("h2", t("ground_warnings")), orNone(warnings)),
      h(
        "",
        h("h2", t("view.notes")),
        orNone(report.notes.filter((note) => note.kind !== "stop").map(noteLine)),
        sinceM != null && h("p.quiet", t("since_cutters", { length: number(Math.floor(sinceM)) })),
      ),
    ),
    drawn.map((strip) => stripFigure(strip, ofDrive(strip.part) + t("strip"), height, site)),
    h("h2", t("machine_warnings")),
    h(".events", orNone(eventRows(report.events, tell))),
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

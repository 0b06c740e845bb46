import { named, t } from "./words.js";

export const NO_VALUE = "—";

export function number(value) {
  if (value == null) return NO_VALUE;
  const text =
    Math.abs(value) >= 10000 ? value.toLocaleString("en").replaceAll(",", "\u202f") : `${value}`;
  return text.replace("-", "−");
}

export const signed = (value) => (value > 0 ? "+" : "") + number(value + 0);
/** Estimates come rounded to two digits, and 3.0 must not lose its second. */
export const estimate = (value) =>
  Number.isInteger(value) && Math.abs(value) < 10 ? `${number(value)}.0` : number(value);
export const range = (low, high) => `${estimate(low)}–${estimate(high)}`;
export const percent = (share) => `${Math.round(100 * share)}\u202f%`;
export const unit = (name) => named(`unit.${name}`, "");
export const label = (name) => named(`name.${name}`, name);

/** 12034.5 is written 12+034.50. */
export function chainage(metres, decimals = 2) {
  if (metres == null) return NO_VALUE;
  const [whole, fraction] = Math.abs(metres).toFixed(decimals).split(".");
  const digits = whole.padStart(4, "0");
  const text = `${digits.slice(0, -3)}+${digits.slice(-3)}${fraction ? `.${fraction}` : ""}`;
  return metres < 0 ? `−${text}` : text;
}

export function stretch(fromM, toM, decimals = 1) {
  const ends = fromM === toM ? [fromM] : [fromM, toM];
  return ends.map((end) => chainage(end, decimals)).join(" – ");
}

export function duration(seconds) {
  if (seconds < 90) return t("seconds", { n: Math.round(seconds) });
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return t("minutes", { n: minutes });
  return t("hours", { n: Math.floor(minutes / 60), minutes: minutes % 60 });
}

let clock;

export function setTimeZone(timeZone) {
  // Swedish dates are written 2024-03-01 18:05, which reads the same in every language.
  clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
}

export const time = (seconds) =>
  seconds == null || Math.abs(seconds) > 1e11 ? NO_VALUE : clock.format(seconds * 1000);

export function noteTitle(note) {
  const count = note.cutters && `(${note.cutters})`;
  return [t(`note.${note.kind}`), note.rock_class, count].filter(Boolean).join(" ");
}

export const causeName = (cause) => named(`cause.${cause}`, cause);
export const hourAndMinute = (seconds) => time(seconds).slice(-5);

export const surveyWords = ({ from_m, to_m }) =>
  t("correction", {
    step: signed(Number((to_m - from_m).toFixed(1))),
    from: chainage(from_m, 1),
    to: chainage(to_m, 1),
  });

export const noteTime = (note) => time(note.time_s) + (note.replaces ? ` · ${t("corrected")}` : "");

/** A serial is the time when the model was signed, in milliseconds. The starter's is 0. */
export const modelName = (serial) =>
  serial === "0" ? t("title.starter") : t("model_made", { time: time(serial / 1000) });

export const withheldReason = (why) => named(`withheld.${why.code}`, why.text);
/** A short piece may lack a reading of a sensor that is sound. */
export const fallbackReason = (metre) =>
  t(metre.covered_m < 0.5 ? "why.fallback.short" : "why.fallback");
export const failure = (error) => named(`error.${error.code ?? "no_answer"}`, error.message);

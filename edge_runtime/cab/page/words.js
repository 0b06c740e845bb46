// All languages are loaded at the start, so the page can be switched while the service is down.

import { get } from "./api.js";

const books = {};
let eventsZh = {};
export let language = "en";

export async function loadWords() {
  const names = ["en", "zh", "events-zh"];
  [books.en, books.zh, eventsZh] = await Promise.all(names.map((name) => get(`${name}.json`)));
}

export function setLanguage(chosen) {
  language = chosen in books ? chosen : "en";
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
}

const fillIn = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);

export const t = (key, values = {}) => fillIn(books[language][key], values);

/** For keys made of a name that a site or a later release may have added. */
export const named = (key, otherwise) => books[language][key] ?? otherwise;

const slots = (template) => [...template.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);

/** Null where the event lacks something that the template needs. */
function filledWith(template, details) {
  if (!template || slots(template).some((name) => details[name] == null)) return null;
  const plain = (value) => (typeof value === "number" ? plainNumber(value) : value);
  const entries = Object.entries(details).map(([name, value]) => [name, plain(value)]);
  return fillIn(template, Object.fromEntries(entries));
}

const plainNumber = (value) =>
  value.toLocaleString("en", { useGrouping: false, maximumFractionDigits: 2 });

/** A cause is often the system's own phrase, such as "Connection refused". */
const causeInChinese = (cause) =>
  Object.entries(eventsZh)
    .filter(([key]) => key.startsWith("cause."))
    .reduce((said, [key, words]) => said.replace(key.slice(6), words), `${cause}`);

function inChinese({ code, text, details }) {
  const values = { text, ...details, cause: details.cause && causeInChinese(details.cause) };
  const [, mistake, fitting] = `${details.mistake}`.match(/(\S*) ?(.*)/);
  values.mistake = filledWith(eventsZh[`mistake.${mistake}`], { fitting });
  if (code === "source_lost") {
    const fault = inChinese({ code: details.reason, details }); // it names the keys of [plc]
    values.fault = fault?.replace(/(?<![\w/.-])plc\.(?=[a-z])/g, () => `sources.${details.source}.`);
  }
  return filledWith(eventsZh[`${code}.${details.reason}`] ?? eventsZh[code], values) ?? text;
}

/** The event's own English text is the last resort. */
export const tell = (event) => (language === "zh" ? inChinese(event) : event.text);

/** For whoever must mend it: with the cause, where the event's words leave that out. */
export function inFull(event) {
  const { cause } = event.details;
  const [words, why] = [tell(event), language === "zh" ? causeInChinese(cause) : cause];
  return cause && !words.includes(why) && !event.text.includes(cause) ? `${words} (${why})` : words;
}

/** For the operator, who has no use for a path, a key or a command. Diagnostics has those. */
export function brief(event) {
  const { code, details } = event;
  if (/^(usb|model|baseline)_/.test(code) && !named(`brief.${code}`)) return tell(event);
  const general = details.roles ? "brief.channel" : "brief.other";
  const templates = [`brief.${code}`, general].map((key) => filledWith(named(key), details));
  return templates.find(Boolean) ?? t("brief.other");
}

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

/** The event's own English text is the last resort. */
export function tell(event) {
  const { code, details } = event;
  const template = eventsZh[`${code}.${details.reason}`] ?? eventsZh[code];
  if (language === "en" || !template) return event.text;
  const values = { text: event.text };
  for (const [name, value] of Object.entries(details)) {
    values[name] = typeof value === "number" ? Number(value.toFixed(2)) : value;
  }
  // A cause is often the system's own phrase, such as "Connection refused".
  for (const [key, words] of Object.entries(eventsZh)) {
    if (key.startsWith("cause.")) values.cause &&= `${values.cause}`.replace(key.slice(6), words);
  }
  const whole = [...template.matchAll(/\{(\w+)\}/g)].every(([, name]) => values[name] != null);
  return whole ? fillIn(template, values) : event.text;
}

// A note by touch. Every value can be set with buttons alone; a keyboard is only quicker.

import { button, h, show } from "./dom.js";
import { chainage, number, signed, stretch, time } from "./format.js";
import { t } from "./words.js";

const ROMAN = ["I", "II", "III", "IV", "V"];
const STEPS_M = [0.1, 1, 10];
const KEYS = [[..."123456−"], [..."7890+.⌫"]];
const USUAL_MAPPING_M = 10;
// Beyond these, a slip of one digit is likelier than not.
const LONGEST_MAPPING_M = 50;
const FURTHEST_BEHIND_M = 200;
const LARGEST_SURVEY_M = 10;

/** Reads 12034.5, 12+034.5 and DK12+34,5. NaN for anything else. */
function readChainage(typed) {
  const plain = typed
    .normalize("NFKC")
    .replace(/\s/g, "")
    .replace(/,(?=\d\d?$)/, ".")
    .replace("−", "-");
  const [, minus, km, metres] = plain.match(/^(-?)(?:[a-z]*(\d+)\+)?(\d+(?:\.\d*)?)$/i) ?? [];
  return km && metres >= 1000 ? NaN : (minus ? -1 : 1) * (1000 * (km ?? 0) + Number(metres));
}

export function choices(name, options, chosen, choose) {
  const buttons = options.map(([value, words]) =>
    button(
      words,
      ({ currentTarget }) => {
        for (const each of buttons) each.setAttribute("aria-pressed", each === currentTarget);
        choose(value);
      },
      { "aria-pressed": value === chosen, [`data-${name}`]: value },
    ),
  );
  return h(".tools", buttons);
}

/** It follows `offer()` until it is touched. What was typed is then kept in `draft[name]`. */
function chainageField(name, title, draft, offer, changed, withKeypad) {
  const input = h("input", { id: name, inputmode: "decimal", autocomplete: "off", maxlength: 20 });
  let offeredM;
  const read = () => (name in draft ? readChainage(draft[name]) : (offeredM ?? NaN));
  function follow() {
    if (name in draft || document.activeElement === input) return;
    offeredM = offer();
    input.value = offeredM == null ? "" : chainage(offeredM, 1);
  }
  function type(text) {
    draft[name] = text;
    changed();
  }
  const step = (byM) =>
    button(`${byM > 0 ? "+" : "−"}${Math.abs(byM)}`, () => {
      if (!Number.isNaN(read())) type((input.value = chainage(read() + byM, 1)));
    });
  const back = (steps) => steps.map((byM) => step(-byM)).reverse();
  function press(sign) {
    const typed = sign === "⌫" ? input.value.slice(0, -1) : (draft[name] ?? "") + sign;
    type((input.value = typed.slice(0, input.maxLength)));
  }
  const key = (sign) => button(sign, () => press(sign), { "data-key": sign });
  input.value = draft[name] ?? "";
  input.addEventListener("input", () => type(input.value));
  const element = h(
    ".entry",
    h("label", { for: name }, title),
    h(".stepper", back(STEPS_M), input, STEPS_M.map(step)),
    withKeypad && KEYS.map((signs) => h(".tools", signs.map(key))),
  );
  return { element, read, follow };
}

/** It may be left out: a guess would spoil the wear figures. */
function cutterCount(draft) {
  const shown = h("p", { id: "cutters" });
  const follow = () => show(shown, h("small", t("how_many")), h("b", number(draft.cutters)));
  function add(by) {
    draft.cutters = Math.max((draft.cutters ?? 0) + by, 0) || null;
    follow();
  }
  const step = (by) => button(signed(by), () => add(by), { "data-cutters": by });
  return { element: h(".stepper", [-5, -1].map(step), shown, [1, 5].map(step)), follow };
}

function remarkAndTime(draft, known) {
  const about = { placeholder: t("remark"), "aria-label": t("remark") };
  const remark = h("input", { id: "text", maxlength: 500, autocomplete: "off", ...about });
  remark.value = draft.text ?? "";
  remark.addEventListener("input", () => (draft.text = remark.value));
  const when = h("p", { id: "when" });
  const timeS = () => draft.time_s ?? draft.editing?.time_s;
  const follow = () => show(when, h("small", t("when")), timeS() ? time(timeS()) : t("just_now"));
  const step = (hours) => () => {
    const nowS = known().timeS;
    if (nowS != null) draft.time_s = Math.min((timeS() ?? nowS) + 3600 * hours, nowS);
    follow();
  };
  const element = h(
    ".stepper.remark",
    remark,
    button(t("hour_earlier"), step(-1), { id: "hour_earlier" }),
    when,
    button(t("hour_later"), step(1), { id: "hour_later" }),
  );
  return { element, follow };
}

/** A mapping goes on from the last one, up to where the geologist usually stands. */
function usualStretch({ faceM, notes }, { forward, mapping_lag_m }) {
  if (faceM == null) return [];
  const ends = notes
    .filter((note) => note.kind === "mapping")
    .flatMap((note) => [forward * note.from_m, forward * note.to_m]);
  const face = Math.floor(forward * faceM);
  const usual = face - Math.round(mapping_lag_m ?? 0);
  const last = Math.max(...ends.filter((end) => end <= face && end > face - FURTHEST_BEHIND_M));
  const from = Number.isFinite(last) ? last : usual - USUAL_MAPPING_M;
  return [forward * from, forward * (usual > from ? usual : Math.min(from + 1, face))];
}

/**
 * The fields of `draft.kind`, which keep what is entered in `draft`.
 * `known()` gives the face's chainage, the time, the model's classes and the listed notes.
 */
export function noteFields(draft, site, known, changed) {
  const { kind, editing } = draft;
  const [isMapping, isSurvey] = [kind === "mapping", kind === "survey"];
  const same = editing?.kind === kind ? editing : null;
  const face = () => (known().faceM == null ? null : Number(known().faceM.toFixed(1)));
  const field = (name, title, offer) =>
    chainageField(name, t(title), draft, offer, changed, isSurvey || (!isMapping && face() == null));
  const ends = isMapping
    ? [
        field("from", "from", () => same?.from_m ?? usualStretch(known(), site)[0]),
        field("to", "to", () => same?.to_m ?? usualStretch(known(), site)[1]),
      ]
    : [field("from", isSurvey ? "face_is_at" : "at", () => editing?.from_m ?? face())];
  const count = kind === "cutters_changed" ? [cutterCount(draft)] : [];
  const parts = isSurvey ? ends : [...ends, ...count, remarkAndTime(draft, known)];
  const isRoman = (names) => names.every((name) => ROMAN.includes(name));
  const classes =
    isRoman(site.classes) && !isRoman(known().classes) ? known().classes : site.classes;
  const classChoices = choices(
    "class",
    classes.map((name) => [name, name]),
    draft.rock_class,
    (name) => {
      draft.rock_class = name;
      changed();
    },
  );

  function read() {
    const [from_m, to_m] = [ends[0].read(), ends.at(-1).read()];
    const rock_class = isMapping ? draft.rock_class : undefined;
    const cutters = (count.length && draft.cutters) || undefined;
    return { kind, from_m, to_m, rock_class, cutters, text: draft.text, time_s: draft.time_s };
  }

  /** What to ask before a note that may be a slip is saved. */
  function question() {
    const { from_m, to_m } = read();
    if (same?.from_m === from_m && same?.to_m === to_m) return null;
    const ask = (key, metres) => t(key, { length: number(Math.round(Math.abs(metres))) });
    const behindM = site.forward * ((face() ?? to_m) - to_m);
    if (isSurvey) return Math.abs(behindM) > LARGEST_SURVEY_M && ask("ask.survey", behindM);
    if (Math.abs(to_m - from_m) > LONGEST_MAPPING_M) return ask("ask.long", to_m - from_m);
    return behindM > FURTHEST_BEHIND_M + (site.mapping_lag_m ?? 0) && ask("ask.behind", behindM);
  }

  /** Of two mappings the later holds, and a correction keeps its original's turn. */
  function overlap() {
    const { from_m, to_m } = read();
    const { notes } = known();
    const turn = notes.findIndex((note) => note.id === editing?.id);
    for (const [place, other] of isMapping ? notes.entries() : []) {
      if (place === turn || !other.rock_class || other.rock_class === draft.rock_class) continue;
      const low = Math.max(Math.min(from_m, to_m), Math.min(other.from_m, other.to_m));
      const high = Math.min(Math.max(from_m, to_m), Math.max(other.from_m, other.to_m));
      const where = site.forward > 0 ? stretch(low, high) : stretch(high, low);
      const key = place < turn ? "overlap.under" : "overlap.over";
      if (high - low > 0.05) return t(key, { name: other.rock_class, where });
    }
    return null;
  }

  return {
    elements: [...(isMapping ? [classChoices] : []), ...parts.map((part) => part.element)],
    follow: () => parts.forEach((part) => part.follow()),
    read,
    question,
    overlap,
  };
}

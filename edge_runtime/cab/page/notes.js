// Notes by touch. Every value can be set with buttons alone; a keyboard is only quicker.

import { Refused, Resource, get, post } from "./api.js";
import { button, h, show } from "./dom.js";
import { askNow, storedKey } from "./feed.js";
import { chainage, failure, noteTitle, stretch, time } from "./format.js";
import { icon } from "./icons.js";
import { t } from "./words.js";

const KINDS = ["cutters_changed", "blocky_ground", "mapping"];
const ROMAN = ["I", "II", "III", "IV", "V"];
const STEPS_M = [-10, -1, -0.1, 0.1, 1, 10];
const USUAL_MAPPING_M = 10;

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

function chainageField(name, title, metres) {
  const input = h("input", { id: name, inputmode: "decimal", autocomplete: "off", maxlength: 20 });
  const set = (value) => (input.value = value == null ? "" : chainage(value, 1));
  const read = () => readChainage(input.value);
  const steppers = STEPS_M.map((step) =>
    button(
      `${step > 0 ? "+" : "−"}${Math.abs(step)}`,
      () => Number.isNaN(read()) || set(read() + step),
    ),
  );
  set(metres);
  const element = h(
    ".entry",
    h("label", { for: name }, title),
    h(".stepper", steppers.slice(0, 3), input, steppers.slice(3)),
  );
  return { element, read };
}

function choices(name, options, chosen, choose) {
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

export function notes(site) {
  const [form, list, outcome] = [
    h("section.panel.form"),
    h(".scroll", { id: "note-list" }),
    h("p.outcome", { role: "status" }),
  ];
  const stored = new Resource(() => get("api/notes"), showList);
  let now, editing, listed;

  /** A mapping goes on from the last one, up to where the geologist usually stands. */
  function usualStretch() {
    const faceM = now.chainage_m ?? stored.value?.last_chainage_m;
    if (faceM == null) return { faceM };
    const { forward } = site;
    const ends = (stored.value?.notes ?? [])
      .filter((note) => note.kind === "mapping")
      .flatMap((note) => [forward * note.from_m, forward * note.to_m]);
    const face = Math.floor(forward * faceM);
    const usual = face - Math.round(site.mapping_lag_m ?? 0);
    const last = Math.max(...ends.filter((end) => end <= face && end > face - 200));
    const from = Number.isFinite(last) ? last : usual - USUAL_MAPPING_M;
    return {
      faceM,
      fromM: forward * from,
      toM: forward * (usual > from ? usual : Math.min(from + 1, face)),
    };
  }

  function report(tone, words) {
    outcome.dataset.tone = tone;
    show(outcome, words && [icon(tone === "calm" ? "ok" : "warning"), words]);
  }

  async function send(note, done) {
    form.inert = true; // a glove often presses twice
    try {
      await post("api/notes", { ...note, replaces: editing?.id });
      askNow();
      edit(null);
      report("calm", done);
    } catch (error) {
      report("caution", error instanceof Refused ? failure(error) : t("error.unsure"));
    }
    form.inert = false;
  }

  function fields(kind) {
    const usual = usualStretch();
    const same = editing?.kind === kind ? editing : null;
    const isMapping = kind === "mapping";
    let rockClass = same?.rock_class;
    const classes = now.classes.every((name) => ROMAN.includes(name)) ? ROMAN : now.classes;
    const ends = isMapping
      ? [
          chainageField("from", t("from"), same?.from_m ?? usual.fromM),
          chainageField("to", t("to"), same?.to_m ?? usual.toM),
        ]
      : [chainageField("from", t("at"), editing?.from_m ?? usual.faceM)];
    const remark = h("input", {
      id: "text",
      maxlength: 500,
      autocomplete: "off",
      placeholder: t("remark"),
      "aria-label": t("remark"),
    });
    remark.value = editing?.text ?? "";

    function save() {
      const [from_m, to_m] = [ends[0].read(), ends.at(-1).read()];
      if (Number.isNaN(from_m + to_m)) return report("caution", t("error.chainage"));
      if (isMapping && !rockClass) return report("caution", t("error.no_class"));
      const note = { kind, from_m, to_m, rock_class: rockClass, text: remark.value };
      send(note, t("saved", { note: `${noteTitle(note)}, ${stretch(from_m, to_m)}` }));
    }

    const remove = () => send({ kind: "withdrawn" }, t("removed", { note: noteTitle(editing) }));
    return [
      isMapping &&
        choices(
          "class",
          classes.map((name) => [name, name]),
          rockClass,
          (name) => (rockClass = name),
        ),
      ends.map((end) => end.element),
      remark,
      h(
        ".tools.actions",
        button(t("cancel"), () => edit(null), { id: "cancel" }),
        editing && button(t("remove"), remove, { id: "remove" }),
        button(t(editing ? "save_correction" : "save"), save, { id: "save", class: "primary" }),
      ),
    ];
  }

  function edit(note) {
    editing = note;
    report("calm", "");
    if (!site.may_write)
      return form.replaceChildren(h("h2", t("view.notes")), h("p", t("error.read_only")));
    const rest = h(".fields", h("p.quiet", t("notes_help")));
    function chooseKind(kind) {
      report("calm", "");
      rest.replaceChildren(...fields(kind).flat().filter(Boolean));
    }
    const kinds = choices(
      "kind",
      KINDS.map((kind) => [kind, t(`note.${kind}`)]),
      note?.kind,
      chooseKind,
    );
    form.replaceChildren(
      h(".heading", h("h2", t(note ? "correct_note" : "new_note")), outcome),
      kinds,
      rest,
    );
    if (note) chooseKind(note.kind);
  }

  function showList() {
    if (stored.error) {
      listed = null;
      return show(list, h("p", failure(stored.error)));
    }
    if (JSON.stringify(stored.value.notes) === listed) return;
    listed = JSON.stringify(stored.value.notes);
    const rows = stored.value.notes.map((note) =>
      h(
        ".note",
        h(
          "",
          h("b", noteTitle(note)),
          h("p", stretch(note.from_m, note.to_m)),
          note.text && h("p.typed", note.text),
          h("small", time(note.time_s)),
        ),
        site.may_write && button(t("correct"), () => edit(note)),
      ),
    );
    list.replaceChildren(...(rows.length ? rows : [h("p.quiet", t("no_notes"))]));
  }

  return {
    element: h(".notes", form, h("section.panel", h("h2", t("latest_notes")), list)),
    update(latest) {
      const first = !now;
      now = latest;
      if (first) edit(null);
      stored.want(storedKey(now));
    },
  };
}

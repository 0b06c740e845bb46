// Entering, correcting and removing notes.

import { Refused, Resource, get, post } from "./api.js";
import { button, h, show } from "./dom.js";
import { askNow, storedKey } from "./feed.js";
import { chainage, failure, noteTime, noteTitle, stretch, time } from "./format.js";
import { icon } from "./icons.js";
import { choices, noteFields } from "./note-form.js";
import { t } from "./words.js";

const KINDS = ["cutters_changed", "blocky_ground", "mapping"];

let draft = {}; // outlives the view, so that a look at History loses nothing

const hasPlace = (note) => note.kind !== "stop"; // stops have a view of their own
const described = (note) => `${noteTitle(note)}, ${stretch(note.from_m, note.to_m)}`;

export function notes(site) {
  const [form, list, outcome, actions] = [
    h("section.panel.form"),
    h(".scroll", { id: "note-list" }),
    h("p.outcome", { role: "status" }),
    h(".tools.actions"),
  ];
  const stored = new Resource(() => get("api/notes"), follow);
  let now, fields, listed;
  let said = null; // stays until the form is touched

  const known = () => ({
    faceM: now.unconfirmed_m ?? now.chainage_m ?? stored.value?.face_m,
    timeS: now.time_s,
    classes: now.classes,
    notes: stored.value?.notes ?? [],
  });

  function follow() {
    fields?.follow();
    const [tone, words] = said ?? ["caution", fields?.overlap()];
    outcome.dataset.tone = words ? tone : "calm";
    show(outcome, words ? [icon(tone === "calm" ? "ok" : "warning"), words] : null);
    showList();
  }

  function report(tone, words) {
    said = [tone, words];
    follow();
  }

  async function send(path, body, done, undoes) {
    form.inert = list.inert = true; // a glove often presses twice
    try {
      const { id } = await post(path, body);
      open({}, undoes && { ...undoes, id });
      report("calm", done);
      stored.want(null); // an entered chainage is no new revision
    } catch (error) {
      showActions();
      report("caution", error instanceof Refused ? failure(error) : t("error.unsure"));
    }
    askNow();
    form.inert = list.inert = false;
  }

  function save(sure) {
    const note = { ...fields.read(), replaces: draft.editing?.id };
    if (Number.isNaN(note.from_m + note.to_m)) return report("caution", t("error.chainage"));
    if (note.kind === "mapping" && !note.rock_class) return report("caution", t("error.no_class"));
    const question = !sure && fields.question();
    if (question) {
      showActions(true);
      report("caution", question);
    } else if (note.kind === "survey") {
      const done = t("face_entered", { chainage: chainage(note.from_m, 1) });
      send("api/chainage", { chainage_m: note.from_m }, done);
    } else send("api/notes", note, t("saved", { note: described(note) }));
  }

  function remove() {
    const note = draft.editing;
    const done = t("removed", { note: described(note) });
    send("api/notes", { kind: "withdrawn", replaces: note.id }, done, note);
  }

  /** `id` is that of the removal. */
  function restore({ id, kind, from_m, to_m, rock_class, cutters, text }) {
    const note = { kind, from_m, to_m, rock_class, cutters, text, replaces: id };
    send("api/notes", note, t("restored", { note: described(note) }));
  }

  /** Nothing that does harm lies next to Save, or under a finger that has just pressed it. */
  function showActions(asking) {
    const saves = { id: "save", class: asking ? null : "primary", disabled: asking ? "" : null };
    const buttons = [
      asking && button(t("sure"), () => save(true), { id: "sure", class: "primary" }),
      !asking && draft.editing && button(t("remove"), remove, { id: "remove" }),
      button(t("cancel"), () => open({}), { id: "cancel" }),
      button(t(draft.editing ? "save_correction" : "save"), () => save(false), saves),
    ];
    show(actions, buttons);
  }

  function touched() {
    said = null;
    showActions();
    follow();
  }

  function open(opened, removed) {
    [draft, fields] = [opened, null];
    if (!site.may_write)
      return form.replaceChildren(h("h2", t("view.notes")), h("p", t("error.read_only")));
    const rest = h(
      ".fields",
      h("p.quiet", t("notes_help")),
      removed && button(t("undo"), () => restore(removed), { id: "undo" }),
    );
    function chooseKind(kind) {
      if (kind !== draft.kind) for (const name of ["from", "to"]) delete draft[name];
      draft.kind = kind;
      fields = noteFields(draft, site, known, touched);
      rest.replaceChildren(...fields.elements, actions);
      touched();
    }
    const kinds = site.takes_chainage && !draft.editing ? [...KINDS, "survey"] : KINDS;
    form.replaceChildren(
      h(".heading", h("h2", t(draft.editing ? "correct_note" : "new_note")), outcome),
      choices(
        "kind",
        kinds.map((kind) => [kind, t(`note.${kind}`)]),
        draft.kind,
        chooseKind,
      ),
      rest,
    );
    if (draft.kind) chooseKind(draft.kind);
    else touched();
  }

  function row(selector, note, more, label, action) {
    return h(
      selector,
      h(
        "",
        h("b", noteTitle(note)),
        h("p", stretch(note.from_m, note.to_m)),
        note.text && h("p.typed", note.text),
        more,
      ),
      site.may_write && button(t(label), action),
    );
  }

  function showList() {
    const shown = stored.error ?? stored.value;
    const key = stored.error ? null : JSON.stringify([shown?.notes, shown?.removed, shown?.surveys]);
    if (!shown || (key && key === listed)) return;
    listed = key;
    if (stored.error) return show(list, h("p", failure(stored.error)));
    const notes = shown.notes.filter(hasPlace).map((note) => {
      const { kind, rock_class, cutters, text } = note;
      const lost = note.overridden.map((piece) => {
        const where = stretch(piece.from_m, piece.to_m);
        return h("p.overridden", t("overridden", { name: piece.rock_class, where }));
      });
      const correct = () => open({ editing: note, kind, rock_class, cutters, text });
      const more = [lost, h("small", noteTime(note))];
      return { atS: note.entered_s, element: row(".note", note, more, "correct", correct) };
    });
    for (const survey of shown.surveys) {
      const words = [h("b", t("legend.correction")), h("p", stretch(survey.from_m, survey.to_m))];
      const element = h(".survey", words, h("small", time(survey.time_s)));
      const place = notes.findIndex(({ atS }) => atS < survey.time_s);
      notes.splice(place < 0 ? notes.length : place, 0, { atS: survey.time_s, element });
    }
    const rows = notes.map(({ element }) => element);
    const removed = shown.removed
      .filter(hasPlace)
      .map((note) => row(".removed", note, null, "restore", () => restore(note)));
    list.replaceChildren(
      ...(rows.length ? rows : [h("p.quiet", t("no_notes"))]),
      ...(removed.length ? [h("h2", t("removed_notes")), ...removed] : []),
    );
  }

  const offsetM = ({ chainage_m, bored_m }) => Math.round(chainage_m - site.forward * bored_m);

  return {
    element: h(".notes", form, h("section.panel", h("h2", t("latest_notes")), list)),
    update(latest) {
      const first = !now;
      now = latest;
      if (first) open(draft);
      stored.want(`${storedKey(now)} ${now.chainage_m == null ? now.bored_m : offsetM(now)}`);
      follow();
    },
  };
}

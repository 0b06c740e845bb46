// The shift report: which shift is shown.

import { Resource, get } from "./api.js";
import { button, h, show } from "./dom.js";
import { storedKey } from "./feed.js";
import { failure } from "./format.js";
import { loadGround, withoutGroups } from "./ground.js";
import { setting, shiftPattern } from "./settings.js";
import { sheet } from "./sheet.js";
import { t } from "./words.js";

const LENGTHS_H = [12, 8, 24];
const REFRESH_MS = 30000;

export function shift(site, kept) {
  const [paper, tools] = [h(".sheet"), h(".tools")];
  const query = shiftPattern();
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
        ground: withoutGroups(await loadGround(part.from_bored_m, part.to_bored_m, part.drive)),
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

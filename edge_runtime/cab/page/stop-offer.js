// Once a stop has lasted, the overview offers its causes. It takes its room from the strip log,
// never from a warning, and stays away once it is answered or declined.

import { Resource, get, post } from "./api.js";
import { button, h, show } from "./dom.js";
import { askNow, storedKey } from "./feed.js";
import { causeName, duration, failure } from "./format.js";
import { t } from "./words.js";

const ASK_EVERY_S = 20;
const CUTTING = ["steady", "ramp_up"];
const COLUMNS = 6;
const ROW_REM = 4.3;

let declinedS; // the start of that stop; it outlives the view

/** The cause is of the whole stop, or replaces the one that this part of it has. */
export const giveCause = ({ from_s, note }, cause) =>
  post("api/notes", { kind: "stop", cause, ...(note ? { replaces: note } : { time_s: from_s + 1 }) });

export function stopOffer(site, redraw) {
  const element = h(".offer");
  const stored = new Resource(() => get("api/stop"), redraw);
  let problem;

  async function answer(cause) {
    element.inert = true; // a glove often presses twice
    try {
      const { id } = await giveCause(stored.value, cause);
      [stored.value, problem] = [{ ...stored.value, cause, note: id }, null];
    } catch (error) {
      problem = failure(error);
    }
    element.inert = false;
    askNow();
    redraw();
  }

  function decline() {
    declinedS = stored.value.from_s;
    redraw();
  }

  function contents(stop, now, roomRem) {
    const length = duration(now.time_s - stop.from_s);
    if (stop.cause) {
      const words = t("stop.caused", { length, cause: causeName(stop.cause) });
      return roomRem > 2 && h(".notice", { "data-tone": "calm" }, h("p", words));
    }
    const fits = Math.ceil((site.causes.length + 2) / COLUMNS) * ROW_REM <= roomRem;
    if (!site.may_write || stop.from_s === declinedS || roomRem < ROW_REM) return null;
    return h(
      "",
      h("p", problem ? h("small", problem) : [h("small", length), h("b", t("stop.why"))]),
      fits
        ? site.causes.map((cause) =>
            button(causeName(cause), () => answer(cause), { "data-cause": cause }),
          )
        : button(t("stop.choose"), () => (location.hash = "stops")),
      button(t("stop.not_now"), decline, { id: "not_now" }),
    );
  }

  return {
    element,
    update(now) {
      if (CUTTING.includes(now.phase) || now.time_s == null) stored.value = null;
      else stored.want(`${storedKey(now)} ${Math.floor(now.time_s / ASK_EVERY_S)}`);
    },
    show: (now, roomRem) =>
      show(element, stored.value && now.time_s != null && contents(stored.value, now, roomRem)),
  };
}

// The whole drive. Only what is in view, and as much again on each side, is ever fetched.

import { Resource, get } from "./api.js";
import { metreDetail } from "./detail.js";
import { button, h, remPx, show } from "./dom.js";
import { storedKey } from "./feed.js";
import { failure } from "./format.js";
import { listenForGestures } from "./gestures.js";
import { NO_GROUND, holds, loadGround } from "./ground.js";
import { icon } from "./icons.js";
import { drawStrip, legend, plotEdges } from "./strip.js";
import { chooseTracks } from "./tracks.js";
import { t } from "./words.js";

const SHORTEST_M = 10;
const LATEST_M = 100;

export function history(site, kept) {
  const [key, plot, detail] = [h(".key"), h(".plot"), h(".scroll", { id: "metre" })];
  let now;
  let spanM = Infinity;
  let endM = Infinity; // Infinity follows the face
  let pick = { near_m: 1e9, step: 0 };
  kept.earlier ??= null; // a drive that has ended, with its length
  let stepped = false;

  const lengthM = () => Math.max((kept.earlier ?? now).bored_m, SHORTEST_M);
  function inView() {
    const span = Math.min(spanM, lengthM());
    const toM = Math.max(Math.min(endM, lengthM()), span);
    return [toM - span, toM];
  }
  const stored = new Resource(() => {
    const [fromM, toM] = inView();
    const ends = [Math.max(2 * fromM - toM, 0), Math.min(2 * toM - fromM, lengthM() + 1)];
    return loadGround(...ends, kept.earlier?.drive);
  }, draw);
  const picked = new Resource(
    () => get("api/metre", { ...pick, ...(kept.earlier && { drive: kept.earlier.drive }) }),
    keepPickedInView,
  );
  const drives = new Resource(() => get("api/drives"), draw);

  function keepPickedInView() {
    const [fromM, toM] = inView();
    const { start_m, bored_m } = (stepped && picked.value) || {};
    stepped = false;
    if (start_m < fromM || bored_m > toM) look(toM - fromM, bored_m + (toM - fromM) / 2);
    else draw();
  }

  function openDriveBefore() {
    const place = drives.value.findIndex(({ drive }) => drive === kept.earlier?.drive);
    kept.earlier = place === 0 ? null : drives.value.at(place - 1);
    pick = { near_m: 1e9, step: 0 };
    look(Infinity, Infinity);
  }

  function look(span, end) {
    spanM = span >= lengthM() ? Infinity : Math.max(span, SHORTEST_M);
    endM = end >= lengthM() ? Infinity : end;
    refresh();
  }

  /** The share of the view's width that lies left of this pixel. */
  function shareAt(x) {
    const [left, right] = plotEdges(plot.clientWidth, remPx());
    return (x - left) / (right - left);
  }

  function zoom(factor, share) {
    const [fromM, toM] = inView();
    const span = Math.max((toM - fromM) * factor, SHORTEST_M);
    look(span, fromM + share * (toM - fromM) + (1 - share) * span);
  }

  function zoomOnPicked(factor) {
    const [fromM, toM] = inView();
    const share = (picked.value?.bored_m - fromM) / (toM - fromM);
    zoom(factor, share >= 0 && share <= 1 ? (endM === Infinity && share > 0.95 ? 1 : share) : 0.5);
  }

  function pan(share) {
    const [fromM, toM] = inView();
    look(toM - fromM, toM + share * (toM - fromM));
  }

  function choose(nearM, step) {
    [pick, stepped] = [{ near_m: nearM, step }, step !== 0];
    refresh();
  }

  function refresh() {
    if (!now) return;
    const key = `${kept.earlier?.drive} ${storedKey(now)}`;
    stored.want(`${key} ${inView().map(Math.round)}`);
    picked.want(`${key} ${pick.near_m} ${pick.step}`);
    drives.want(storedKey(now));
    draw();
  }

  let drawnKey = [];
  function draw() {
    const ground = stored.value ?? NO_GROUND;
    const tracks = chooseTracks(holds(ground), ground.targets);
    driveButton.hidden = !(drives.value?.length > 1);
    driveButton.setAttribute("aria-pressed", kept.earlier !== null);
    show(driveButton, t("drive", kept.earlier ?? drives.value?.at(-1) ?? { drive: "" }));
    const [fromM, toM] = inView();
    const problem = stored.error && h("b", failure(stored.error));
    show(
      key,
      h("h2", t("in_view", { length: Math.round(toM - fromM) })),
      problem || legend(ground, tracks),
    );
    show(detail, picked.value ? metreDetail(picked.value) : h("p.quiet", t("no_metres")));
    const [width, height] = [plot.clientWidth, plot.clientHeight];
    const wanted = [ground, picked.value, fromM.toFixed(1), toM.toFixed(1), width, height];
    if (!width || wanted.every((part, i) => part === drawnKey[i])) return;
    drawnKey = wanted;
    const selected = picked.value && [picked.value.start_m, picked.value.bored_m];
    const view = {
      fromM,
      toM,
      width,
      height,
      rem: remPx(),
      site,
      titled: true,
      toFace: !kept.earlier,
    };
    plot.replaceChildren(drawStrip({ ...view, ground, tracks, selected }));
  }

  listenForGestures(plot, {
    pan: (px) => pan(shareAt(0) - shareAt(px)),
    zoom: (factor, x) => zoom(factor, shareAt(x)),
    tap(x) {
      const [fromM, toM] = inView();
      choose(fromM + shareAt(x) * (toM - fromM), 0);
    },
  });

  const shaped = (shape, name, action) =>
    button(icon(shape), action, { "aria-label": t(name), id: name });
  const stepTo = (step) => () => picked.value && choose(picked.value.bored_m, step);
  const driveButton = button("", openDriveBefore, { id: "drive", hidden: "" });
  const tools = h(
    ".tools",
    shaped("left", "pan_back", () => pan(-0.5)),
    shaped("right", "pan_on", () => pan(0.5)),
    shaped("minus", "zoom_out", () => zoomOnPicked(2.5)),
    shaped("plus", "zoom_in", () => zoomOnPicked(0.4)),
    button(t("whole_drive"), () => look(Infinity, Infinity), { id: "whole_drive" }),
    button(t("latest"), () => look(LATEST_M, Infinity), { id: "latest" }),
    driveButton,
  );
  const stepper = h(
    ".tools",
    button(t("metre_before"), stepTo(-1), { id: "metre_before" }),
    button(t("metre_after"), stepTo(1), { id: "metre_after" }),
  );

  return {
    element: h(
      ".history",
      h("section.panel", key, plot),
      h("section.panel", detail),
      tools,
      stepper,
    ),
    update(latest) {
      now = latest;
      refresh();
    },
  };
}

// Each state has a shape of its own, so none is told by colour alone.

import { svg } from "./dom.js";

const RING = "M12 2.5a9.5 9.5 0 1 0 0 19 9.5 9.5 0 0 0 0-19z";
const TRIANGLE = "M12 3 22.5 21h-21z";
const OCTAGON = "M8 2.5h8L21.5 8v8L16 21.5H8L2.5 16V8z";
const BOX = "M12 2.5 20.5 7v10L12 21.5 3.5 17V7z";
const PATHS = {
  steady: "M3 12h18m-7-7 7 7-7 7",
  harder: "M5 19 19 5M8 5h11v11",
  softer: "M5 5l14 14M8 19h11V8",
  ok: "M4 12.5l5.5 5.5L20 6.5",
  info: `${RING}M12 11v6m0-9.5v.01`,
  warning: `${TRIANGLE}M12 10v4.5m0 3v.01`,
  fault: `${OCTAGON}M12 7v6m0 3.5v.01`,
  unknown: "M6 12h12",
  weak: "M1.5 3.5h21L12 21.5zM12 7v4.5m0 3.5v.01",
  high_friction: "M1.5 12H8M4.5 8l4 4-4 4M22.5 12H16m3.5-4-4 4 4 4M12 3v18",
  unfamiliar:
    "M12 1.5 22.5 12 12 22.5 1.5 12zM9.5 10a2.5 2.5 0 1 1 3.7 2.2c-.8.5-1.2.9-1.2 1.6m0 2.9v.01",
  stopped: `${RING}M9.5 8.5v7m5-7v7`,
  stalled: "M2 12h13m-5-5 5 5-5 5M19 3v18m3-18v18",
  starter: `${BOX}M10 9l5 3-5 3z`,
  waiting: "M6 3h12M6 21h12M7.5 3c0 6 9 12 9 18M16.5 3c0 6-9 12-9 18",
  connecting: "M4 12v.01M12 12v.01M20 12v.01",
  no_plc:
    "M1.5 12H4m4-5v10H7a3 3 0 0 1-3-3v-4a3 3 0 0 1 3-3zM22.5 12H20m-4-5v10h1a3 3 0 0 0 3-3v-4a3 3 0 0 0-3-3zM13.5 3l-3 18",
  frozen: "M12 2v20M3.3 7l17.4 10M3.3 17 20.7 7M9 3.5l3 2.5 3-2.5M9 20.5l3-2.5 3 2.5",
  channel_fault: "M3 9h18M3 15h18M16 3 8 21",
  position_fault: "M12 22S5 14 5 9a7 7 0 0 1 14 0c0 5-7 13-7 13zM9.5 6.5l5 5m0-5-5 5",
  hung: `${RING}M12 7v5l3.5 2`,
  down: `${OCTAGON}M8.5 8.5l7 7m0-7-7 7`,
  no_model: `${BOX}M8.5 12h7`,
  model_loading: `${BOX}M8 12v.01M12 12v.01M16 12v.01`,
  model_failed: `${BOX}M9 9l6 6m0-6-6 6`,
  withheld: `${RING}M5.5 5.5l13 13`,
  usb: "M7 10h10v11H7zM9 10V3h6v7",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  plus: "M5 12h14M12 5v14",
  minus: "M5 12h14",
};

export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );

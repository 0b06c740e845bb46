import { get } from "./api.js";
import { diagnostics } from "./diagnostics.js";
import { button, h } from "./dom.js";
import { follow } from "./feed.js";
import { setTimeZone } from "./format.js";
import { showHeader } from "./header.js";
import { history } from "./history.js";
import { notes } from "./notes.js";
import { overview } from "./overview.js";
import { setting } from "./settings.js";
import { shift } from "./shift.js";
import { stops } from "./stops.js";
import { language, loadWords, setLanguage, t } from "./words.js";

// A view returns {element, update(now)}. It takes the site, and an object for what it must keep
// when it is made again in another language.
const VIEWS = { overview, history, notes, stops, shift, diagnostics };

const root = document.documentElement;
const [header, main, nav] = document.body.children;
const [site] = await Promise.all([get("api/site"), loadWords()]);
let now, view, viewName;
let kept = {};

function choose(name, value) {
  setting(name, value);
  applySettings();
}

function applySettings() {
  root.dataset.theme = setting("theme") ?? "light";
  const before = language;
  setLanguage(setting("language") ?? navigator.language.slice(0, 2));
  if (!view || language !== before) open();
  else showNav();
}

function showNav() {
  const otherTheme = root.dataset.theme === "dim" ? "light" : "dim";
  const otherLanguage = language === "zh" ? "en" : "zh";
  nav.replaceChildren(
    ...Object.keys(VIEWS).map((name) =>
      h(
        "a",
        { href: `#${name}`, "aria-current": name === viewName ? "page" : null },
        t(`view.${name}`),
      ),
    ),
    button(t("other_language"), () => choose("language", otherLanguage), { id: "language" }),
    button(t(`theme.${otherTheme}`), () => choose("theme", otherTheme), { id: "theme" }),
  );
}

function open() {
  const asked = location.hash.slice(1);
  viewName = Object.hasOwn(VIEWS, asked) ? asked : "overview";
  view = VIEWS[viewName](site, kept);
  main.replaceChildren(view.element);
  showNav();
  update();
}

function update() {
  if (!now) return;
  document.body.dataset.standing = now.standing;
  document.body.toggleAttribute("data-held", now.conditions.includes("stopped"));
  showHeader(header, now, site, viewName !== "overview");
  view.update(now);
}

document.title = `${site.name} · tbm-edge`;
setTimeZone(site.time_zone);
applySettings();
addEventListener("hashchange", () => {
  kept = {};
  open();
});
addEventListener("resize", update);
follow((latest) => {
  // The service came back with other page files or another site file.
  if (latest.edition && latest.edition !== site.edition) return location.reload();
  now = latest;
  update();
});
clearInterval(window.retryLoad);

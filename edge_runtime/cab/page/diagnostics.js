import { Resource, get } from "./api.js";
import { facts, h, show } from "./dom.js";
import { NO_VALUE, duration, failure, modelName, number, time } from "./format.js";
import { icon } from "./icons.js";
import { headline, notices, runsStarter } from "./verdict.js";
import { inFull, t } from "./words.js";

// In the order in which channels are listed: those at fault come first.
const QUALITY_LEVELS = {
  at_fault: "fault",
  refused: "fault",
  unusual: "warning",
  out_of_limits: "warning",
  no_value: "warning",
  stale: "unknown",
  good: "ok",
  not_polled: "unknown",
};

const milliseconds = (seconds) =>
  seconds == null ? NO_VALUE : `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
const gigabytes = (bytes) => (bytes == null ? NO_VALUE : (bytes / 1e9).toFixed(1));
const reading = (value) =>
  value == null
    ? NO_VALUE
    : number(Math.abs(value) >= 1000 ? Number(value.toFixed(2)) : Number(value.toPrecision(5)));

function modelFact(now, site) {
  const serial = now.model ?? (runsStarter(now, site) && "0");
  return serial ? modelName(serial) : t(now.model_loading ? "state.loading" : "state.none");
}

export function eventRows(events, say = inFull) {
  return events.map(({ time_s, event }) =>
    h(`.event.${event.level}`, icon(event.level), h("p", h("small", time(time_s)), say(event))),
  );
}

function channelRows(channels, readings) {
  const order = Object.keys(QUALITY_LEVELS);
  return channels
    .map((channel, place) => [channel, ...(readings?.[place] ?? [null, "stale"])])
    .sort((a, b) => order.indexOf(a[2]) - order.indexOf(b[2]) || !a[0].role - !b[0].role)
    .map(([channel, value, quality]) => ({ channel, value, quality }));
}

export function diagnostics(site) {
  const [state, figures, events, body] = [
    h(".state"),
    h(""),
    h("", { id: "events" }),
    h("tbody", { id: "channels" }),
  ];
  const count = h("small");
  const stored = new Resource(() => get("api/diagnostics"), draw);
  let now;

  function showChannels(rows) {
    rows.forEach(({ channel, value, quality }, place) => {
      const row =
        body.rows[place] ??
        body.appendChild(h("tr", h("td"), h("td.number"), h("td.number"), h("td")));
      const [name, address, reads, judged] = row.cells;
      row.className = QUALITY_LEVELS[quality];
      show(name, channel.name.split(/(?<=[_./])/).flatMap((word) => [word, h("wbr")]));
      show(address, `${channel.address ?? ""}`);
      show(reads, reading(value), value != null && channel.unit && ` ${channel.unit}`);
      show(judged, t(`quality.${quality}`));
    });
    show(
      count,
      t("good_channels", {
        good: rows.filter((row) => row.quality === "good").length,
        n: rows.length,
      }),
    );
  }

  function draw() {
    const found = now.standing === "down" || stored.error ? null : stored.value;
    const { tone, icon: shape, title, why } = headline(now, true);
    const faulty = tone === "fault" || now.standing === "connecting";
    const line = faulty
      ? h(".notice", { "data-tone": tone }, icon(shape), h("p", h("b", title), why))
      : !now.causes.length &&
        h(".notice", { "data-tone": "calm" }, icon("ok"), h("p", t("link_sound")));
    show(state, line, notices(now, site, true));
    const timing = found?.timing;
    show(
      figures,
      facts([
        [t("lamp.link"), site.plc_url],
        [t("last_data"), now.sample_age_s == null ? NO_VALUE : duration(now.sample_age_s)],
        [
          t("poll_time"),
          timing
            ? t("poll_times", {
                last: milliseconds(timing.last_s),
                longest: milliseconds(timing.longest_s),
                interval: site.poll_interval_s,
              })
            : NO_VALUE,
        ],
        [t("polls"), timing ? t("poll_counts", timing) : NO_VALUE],
        [
          t("disk"),
          found
            ? t("disk_free", {
                free: gigabytes(found.disk_free_bytes),
                total: gigabytes(found.disk_total_bytes),
              })
            : NO_VALUE,
        ],
        [t("lamp.model"), modelFact(now, site)],
        [t("software"), `tbm-edge ${site.version} · ${site.name}`],
      ]),
    );
    if (stored.value)
      show(
        events,
        stored.value.events.length ? eventRows(stored.value.events) : h("p.quiet", t("no_events")),
      );
    else if (stored.error) show(events, h("p", failure(stored.error)));
    showChannels(channelRows(site.channels, found?.channels));
  }

  const heads = ["channel", "address", "value", "quality"].map((name, i) =>
    h(i % 3 ? "th.number" : "th", t(name)),
  );
  return {
    element: h(
      ".diagnostics",
      h("section.panel", h(".scroll", state, figures, h("h2", t("recent_events")), events)),
      h(
        "section.panel",
        h(".heading", h("h2", t("channels")), count),
        h(".scroll", h("table", h("thead", h("tr", heads)), body)),
      ),
    ),
    update(latest) {
      now = latest;
      stored.want(now);
      if (now.standing === "down") draw();
    },
  };
}

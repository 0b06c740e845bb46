import { h, show } from "./dom.js";
import { NO_VALUE, chainage } from "./format.js";
import { icon } from "./icons.js";
import { headline, runsStarter } from "./verdict.js";
import { t } from "./words.js";

function linkState({ standing, refused }) {
  if (["down", "hung", "connecting"].includes(standing)) return ["unknown", "state.unknown"];
  if (["no_plc", "frozen", "channel_fault"].includes(standing))
    return ["fault", `state.${standing}`];
  return refused.length ? ["warning", "state.partly"] : ["ok", "state.live"];
}

function recordingState({ standing, recording_fault }) {
  if (standing === "down") return ["unknown", "state.unknown"];
  if (recording_fault || standing === "hung") return ["fault", "state.not_recording"];
  if (["connecting", "no_plc", "frozen"].includes(standing)) return ["unknown", "state.no_data"];
  return ["ok", "state.recording"];
}

function modelState(now, site) {
  const { standing, model, model_loading, model_fault } = now;
  if (["down", "hung"].includes(standing)) return ["unknown", "state.unknown"];
  if (model_fault) return ["warning", "state.failed"];
  if (model_loading) return ["unknown", "state.loading"];
  if (runsStarter(now, site)) return ["ok", "state.starter"];
  return model ? ["ok", "state.running"] : ["unknown", "state.none"];
}

function lamp(name, [level, words]) {
  return h(
    `.lamp.${level}`,
    { id: `lamp-${name}` },
    icon(level),
    h("", h("small", t(`lamp.${name}`)), h("b", t(words))),
  );
}

/** Away from the overview the verdict takes the phase's place, so that no view hides a warning. */
export function showHeader(header, now, site, withVerdict) {
  const verdict = headline(now);
  const unconfirmed = now.unconfirmed_m != null;
  show(
    header,
    h(
      ".field.chainage",
      { "data-tone": unconfirmed ? "caution" : null },
      h("small", t(unconfirmed ? "chainage.unconfirmed" : "chainage")),
      h("b", { id: "chainage" }, chainage(now.unconfirmed_m ?? now.chainage_m)),
    ),
    withVerdict
      ? h(".field", h(".pill", { "data-tone": verdict.tone }, icon(verdict.icon), verdict.title))
      : h(
          ".field",
          h("small", t("machine")),
          h("b", { id: "phase" }, now.phase ? t(`phase.${now.phase}`) : NO_VALUE),
        ),
    lamp("link", linkState(now)),
    lamp("recording", recordingState(now)),
    lamp("model", modelState(now, site)),
  );
}

// The present moment, and the one judgement that the service cannot make: that it is gone.

import { get } from "./api.js";

const RETRY_S = 0.7;
const TRUSTED_FOR_MS = 3800;

let hurry = () => {};

/** For when the page knows that something has changed. */
export const askNow = () => hurry();

function gone(last) {
  return {
    standing: "down",
    conditions: ["down"],
    causes: [],
    notices: [],
    refused: [],
    visit: [],
    parts: last?.parts.map(({ name, behind_m }) => ({ name, behind_m })) ?? [],
    run: last?.run,
    revision: last?.revision,
    bored_m: last?.bored_m ?? 0,
    model: last?.model,
    classes: last?.classes ?? [],
  };
}

export function follow(changed) {
  let now = null;
  let askedMs = performance.now();
  const expired = (sinceMs) => performance.now() - sinceMs > TRUSTED_FOR_MS;

  function checkAge() {
    if (expired(askedMs) && now?.standing !== "down") changed((now = gone(now)));
  }

  async function ask() {
    hurry = () => {};
    // An answer is as old as its question, however late it comes.
    const startedMs = performance.now();
    const answer = await get("api/now", null, TRUSTED_FOR_MS).catch(() => null);
    const waitMs = 1000 * (answer?.ask_again_s ?? RETRY_S) - (performance.now() - startedMs);
    const timer = setTimeout(ask, Math.max(waitMs, 50));
    hurry = () => {
      clearTimeout(timer);
      ask();
    };
    if (answer && !expired(startedMs)) {
      askedMs = startedMs;
      changed((now = answer));
    }
  }

  setInterval(checkAge, 200);
  document.addEventListener("visibilitychange", checkAge);
  ask();
}

/** Changes whenever what is stored may have. */
export const storedKey = (now) => `${now.run} ${now.revision}`;

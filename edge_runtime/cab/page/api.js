export class Refused extends Error {
  constructor({ code, text }) {
    super(text);
    this.code = code;
  }
}

async function ask(url, options, timeoutMs) {
  // Not AbortSignal.timeout, whose timer outlives the request.
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  try {
    const response = await fetch(url, { ...options, signal: controller.signal });
    const body = await response.json();
    if (!response.ok) throw new Refused(body);
    return body;
  } finally {
    clearTimeout(timer);
  }
}

export function get(path, query, timeoutMs = 10000) {
  return ask(query ? `${path}?${new URLSearchParams(query)}` : path, {}, timeoutMs);
}

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return ask(path, { method: "POST", headers, body: JSON.stringify(body) }, 15000);
}

/**
 * Keeps the answer to one question up to date. `want(key)` fetches when the key is new or the last
 * try failed, one request at a time, and then calls `changed`.
 */
export class Resource {
  value = null;
  error = null;
  #wanted;
  #held;
  #busy = false;

  constructor(load, changed) {
    this.load = load;
    this.changed = changed;
  }

  async want(key) {
    this.#wanted = key;
    if (this.#busy || key === this.#held) return;
    this.#busy = true;
    try {
      [this.value, this.error, this.#held] = [await this.load(), null, key];
    } catch (error) {
      [this.error, this.#held] = [error, undefined];
    }
    this.#busy = false;
    this.changed();
    if (this.#wanted !== key) this.want(this.#wanted);
  }
}

// Hands out IDs one at a time from batches. IDs stay strings: a JavaScript
// number would round them, and two different IDs would become equal.
export class IdBuffer {
  #fetchBatch;
  #maxAgeMs;
  #ids = [];
  #expires = 0;
  #refill = null;
  #identity = null;
  #mixed = false;

  // fetchBatch resolves to { ids, identity }.
  constructor(fetchBatch, { maxAgeMs = 1000 } = {}) {
    this.#fetchBatch = fetchBatch;
    this.#maxAgeMs = maxAgeMs;
  }

  async next() {
    // Old IDs are dropped, so that IDs stay roughly in time order.
    if (performance.now() > this.#expires) this.#ids = [];
    while (this.#ids.length === 0) {
      // Concurrent callers share one request.
      this.#refill ??= this.#fill().finally(() => (this.#refill = null));
      await this.#refill;
    }
    return this.#ids.pop();
  }

  async #fill() {
    const { ids, identity } = await this.#fetchBatch();
    this.#identity ??= identity;
    this.#mixed ||= identity !== this.#identity;
    if (this.#mixed) throw new Error("the servers have different namespace identities, so their IDs can collide");
    this.#ids = ids.reverse();
    this.#expires = performance.now() + this.#maxAgeMs;
  }
}

// Returns FIRN_TOKEN, or "". The libraries' own errors would quote a bad one.
export function readToken() {
  const token = (process.env.FIRN_TOKEN ?? "").trim();
  if (/[^!-~]/.test(token)) throw new Error("the token must be one word of printable ASCII");
  return token;
}

// Returns a function that calls attempt with each server in turn, until one
// succeeds or fails in a way that is not worth retrying.
export function withFailover(servers, attempt, worthRetrying) {
  let turn = Math.floor(Math.random() * servers.length);
  return async () => {
    let failure;
    for (let round = 0; round < 3; round++) {
      if (round > 0) await new Promise((resolve) => setTimeout(resolve, 200 * round));
      for (let i = 0; i < servers.length; i++) {
        try {
          return await attempt(servers[turn]);
        } catch (error) {
          if (!worthRetrying(error)) throw error;
          failure = error;
          turn = (turn + 1) % servers.length;
        }
      }
    }
    throw new Error(`no server can issue IDs: ${failure.message}`, { cause: failure });
  };
}

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { FirnError } from "./error.js";
import { quote } from "./id.js";
import { checkDuration, checkIdentities, checkName, checkServers, checkToken, type Options } from "./options.js";
import { idsOrder, type Order } from "./order.js";
import { Server, type Reply } from "./server.js";

/** How long a server that failed or was coasting is left alone. */
const REST_MS = 2000;
/** How long it then has to answer, while another is known to be well. */
const PROBE_MS = 100;
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 250;

/** The servers of one namespace. A call goes from one to the next until it succeeds or its deadline passes. */
export class Fleet {
  readonly timeoutMs: number;
  /** Why no call will succeed again. */
  stopped: FirnError | undefined;

  readonly #servers: Server[];
  readonly #identities: string[];
  readonly #pinned: boolean;
  readonly #namespace: string | undefined;
  readonly #token: Options["token"];
  #turn: number;

  constructor(options: Options) {
    this.timeoutMs = checkDuration("timeoutMs", options.timeoutMs ?? 5000);
    // Sorted, so that every client lists them in one order.
    const urls = checkServers(options).sort((a, b) => Number(a.host > b.host) - Number(a.host < b.host));
    this.#servers = urls.map((url) => new Server(url, options.tls));
    this.#identities = checkIdentities(options.identity);
    this.#pinned = this.#identities.length > 0;
    this.#namespace = options.namespace === undefined ? undefined : checkName("namespace", options.namespace);
    this.#token = typeof options.token === "string" ? checkToken(options.token) : options.token;
    this.#turn = Math.floor(Math.random() * this.#servers.length);
  }

  /** Runs a caller's work under the deadline. Its timer alone keeps the process alive. */
  async within<T>(work: (deadline: number) => Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        reject(this.failure());
      }, this.timeoutMs);
    });
    try {
      return await Promise.race([work(performance.now() + this.timeoutMs), late]);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.stopped = new FirnError("closed", "the client is closed");
    for (const server of this.#servers) server.close();
  }

  /** Returns the first good answer. */
  async call<T>(order: Order<T>, deadline: number): Promise<T> {
    let patience = this.timeoutMs / Math.max(5, this.#servers.length + 1);
    if (order.kind === "counter" && this.#servers.length > 1) this.#probeRested(patience);
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      const began = performance.now();
      const result = await this.#round(order, patience, deadline);
      if (result !== undefined) return result;

      const now = performance.now();
      const hopeless = (server: Server) =>
        server.limitedUntil >= deadline || server.error?.code === "identity_mismatch";
      if (now >= deadline || this.#servers.every(hopeless)) throw this.failure();
      if (now - began >= patience) {
        // Perhaps every server is merely slow, or its layout cannot make so many in time.
        patience *= 2;
        order.count = Math.ceil(order.count / 4);
      }
      await sleep(Math.min(pause * (0.5 + Math.random() / 2), deadline - now), undefined, { ref: false });
    }
  }

  /** Tries each server once, best first. It returns nothing if another round may help. */
  async #round<T>(order: Order<T>, patience: number, deadline: number): Promise<T | undefined> {
    let secondChoice: T | undefined;
    let refusal: FirnError | undefined;
    const queue = this.#ranked(order);
    for (const [i, server] of queue.entries()) {
      if (this.stopped) throw this.stopped;
      const now = performance.now();
      if (now >= deadline) break;
      if (now < server.limitedUntil || (secondChoice !== undefined && now < server.restsUntil)) continue;

      let wait = Math.min(patience, (deadline - now) / (secondChoice === undefined ? 1 : 2));
      if (server.error && queue.slice(i + 1).some((other) => !other.error)) wait = Math.min(wait, PROBE_MS);
      const outcome = await this.#attempt(server, order, wait);
      if ("value" in outcome) {
        server.error = undefined;
        if (!server.coasting || order.kind !== "snowflake") return outcome.value;
        secondChoice ??= outcome.value;
      } else {
        // A try that the deadline cut short says less than the one before it.
        if (!server.error || performance.now() < deadline - 1) server.error = outcome.error;
        // This server may be a stray, or not have a new token yet, so the others are still asked.
        if (outcome.refused) refusal ??= outcome.error;
      }
      server.restsUntil = performance.now() + REST_MS;
    }
    if (this.stopped) throw this.stopped;
    if (secondChoice === undefined && refusal) throw refusal;
    return secondChoice;
  }

  /** Healthy servers come first, then coasting ones, then those that failed. */
  #ranked({ kind, affinity }: Order<unknown>): Server[] {
    const now = performance.now();
    const rank = (server: Server) => {
      // A counter does not try whether a server is back, since a lost reply leaves a gap. See #probeRested.
      if (kind !== "counter" && now >= server.restsUntil) return 0;
      return server.error ? 2 : Number(server.coasting);
    };
    // Every client hashes alike, so the callers of a strict counter meet at one server and do not race.
    const start = affinity ? createHash("sha256").update(affinity).digest().readUInt32BE() : this.#turn++;
    const first = start % this.#servers.length;
    return [...this.#servers.slice(first), ...this.#servers.slice(0, first)].sort((a, b) => rank(a) - rank(b));
  }

  /** Finds out in the background which servers are well again, so that a counter returns to its preferred one. */
  #probeRested(patience: number): void {
    const now = performance.now();
    for (const server of this.#servers) {
      const avoided = server.error !== undefined || server.coasting;
      if (!avoided || now < Math.max(server.restsUntil, server.limitedUntil)) continue;
      server.restsUntil = now + patience + REST_MS;
      this.#attempt(server, idsOrder(undefined, 1), patience).then(
        (outcome) => {
          if ("value" in outcome) server.error = undefined;
        },
        () => undefined, // The server stays a later choice.
      );
    }
  }

  /** Asks one server. It throws an error that no other server may be asked to overrule. */
  async #attempt<T>(
    server: Server,
    order: Order<T>,
    wait: number,
  ): Promise<{ value: T } | { error: FirnError; refused?: boolean }> {
    const count = Math.min(order.count, server.maxCount);
    const query = new URLSearchParams(order.query);
    if (count > 0) query.set("count", String(count));
    if (this.#namespace) query.set("namespace", this.#namespace);
    const token = typeof this.#token === "function" ? checkToken(this.#token()) : this.#token;
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    if (order.buffered) headers["firn-buffered"] = "true";
    const end = performance.now() + wait;
    let reply: Reply;
    try {
      reply = await server.request(
        order.kind === "layout" ? "GET" : "POST",
        `${order.path}?${query.toString()}`,
        headers,
        wait,
      );
    } catch (error) {
      return { error: error as FirnError };
    }

    if (reply.status !== 200) {
      const error = toError(reply);
      const limit = reply.body.error?.limit;
      if (typeof limit === "number" && limit >= 1 && limit < count) {
        // The limit is the server's largest reply or, with 429, a second's worth of the quota.
        server.maxCount = Math.floor(limit);
        if (reply.status !== 429) return this.#attempt(server, order, Math.max(1, end - performance.now()));
      }
      if (reply.status === 409) throw error; // a server that has not noticed a set-back would repeat numbers
      if (reply.status === 429) server.limitedUntil = performance.now() + reply.retryAfterMs;
      return { error, refused: reply.status < 500 && reply.status !== 429 };
    }
    const error = this.#checkIdentity(reply.identity, order);
    if (error) return { error };
    if (order.buffered && reply.strict) {
      // The server would have refused, had a proxy not dropped the request's header.
      throw new FirnError("counter_strict", "the counter is strict, so its numbers may not be buffered");
    }
    server.coasting = reply.coasting;
    try {
      return { value: order.read(reply.body, count) };
    } catch (cause) {
      return { error: new FirnError("bad_reply", `cannot read the reply: ${(cause as Error).message}`) };
    }
  }

  #checkIdentity(got: string, { kind }: Order<unknown>): FirnError | undefined {
    if (kind === "text") return undefined; // UUIDs and ULIDs belong to no namespace
    if (!got) return new FirnError("bad_reply", "the reply names no namespace identity; is this a Firn server?");
    if (this.#identities.length === 0) this.#identities.push(got);
    // Regions keep their IDs apart by worker, but each would count from the same start.
    const wanted = kind === "counter" ? this.#identities.slice(0, 1) : this.#identities;
    if (wanted.includes(got)) return undefined;
    const message = `a server has the namespace identity ${quote(got)}, not ${wanted.join(" or ")}`;
    if (this.#pinned) return new FirnError("identity_mismatch", message);
    const advice = "so their IDs can collide; set identity to the right one";
    this.stopped ??= new FirnError("identity_mismatch", `${message}, ${advice}`);
    throw this.stopped;
  }

  /** Lists the errors of the servers whose last request failed. */
  lastErrors(): string {
    return this.#servers.flatMap(({ name, error }) => (error ? `${name}: ${error.message}` : [])).join("; ");
  }

  /** Sums up why no server answered, under the most telling code. */
  failure(): FirnError {
    const errors = this.#servers.flatMap(({ error }) => error ?? []);
    const telling = errors.find(({ code }) => code !== "unavailable" && code !== "identity_mismatch");
    const strays = this.#servers.every(({ error }) => error?.code === "identity_mismatch");
    const reasons = this.#servers.map(({ name, error }) => `${name}: ${error?.message ?? "not finished"}`);
    return new FirnError(
      telling?.code ?? (strays ? "identity_mismatch" : "unavailable"),
      `no server could serve the call within ${this.timeoutMs} ms (${reasons.join("; ")})`,
      telling?.retryAfterMs,
    );
  }
}

function toError({ status, body: { error }, retryAfterMs }: Reply): FirnError {
  const message = typeof error?.message === "string" ? error.message : `HTTP status ${status}`;
  if (status === 429) return new FirnError("rate_limited", message, retryAfterMs);
  if (typeof error?.code === "string") return new FirnError(error.code, message);
  return new FirnError(status >= 500 ? "unavailable" : "bad_reply", message);
}

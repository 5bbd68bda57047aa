import { BACKEND, type Backend, type Buffered } from "./backend.js";
import { Client } from "./client.js";
import { Eras } from "./eras.js";
import { FirnError } from "./error.js";
import { checkId, MAX_ID } from "./id.js";
import { checkName } from "./options.js";
import type { DocumentDetails, TextKind } from "./order.js";

/** Odd and above 2^53, so that code which passes an ID through a number fails at once, as it would in production. */
const FIRST_ID = 100_000_000_000_000_001n;
const LAYOUT = "time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z";
/** Both hold the time 2026-01-01T00:00:00Z. A count replaces the last zeros. */
const TEXT_FORMS: Record<TextKind, string> = {
  uuid7: "019b76da-a800-7000-8000-000000000000",
  ulid: "01KDVDNA000000000000000000",
};

export interface FakeOptions {
  /** The first numbers of counters that do not start at 1. */
  counters?: Record<string, bigint | number> | undefined;
}

/**
 * A `Client` for tests, which needs no server. Every one issues the same IDs, from 100000000000000001, so keep it out
 * of production.
 */
export class FakeClient extends Client {
  readonly #memory: Memory;

  constructor(fakeOptions: FakeOptions = {}) {
    const memory = new Memory(fakeOptions);
    const options = { servers: [], [BACKEND]: memory };
    super(options);
    this.#memory = memory;
  }

  /** Makes every call fail with a `FirnError` of this code, until `fail(null)`. */
  fail(code: string | null = "unavailable"): void {
    this.#memory.failure = code;
  }
}

/** A backend that counts. */
class Memory implements Backend {
  /** The code with which calls fail. */
  failure: string | null = null;
  #closed = false;
  /** The next number of each series. */
  readonly #next = new Map([[seriesOf(undefined), FIRST_ID]]);

  constructor({ counters = {} }: FakeOptions) {
    for (const [name, start] of Object.entries(counters)) {
      this.#next.set(seriesOf(checkName("counter", name)), checkId(BigInt(start)));
    }
  }

  buffer(counter: string | undefined): Buffered {
    const nextSync = () => this.#take(seriesOf(counter));
    return { nextSync, next: () => this.#answer(nextSync), warm: () => this.#answer(() => undefined) };
  }

  ids(counter: string | undefined, count: number): Promise<bigint[]> {
    return this.#answer(() => Array.from({ length: count }, () => this.#take(seriesOf(counter))));
  }

  formatted(counter: string, { scope }: DocumentDetails, count: number): Promise<string[]> {
    const series = scope ? `${counter.toLowerCase()}-${scope}` : counter.toLowerCase();
    const next = () => `${series}-${this.#take(`formatted ${series}`)}`;
    return this.#answer(() => Array.from({ length: count }, next));
  }

  texts(kind: TextKind, count: number): Promise<string[]> {
    const form = TEXT_FORMS[kind];
    const next = () => String(this.#take(kind)).padStart(form.length, form);
    return this.#answer(() => Array.from({ length: count }, next));
  }

  eras(): Promise<Eras> {
    return this.#answer(() => new Eras([{ floor: 0n, layout: LAYOUT }]));
  }

  close(): void {
    this.#closed = true;
  }

  /** Runs work at once, and turns what it throws into a rejection. */
  #answer<T>(work: () => T): Promise<T> {
    return new Promise((resolve) => {
      this.#checkWorking();
      resolve(work());
    });
  }

  #take(series: string): bigint {
    this.#checkWorking();
    const number = this.#next.get(series) ?? 1n;
    if (number > MAX_ID) throw new FirnError("counter_exhausted", `the counter has reached ${MAX_ID}`);
    this.#next.set(series, number + 1n);
    return number;
  }

  #checkWorking(): void {
    if (this.#closed) throw new FirnError("closed", "the client is closed");
    if (this.failure !== null)
      throw new FirnError(this.failure, `the fake client was told to fail with ${this.failure}`);
  }
}

function seriesOf(counter: string | undefined): string {
  return counter === undefined ? "snowflake" : `counter ${counter.toLowerCase()}`;
}

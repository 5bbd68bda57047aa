import { BACKEND, Remote, type Backend, type Buffered } from "./backend.js";
import type { Eras } from "./eras.js";
import { checkCount, checkDuration, checkName, type Options } from "./options.js";
import type { DocumentDetails } from "./order.js";

const MAX_BATCH = 1_000_000;
const MAX_FORMATTED_BATCH = 1000;
const MAX_RESERVE = 10_000;

/** Where IDs come from: a client, or one of its counters. */
export interface Source {
  /** Returns one ID. */
  next(): Promise<bigint>;
  /** Returns up to 1,000,000 IDs, fresh from the servers. */
  batch(count: number): Promise<bigint[]>;
}

/** A counter with a format. Each call asks a server, which dates the number. */
export interface Formatted {
  /** Returns a number such as `ORD-20261229-0042`. */
  next(document?: DocumentDetails): Promise<string>;
  /** Returns up to 1,000 numbers. */
  batch(count: number, document?: DocumentDetails): Promise<string[]>;
}

/**
 * A client of the servers of one namespace. A program needs only one, and need not close it. It drops its buffers when
 * it sees that the process was resumed from a snapshot.
 */
export class Client implements Source {
  readonly #backend: Backend;
  readonly #buffer: Buffered;

  /** Checks the options. The first call connects. */
  constructor(options: Options) {
    this.#backend = BACKEND in options ? (options[BACKEND] as Backend) : new Remote(options);
    this.#buffer = this.#backend.buffer(undefined, checkDuration("maxAgeMs", options.maxAgeMs ?? 1000));
  }

  /** Returns an ID from a buffer that refills in the background. */
  next(): Promise<bigint> {
    return this.#buffer.next();
  }

  /**
   * Returns an ID from the buffer without waiting, for code that cannot await. Call `warm` first. If the buffer is
   * empty, it starts a refill and throws an error with the code `buffer_empty`.
   */
  nextSync(): bigint {
    return this.#buffer.nextSync();
  }

  /**
   * Waits until the buffer holds `count` IDs, up to 10,000, and keeps that many in it from then on, even while the
   * client is idle. They are replaced as they age, but kept past `maxAgeMs` for as long as no fresh ones arrive.
   */
  async warm(count: number): Promise<void> {
    await this.#buffer.warm(checkCount(count, MAX_RESERVE));
  }

  async batch(count: number): Promise<bigint[]> {
    return this.#backend.ids(undefined, checkCount(count, MAX_BATCH));
  }

  /**
   * Returns a counter, each call of which asks a server. A `buffered` one is faster, but its numbers are out of order
   * between processes and those left at exit are lost, so a strict counter refuses it with `counter_strict`.
   */
  counter(name: string, { buffered = false }: { buffered?: boolean } = {}): Source {
    const counter = checkName("counter", name);
    const buffer = buffered ? this.#backend.buffer(counter, Infinity) : undefined;
    const batch = async (count: number) => this.#backend.ids(counter, checkCount(count, MAX_BATCH));
    return { next: () => buffer?.next() ?? only(batch(1)), batch };
  }

  /** Returns a counter that was created with a format, and so gives text such as `ORD-20261229-0042`. */
  formatted(name: string): Formatted {
    const counter = checkName("counter", name);
    const batch = async (count: number, document: DocumentDetails = {}) =>
      this.#backend.formatted(counter, document, checkCount(count, MAX_FORMATTED_BATCH));
    return { next: (document) => only(batch(1, document)), batch };
  }

  /** Asks a server for a version 7 UUID. */
  uuid7(): Promise<string> {
    return only(this.uuid7Batch(1));
  }

  /** Returns up to 1,000,000 version 7 UUIDs. */
  async uuid7Batch(count: number): Promise<string[]> {
    return this.#backend.texts("uuid7", checkCount(count, MAX_BATCH));
  }

  /** Asks a server for a ULID. */
  ulid(): Promise<string> {
    return only(this.ulidBatch(1));
  }

  /** Returns up to 1,000,000 ULIDs. */
  async ulidBatch(count: number): Promise<string[]> {
    return this.#backend.texts("ulid", checkCount(count, MAX_BATCH));
  }

  /** Fetches the namespace's layouts, which tell the time in an ID. Fetch them again after a change of layout. */
  eras(): Promise<Eras> {
    return this.#backend.eras();
  }

  /** Closes the connections. Calls then fail with the code `closed`. */
  close(): void {
    this.#backend.close();
  }
}

async function only<T>(batchOfOne: Promise<T[]>): Promise<T> {
  const [item] = await batchOfOne;
  return item as T;
}

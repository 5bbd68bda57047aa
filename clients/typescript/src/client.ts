import { IdBuffer } from "./buffer.js";
import type { Eras } from "./eras.js";
import { Fleet } from "./fleet.js";
import { checkDuration, checkName, type Options } from "./options.js";

const MAX_BATCH = 1_000_000;

/** Where IDs come from: a client, or one of its counters. */
export interface Source {
  /** Returns one ID. */
  next(): Promise<bigint>;
  /** Returns up to 1,000,000 IDs, fresh from the servers. */
  batch(count: number): Promise<bigint[]>;
}

/** A client of the servers of one namespace. A program needs only one, and need not close it. */
export class Client implements Source {
  readonly #fleet: Fleet;
  readonly #buffer: IdBuffer;

  /** Checks the options. The first call connects. */
  constructor(options: Options) {
    this.#fleet = new Fleet(options);
    this.#buffer = new IdBuffer(this.#fleet, undefined, checkDuration("maxAgeMs", options.maxAgeMs ?? 1000));
  }

  /** Returns an ID from a buffer that refills in the background. */
  next(): Promise<bigint> {
    return this.#buffer.next();
  }

  batch(count: number): Promise<bigint[]> {
    return this.#batch(undefined, count);
  }

  /**
   * Returns a counter, each call of which asks a server. A `buffered` one is faster, but its numbers are out of order
   * between processes and those left at exit are lost, so a strict counter refuses it with `counter_strict`.
   */
  counter(name: string, { buffered = false }: { buffered?: boolean } = {}): Source {
    const counter = checkName("counter", name);
    const buffer = buffered ? new IdBuffer(this.#fleet, counter, Infinity) : undefined;
    return {
      next: () => buffer?.next() ?? this.#batch(counter, 1).then(([id]) => id as bigint),
      batch: (count) => this.#batch(counter, count),
    };
  }

  /** Fetches the namespace's layouts, which tell the time in an ID. Fetch them again after a change of layout. */
  eras(): Promise<Eras> {
    return this.#fleet.within((deadline) => this.#fleet.eras(deadline));
  }

  /** Closes the connections. Calls then fail with the code `closed`. */
  close(): void {
    this.#fleet.close();
  }

  async #batch(counter: string | undefined, count: number): Promise<bigint[]> {
    if (!Number.isInteger(count) || count < 0 || count > MAX_BATCH) {
      throw new RangeError(`count must be a whole number from 0 to ${MAX_BATCH}, not ${count}`);
    }
    return this.#fleet.within(async (deadline) => {
      const ids: bigint[] = [];
      while (ids.length < count) ids.push(...(await this.#fleet.ids(counter, count - ids.length, deadline)));
      return ids;
    });
  }
}

import { FirnError } from "./error.js";
import type { Fleet } from "./fleet.js";

const MAX_SIZE = 10_000;
/** How long a batch should last. */
const BATCH_LIFE_MS = 250;
/** The most by which one batch differs in size from the last, as a factor. */
const STEP = 4;
/** For how many lifetimes of an ID after the last call the buffer is kept fresh. */
const WARM_LIVES = 10;

interface Batch {
  /** The next ID is the last. */
  ids: bigint[];
  expires: number;
}

interface Waiter {
  resolve: (id: bigint) => void;
  reject: (error: unknown) => void;
}

/** Hands out fetched IDs one at a time, and fetches more when half a batch is left or it is about to expire. */
export class IdBuffer {
  readonly #fleet: Fleet;
  readonly #counter: string | undefined;
  readonly #maxAgeMs: number;
  readonly #batches: Batch[] = [];
  #waiters: Waiter[] = [];
  #stock = 0;
  #size = 1;
  #fetching = false;
  #refresh: NodeJS.Timeout | undefined;
  /** A set-back that a refill met while nobody waited. The next server may not have noticed it, so a caller must. */
  #setBack: FirnError | undefined;
  /** The refusal of a strict counter. Asking again might cost it a number. */
  #strict: FirnError | undefined;
  #lastCall = 0;
  #arrived = -Infinity;
  #usedSinceArrival = 0;

  constructor(fleet: Fleet, counter: string | undefined, maxAgeMs: number) {
    this.#fleet = fleet;
    this.#counter = counter;
    this.#maxAgeMs = maxAgeMs;
  }

  next(): Promise<bigint> {
    const error = this.#fleet.stopped ?? this.#strict ?? this.#setBack;
    if (error) {
      this.#setBack = undefined;
      return Promise.reject(error);
    }
    const now = (this.#lastCall = performance.now());
    for (let batch = this.#batches[0]; batch; batch = this.#batches[0]) {
      const id = now < batch.expires ? batch.ids.pop() : undefined;
      if (id !== undefined) {
        this.#stock--;
        this.#usedSinceArrival++;
        this.#refillIfLow();
        return Promise.resolve(id);
      }
      this.#stock -= batch.ids.length;
      this.#batches.shift();
    }
    return this.#wait();
  }

  #wait(): Promise<bigint> {
    return this.#fleet.within(
      () =>
        new Promise((resolve, reject) => {
          this.#waiters.push({ resolve, reject });
          this.#refillIfLow();
        }),
    );
  }

  #refillIfLow(): void {
    if (2 * this.#stock <= this.#size && !this.#fetching) void this.#refill();
  }

  async #refill(): Promise<void> {
    this.#fetching = true;
    clearTimeout(this.#refresh);
    let ids: bigint[];
    try {
      const deadline = performance.now() + this.#fleet.timeoutMs;
      ids = await this.#fleet.ids(this.#counter, this.#nextSize(), deadline, this.#counter !== undefined);
    } catch (error) {
      if (error instanceof FirnError && error.code === "counter_strict") this.#strict = error;
      if (this.#waiters.length === 0 && error instanceof FirnError && error.code === "store_set_back") {
        this.#setBack = error;
      }
      // The error is for those who wait now. A later call tries again.
      for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
      return;
    } finally {
      this.#fetching = false;
    }
    this.#deliver(ids);
  }

  #nextSize(): number {
    const perMs = this.#usedSinceArrival / Math.max(performance.now() - this.#arrived, 0.001);
    const demand = perMs * Math.min(BATCH_LIFE_MS, this.#maxAgeMs / 4);
    const size = Math.max(Math.min(demand, this.#size * STEP), this.#size / STEP, this.#waiters.length);
    return Math.min(Math.ceil(size), MAX_SIZE);
  }

  #deliver(ids: bigint[]): void {
    this.#size = ids.length;
    this.#arrived = performance.now();
    const served = this.#waiters.splice(0, ids.length);
    for (const [i, id] of ids.splice(0, served.length).entries()) served[i]?.resolve(id);
    this.#usedSinceArrival = served.length;
    this.#batches.push({ ids: ids.reverse(), expires: this.#arrived + this.#maxAgeMs });
    this.#stock += ids.length;

    if (Number.isFinite(this.#maxAgeMs)) {
      this.#refresh = setTimeout(() => {
        if (performance.now() - this.#lastCall < WARM_LIVES * this.#maxAgeMs) void this.#refill();
      }, 0.75 * this.#maxAgeMs).unref();
    }
    this.#refillIfLow();
  }
}

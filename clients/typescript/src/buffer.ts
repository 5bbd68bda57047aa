import { FirnError } from "./error.js";
import type { Fleet } from "./fleet.js";
import { idsOrder } from "./order.js";
import { resumeWatch } from "./resume.js";

const MAX_SIZE = 10_000;
/** How long a batch should last. */
const BATCH_LIFE_MS = 250;
/** The most by which one batch differs in size from the last, as a factor. */
const STEP = 4;
/** For how many lifetimes of an ID after the last call the buffer is kept fresh. */
const WARM_LIVES = 10;
/** How soon a reserve is fetched again after a failure. */
const RESERVE_RETRY_MS = 1000;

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
  readonly #watch = resumeWatch();
  readonly #batches: Batch[] = [];
  readonly #waiters: Waiter[] = [];
  /** How many resumes had been seen when the batches were requested. */
  #resumes = 0;
  /** How many IDs to keep for callers that cannot wait. */
  #reserve = 0;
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
    const error = this.#takeError();
    if (error) return Promise.reject(error);
    const id = this.#take();
    return id === undefined ? this.#fleet.within(() => this.#joinQueue()) : Promise.resolve(id);
  }

  nextSync(): bigint {
    const error = this.#takeError();
    if (error) throw error;
    const id = this.#take();
    if (id !== undefined) return id;
    this.#refillIfLow();
    const advice = "await warm(count) first, with the most IDs that you take without awaiting";
    const cause = this.#fleet.lastErrors();
    throw new FirnError("buffer_empty", `the buffer has no ID; ${cause ? `the servers last said: ${cause}` : advice}`);
  }

  async warm(count: number): Promise<void> {
    const error = this.#takeError();
    if (error) throw error;
    this.#reserve = Math.max(this.#reserve, count);
    this.#dropUnusable();
    await this.#fleet.within(async (deadline) => {
      // A place in the queue costs one ID, and brings the next batch or its error.
      while (this.#stock < count) {
        if (performance.now() >= deadline) throw this.#fleet.failure();
        await this.#joinQueue();
      }
    });
  }

  #takeError(): FirnError | undefined {
    const error = this.#fleet.stopped ?? this.#strict ?? this.#setBack;
    this.#setBack = undefined;
    return error;
  }

  #take(): bigint | undefined {
    this.#dropUnusable();
    this.#lastCall = this.#watch.now;
    const id = this.#batches[0]?.ids.pop();
    if (id !== undefined) {
      this.#stock--;
      this.#usedSinceArrival++;
      this.#refillIfLow();
    }
    return id;
  }

  /** Drops everything after a resume, and otherwise the batches that are empty or too old. */
  #dropUnusable(): void {
    const resumes = this.#watch.check();
    if (resumes !== this.#resumes) {
      this.#resumes = resumes;
      this.#batches.length = 0;
      this.#stock = 0;
    }
    for (let batch = this.#batches[0]; batch; batch = this.#batches[0]) {
      const left = batch.ids.length;
      // An old ID is as unique as a fresh one, and better than an error for a caller that cannot wait.
      const wanted = this.#watch.now < batch.expires || this.#stock - left < this.#reserve;
      if (left > 0 && wanted) return;
      this.#stock -= left;
      this.#batches.shift();
    }
  }

  #joinQueue(): Promise<bigint> {
    return new Promise((resolve, reject) => {
      this.#waiters.push({ resolve, reject });
      this.#refillIfLow();
    });
  }

  #refillIfLow(): void {
    const low = 2 * this.#stock <= this.#size || this.#stock < this.#reserve;
    if (low && !this.#fetching) void this.#refill();
  }

  async #refill(): Promise<void> {
    this.#fetching = true;
    clearTimeout(this.#refresh);
    const earlyWaiters = this.#waiters.length;
    const resumesBefore = this.#watch.check();
    let ids: bigint[];
    try {
      const order = idsOrder(this.#counter, this.#nextSize(), true);
      ids = await this.#fleet.call(order, performance.now() + this.#fleet.timeoutMs);
    } catch (error) {
      this.#fetching = false;
      this.#fail(error, earlyWaiters);
      return;
    }
    this.#fetching = false;
    this.#dropUnusable();
    // If the process was copied after the request was sent, both copies may have got this reply.
    if (this.#resumes === resumesBefore) this.#deliver(ids);
    this.#refillIfLow();
  }

  #nextSize(): number {
    const perMs = this.#usedSinceArrival / Math.max(performance.now() - this.#arrived, 0.001);
    const demand = perMs * Math.min(BATCH_LIFE_MS, this.#maxAgeMs / 4);
    const needed = this.#waiters.length + this.#reserve;
    const size = Math.max(Math.min(demand, this.#size * STEP), this.#size / STEP, needed);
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
    if (Number.isFinite(this.#maxAgeMs)) this.#refreshIn(0.75 * this.#maxAgeMs);
  }

  /**
   * Gives the error to those who were waiting when the refill began. Later callers get a refill of their own, since
   * this one may have spent its time while the process was frozen.
   */
  #fail(error: unknown, earlyWaiters: number): void {
    let failing = earlyWaiters;
    if (error instanceof FirnError && error.code === "counter_strict") {
      this.#strict = error;
      failing = this.#waiters.length;
    }
    if (error instanceof FirnError && error.code === "store_set_back") {
      if (this.#waiters.length === 0) this.#setBack = error;
      failing = this.#waiters.length;
    }
    for (const waiter of this.#waiters.splice(0, failing)) waiter.reject(error);

    if (this.#waiters.length > 0) void this.#refill();
    else if (this.#reserve > 0 && !this.#fleet.stopped) this.#refreshIn(RESERVE_RETRY_MS);
  }

  #refreshIn(ms: number): void {
    this.#refresh = setTimeout(() => {
      const inUse = performance.now() - this.#lastCall < WARM_LIVES * this.#maxAgeMs;
      if (inUse || this.#reserve > 0) void this.#refill();
    }, ms).unref();
  }
}

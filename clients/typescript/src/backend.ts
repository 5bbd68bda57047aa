import { IdBuffer } from "./buffer.js";
import type { Eras } from "./eras.js";
import { Fleet } from "./fleet.js";
import type { Options } from "./options.js";
import {
  erasOrder,
  formattedOrder,
  idsOrder,
  textsOrder,
  type DocumentDetails,
  type Order,
  type TextKind,
} from "./order.js";

/** IDs that were fetched ahead. `Client` describes the calls. */
export interface Buffered {
  next(): Promise<bigint>;
  nextSync(): bigint;
  warm(count: number): Promise<void>;
}

/** Where a client's IDs come from: the servers, or a fake. */
export interface Backend {
  buffer(counter: string | undefined, maxAgeMs: number): Buffered;
  ids(counter: string | undefined, count: number): Promise<bigint[]>;
  formatted(counter: string, document: DocumentDetails, count: number): Promise<string[]>;
  texts(kind: TextKind, count: number): Promise<string[]>;
  eras(): Promise<Eras>;
  close(): void;
}

/** The key under which a fake hands its backend to `Client`'s constructor. The package does not export it. */
export const BACKEND = Symbol("backend");

/** The servers. */
export class Remote implements Backend {
  readonly #fleet: Fleet;

  constructor(options: Options) {
    this.#fleet = new Fleet(options);
  }

  buffer(counter: string | undefined, maxAgeMs: number): Buffered {
    return new IdBuffer(this.#fleet, counter, maxAgeMs);
  }

  ids(counter: string | undefined, count: number): Promise<bigint[]> {
    return this.#gather(count, (missing) => idsOrder(counter, missing));
  }

  formatted(counter: string, document: DocumentDetails, count: number): Promise<string[]> {
    return this.#gather(count, (missing) => formattedOrder(counter, document, missing));
  }

  texts(kind: TextKind, count: number): Promise<string[]> {
    return this.#gather(count, (missing) => textsOrder(kind, missing));
  }

  eras(): Promise<Eras> {
    return this.#fleet.within((deadline) => this.#fleet.call(erasOrder(), deadline));
  }

  close(): void {
    this.#fleet.close();
  }

  /** Fetches `count` items in as many requests as it takes, under one deadline. */
  #gather<T>(count: number, orderFor: (missing: number) => Order<T[]>): Promise<T[]> {
    return this.#fleet.within(async (deadline) => {
      const items: T[] = [];
      while (items.length < count) {
        const part = await this.#fleet.call(orderFor(count - items.length), deadline);
        items.push(...part);
      }
      return items;
    });
  }
}

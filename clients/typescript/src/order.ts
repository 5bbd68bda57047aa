import { Eras, type Era } from "./eras.js";
import { parseId } from "./id.js";
import type { Body } from "./server.js";

export type TextKind = "uuid7" | "ulid";

const TEXT_FORMS: Record<TextKind, RegExp> = {
  uuid7: /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/,
  ulid: /^[0-7][0-9A-HJKMNP-TV-Z]{25}$/,
};

/** What a formatted number is for. */
export interface DocumentDetails {
  /** The text for the format's `{scope}`, which has a series of its own. */
  scope?: string | undefined;
  /** That of a late document, as YYYY-MM-DD. The default is today, in the counter's time zone. */
  date?: string | undefined;
}

/** What to ask a server for, and how to read its answer. */
export interface Order<T> {
  kind: "snowflake" | "counter" | "text" | "layout";
  path: string;
  count: number;
  query?: Record<string, string>;
  /** Orders with the same affinity prefer the same server. */
  affinity?: string;
  /** The IDs are for a buffer, which a strict counter must not fill. */
  buffered?: boolean;
  /** Takes the reply, and the count that was asked for. */
  read: (body: Body, count: number) => T;
}

/** Asks for 1 to `count` IDs, from a counter if one is named. */
export function idsOrder(counter: string | undefined, count: number, buffered = false): Order<bigint[]> {
  if (counter === undefined) return { kind: "snowflake", path: "/v1/ids", count, read: readIds };
  const path = `/v1/counters/${encodeURIComponent(counter)}/ids`;
  return { kind: "counter", path, count, affinity: counter.toLowerCase(), buffered, read: readIds };
}

export function formattedOrder(counter: string, { scope, date }: DocumentDetails, count: number): Order<string[]> {
  const query: Record<string, string> = {};
  if (scope) query.scope = scope;
  if (date) query.date = date;
  return {
    kind: "counter",
    path: `/v1/counters/${encodeURIComponent(counter)}/numbers`,
    count,
    query,
    // Each scope is a series of its own, so different scopes need not meet at one server.
    affinity: counter.toLowerCase() + (scope ?? ""),
    read: ({ numbers }, asked) => readStrings(numbers, asked),
  };
}

export function textsOrder(kind: TextKind, count: number): Order<string[]> {
  const read = ({ ids }: Body, asked: number) => {
    const texts = readStrings(ids, asked);
    if (!texts.every((text) => TEXT_FORMS[kind].test(text))) throw new RangeError(`an ID in it is not a ${kind}`);
    return texts;
  };
  return { kind: "text", path: "/v1/ids", count, query: { kind }, read };
}

export function erasOrder(): Order<Eras> {
  return { kind: "layout", path: "/v1/layout", count: 0, read: readEras };
}

function readStrings(items: unknown, count: number): string[] {
  if (Array.isArray(items) && items.length === count && items.every((item) => typeof item === "string")) return items;
  throw new RangeError(`it does not hold ${count} IDs`);
}

function readIds({ ids }: Body, count: number): bigint[] {
  return readStrings(ids, count).map(parseId);
}

function readEras({ eras }: Body): Eras {
  if (!Array.isArray(eras)) throw new RangeError("it lists no eras");
  return new Eras(eras as Era[]);
}

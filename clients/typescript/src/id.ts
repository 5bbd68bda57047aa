export const MAX_ID = 2n ** 63n - 1n;

/** Reads an ID from its decimal text, as JSON and URLs carry it. It refuses a number, which may have been rounded. */
export function parseId(text: string): bigint {
  if (typeof text !== "string") throw new TypeError(`an ID to parse must be a string, not a ${typeof text}`);
  if (!/^\s*\d{1,19}\s*$/.test(text)) throw new RangeError(`an ID is 1 to 19 digits, not ${quote(text)}`);
  return checkId(BigInt(text));
}

/** A replacer for `JSON.stringify` that writes every bigint as a string, which no reader rounds. */
export function bigintAsString(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? value.toString() : value;
}

export function checkId(id: bigint): bigint {
  if (typeof id !== "bigint") throw new TypeError(`an ID must be a bigint, not a ${typeof id}; parseId reads a string`);
  if (id < 0n || id > MAX_ID) throw new RangeError(`an ID is from 0 to ${MAX_ID}, not ${id}`);
  return id;
}

/** Makes a caller's text safe to show in a message. */
export function quote(text: string): string {
  return JSON.stringify(text.slice(0, 64));
}

// What only JavaScript needs tested. The scenarios cover the rest.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { inspect } from "node:util";
import { bigintAsString, Client, Keys, parseId, PublicIds } from "firn";

const keys = new Keys("1:e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024");

test("an ID goes through JSON unrounded", () => {
  const id = 2n ** 63n - 1n;
  const json = JSON.stringify({ id, count: 1 }, bigintAsString);
  assert.equal(json, '{"id":"9223372036854775807","count":1}');
  assert.equal(parseId(JSON.parse(json).id), id);
});

test("what may not be the ID that was meant is refused", () => {
  assert.throws(() => parseId(2 ** 60), TypeError);
  assert.throws(() => new PublicIds("ord", keys).encode(2 ** 60), TypeError);
  for (const text of ["", "-1", "0x10", "1e3", "9223372036854775808"]) assert.throws(() => parseId(text), RangeError);
});

test("neither a copy nor a log gets a buffer or a secret", () => {
  const client = new Client({ servers: ["http://127.0.0.1:8470"], token: "a-secret-token" });
  assert.deepEqual(globalThis.structuredClone(client), {});
  assert.equal(inspect(client, { showHidden: true }), "Client {}");
  assert.equal(inspect(keys), "Keys { numbers: [ 1 ] }");
});

test("CommonJS can require the package", { skip: !globalThis.process.features.require_module }, () => {
  assert.equal(createRequire(import.meta.url)("firn").Client, Client);
});

// Usage: node publicid.test.js
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { publicIdDecoder } from "./publicid.js";

const { keys, valid, invalid } = JSON.parse(readFileSync(new URL("../../publicid/testdata/vectors.json", import.meta.url)));

test("decodes the valid vectors", () => {
  assert.ok(valid.length > 0);
  for (const vector of valid) assert.equal(publicIdDecoder(vector.prefix, keys)(vector.public), BigInt(vector.id));
});

test("refuses the invalid vectors", () => {
  assert.ok(invalid.length > 0);
  for (const vector of invalid) assert.equal(publicIdDecoder(vector.prefix, keys)(vector.public), null, vector.why);
});

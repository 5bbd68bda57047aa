// What only JavaScript needs tested. The scenarios cover the rest.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { URL } from "node:url";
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

test("a new VM generation is a resume", async (t) => {
  const { ResumeWatch } = await import(new URL("resume.js", import.meta.resolve("firn")));
  const folder = mkdtempSync(join(tmpdir(), "firn"));
  t.after(() => rmSync(folder, { recursive: true }));
  t.mock.method(Date, "now", () => 0); // so that a busy machine shows no leap
  const [vmclock, sysgenid] = [join(folder, "vmclock"), join(folder, "sysgenid")];
  const page = new Uint8Array(4096);
  writeFileSync(vmclock, page);
  writeFileSync(sysgenid, "");

  const watch = new ResumeWatch(vmclock, sysgenid);
  assert.equal(watch.check(), 0);
  writeFileSync(vmclock, page.with(104, 1));
  assert.deepEqual([watch.check(), watch.check()], [1, 1]);
  writeFileSync(sysgenid, Uint8Array.of(1, 0, 0, 0));
  assert.equal(watch.check(), 2);
});

test("a pause between the readings of the two clocks is no resume", async (t) => {
  const { ResumeWatch } = await import(new URL("resume.js", import.meta.resolve("firn")));
  let [elapsed, leap, readings, pauseAfter] = [0, 0, 0, 0];
  const read = () => {
    const reading = elapsed;
    elapsed += ++readings === pauseAfter ? 200 : 1;
    return reading;
  };
  t.mock.method(Date, "now", () => read() + leap);
  t.mock.method(globalThis.performance, "now", read);

  const watch = new ResumeWatch("", "");
  for (pauseAfter = 1; pauseAfter <= 4; pauseAfter++) {
    readings = 0;
    assert.deepEqual([watch.check(), watch.check()], [0, 0]);
  }
  leap = 200;
  assert.equal(watch.check(), 1);
});

// Prints the figures that clients/bench_test.go describes, in nanoseconds.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "firn";

const BURST = 1000;
const ids = new Client({ servers: process.argv.slice(2) });
const next = () => ids.next();

async function time(call: () => Promise<unknown>, calls: number): Promise<number> {
  const start = performance.now();
  for (let i = 0; i < calls; i++) await call();
  return (1e6 * (performance.now() - start)) / calls;
}

function timeSync(call: () => unknown, calls: number): number {
  const start = performance.now();
  for (let i = 0; i < calls; i++) call();
  return (1e6 * (performance.now() - start)) / calls;
}

async function steady(call: () => Promise<unknown>, calls: number): Promise<number[]> {
  const times: number[] = [];
  const start = performance.now();
  for (let i = 0; i < calls; i++) {
    if (performance.now() < start + i) await sleep(1);
    times.push(await time(call, 1));
  }
  return times;
}

const quantile = (values: number[], q: number) => String(values.sort((a, b) => a - b)[Math.floor(q * values.length)]);

timeSync(randomUUID, 1_000_000);
await time(next, 1_000_000);
console.log("sustained", String(await time(next, 1_000_000)));

const buffered: number[] = [];
const uuids: number[] = [];
for (let i = 0; i < 200; i++) {
  await sleep(10);
  buffered.push(await time(next, BURST));
  uuids.push(timeSync(randomUUID, BURST));
}
console.log("buffered", quantile(buffered, 0.5));
console.log("uuid4", quantile(uuids, 0.5));
console.log("round-trip", quantile(await steady(() => ids.batch(1), 2000), 0.5));
await steady(next, 2000);
console.log("steady-p99", quantile(await steady(next, 5000), 0.99));

const sync: number[] = [];
for (let i = 0; i < 200; i++) {
  await sleep(10);
  await ids.warm(2 * BURST);
  sync.push(timeSync(() => ids.nextSync(), BURST));
}
console.log("sync", quantile(sync, 0.5));

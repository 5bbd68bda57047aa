// Makes the calls that the scenarios ask for. clients/driver_test.go describes the protocol.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Eras, FakeClient, FirnError, Keys, parseId, PublicIds, type Source } from "firn";

let client: Client;
let buffered: Partial<Record<string, Source>> = {};

function open(args: string[]): Client {
  const options = new Map(args.map((arg) => [arg.slice(0, arg.indexOf("=")), arg.slice(arg.indexOf("=") + 1)]));
  const file = (name: string) => (options.has(name) ? readFileSync(options.get(name) ?? "", "utf8") : undefined);
  return new Client({
    servers: options.get("servers")?.split(",") ?? [],
    identity: options.get("identity")?.split(","),
    namespace: options.get("namespace"),
    token: options.has("token-file") ? () => file("token-file") ?? "" : options.get("token"),
    tls: options.has("ca") ? { ca: file("ca"), cert: file("cert"), key: file("key") } : undefined,
    allowPlaintextTokens: options.has("allow-plaintext-tokens"),
    timeoutMs: Number(options.get("timeout")),
  });
}

async function call([op, ...args]: string[]): Promise<string | number | bigint> {
  const [first = "", second = "", third = ""] = args;
  switch (op) {
    case "open":
      client = open(args);
      buffered = {};
      return "";
    case "fake":
      client = new FakeClient({ counters: first ? { [first]: BigInt(second) } : {} });
      buffered = {};
      return "";
    case "fail":
      if (client instanceof FakeClient) client.fail(first || null);
      return "";
    case "uuid7":
      return first ? (await client.uuid7Batch(Number(first))).join(" ") : client.uuid7();
    case "ulid":
      return first ? (await client.ulidBatch(Number(first))).join(" ") : client.ulid();
    case "warm":
      await client.warm(Number(first));
      return "";
    case "sync":
      return Array.from({ length: Number(first) }, () => client.nextSync()).join(" ");
    case "close":
      client.close();
      return "";
    case "next":
      return (first ? client.counter(first) : client).next();
    case "buffered":
      return (buffered[first] ??= client.counter(first, { buffered: true })).next();
    case "batch":
      return (await (second ? client.counter(second) : client).batch(Number(first))).join(" ");
    case "formatted": {
      const [counter, document] = [client.formatted(first), { scope: third, date: args[3] }];
      return second === "1" ? counter.next(document) : (await counter.batch(Number(second), document)).join("|");
    }
    case "time": {
      const given = args.flatMap((floor, i) => (i % 2 ? [{ floor, layout: args[i + 1] ?? "" }] : []));
      return (given.length > 0 ? new Eras(given) : await client.eras()).timeOf(parseId(first)).getTime();
    }
    case "encode":
      return new PublicIds(second, Keys.load(first)).encode(BigInt(third));
    default:
      return new PublicIds(second, Keys.load(first)).decode(third);
  }
}

async function caller([each, pause, ...words]: string[]): Promise<string> {
  let lines = "";
  for (let i = 0; i < Number(each); i++) {
    if (pause !== "0") await sleep(Number(pause));
    const start = performance.now();
    const result = await call(words).then(
      (value) => `ok\t${value}`,
      (error: unknown) => {
        if (error instanceof FirnError) return `${error.code}\t${error.message}`;
        if (error instanceof RangeError) return `bad_argument\t${error.message}`;
        throw error;
      },
    );
    lines += `${Math.floor(performance.now() - start)}\t${result.replaceAll("\n", " ")}\n`;
  }
  return lines;
}

for await (const line of createInterface(process.stdin)) {
  const [callers, ...words] = line.split("\t");
  console.log((await Promise.all(Array.from({ length: Number(callers) }, () => caller(words)))).join(""));
}

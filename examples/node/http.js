// Usage: node http.js COUNT URL...
import { IdBuffer, readToken, withFailover } from "./buffer.js";

const [count, ...urls] = process.argv.slice(2);
if (urls.length === 0) throw new Error("usage: node http.js COUNT URL...");
const token = readToken();
const headers = token ? { authorization: `Bearer ${token}` } : {};

async function fetchBatch(url) {
  // Not AbortSignal.timeout, whose timer lets Node exit while a fetch hangs.
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 3000);
  try {
    const reply = await fetch(new URL("/v1/ids?count=100", url), { method: "POST", headers, signal: timeout.signal });
    if (!reply.ok) throw Object.assign(new Error(await reply.text()), { status: reply.status });
    return { ids: (await reply.json()).ids, identity: reply.headers.get("firn-namespace-identity") };
  } finally {
    clearTimeout(timer);
  }
}

// A 4xx status is our own mistake, which another server would refuse too.
const ids = new IdBuffer(withFailover(urls, fetchBatch, (error) => !(error.status < 500)));

for (let i = 0; i < Number(count); i++) console.log(await ids.next());

import http from "node:http";
import https from "node:https";
import { createSecureContext } from "node:tls";
import { FirnError } from "./error.js";
import type { TlsOptions } from "./options.js";

const MAX_REPLY_BYTES = 1 << 20;
/** The client closes an idle connection before the server would. */
const IDLE_MS = 60_000;

/** The JSON of a reply, before it has been checked. */
export interface Body {
  ids?: unknown;
  numbers?: unknown;
  eras?: unknown;
  identity?: unknown;
  error?: { code?: unknown; message?: unknown; limit?: unknown } | null;
}

export interface Reply {
  status: number;
  identity: string;
  coasting: boolean;
  strict: boolean;
  retryAfterMs: number;
  body: Body;
}

/** One server: its connections, and how it last behaved. */
export class Server {
  /** Why its last request failed, if it did. */
  error: FirnError | undefined;
  coasting = false;
  /** When a server that failed or was coasting is worth another try. */
  restsUntil = 0;
  /** When the wait that a 429 asked for ends. */
  limitedUntil = 0;
  /** The most IDs to ask for at once. */
  maxCount = 10_000;

  readonly name: string;
  readonly #url: URL;
  readonly #agent: http.Agent;

  constructor(url: URL, tls: TlsOptions = {}) {
    this.name = url.href.replace(/\/+$/, "");
    this.#url = url;
    const pool = { keepAlive: true, maxSockets: 64, timeout: IDLE_MS };
    const pem = (data?: string | Uint8Array) => data && Buffer.from(data).toString().replaceAll("\uFEFF", "");
    this.#agent =
      url.protocol === "https:"
        ? new https.Agent({
            ...pool,
            secureContext: createSecureContext({ ca: pem(tls.ca), cert: pem(tls.cert), key: pem(tls.key) }),
          })
        : new http.Agent(pool);
  }

  /** Makes one request, which does not keep the process alive. It rejects if no whole reply comes in time. */
  request(method: string, path: string, headers: Record<string, string>, patienceMs: number): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const request = (this.#url.protocol === "https:" ? https : http).request(this.#url, {
        method,
        path: this.#url.pathname.replace(/\/+$/, "") + path,
        headers,
        agent: this.#agent,
      });
      const fail = (error: Error) => {
        clearTimeout(timer);
        request.destroy();
        // Failing to reach each address of a name gives an error with a code and no message.
        reject(new FirnError("unavailable", error.message || String((error as NodeJS.ErrnoException).code)));
      };
      const timer = setTimeout(fail, patienceMs, new Error(`no reply in ${Math.round(patienceMs)} ms`)).unref();
      request.on("error", fail);
      request.on("socket", (socket) => socket.unref());
      request.on("response", (response) => {
        const { socket } = response;
        const chunks: Buffer[] = [];
        let bytes = 0;
        response.on("error", fail);
        response.on("data", (chunk: Buffer) => {
          chunks.push(chunk);
          bytes += chunk.length;
          if (bytes > MAX_REPLY_BYTES) fail(new Error(`the reply is over ${MAX_REPLY_BYTES} bytes`));
        });
        response.on("end", () => {
          clearTimeout(timer);
          const reply = toReply(response, Buffer.concat(chunks).toString());
          // Behind a load balancer, only a new connection reaches another server.
          if (reply.status >= 500 || reply.coasting) socket.destroy();
          resolve(reply);
        });
      });
      request.end();
    });
  }

  close(): void {
    this.#agent.destroy();
  }
}

function toReply({ statusCode, headers }: http.IncomingMessage, text: string): Reply {
  let body: Body;
  try {
    body = Object(JSON.parse(text)) as Body;
  } catch {
    body = {}; // a proxy's page, perhaps
  }
  const retryAfter = headers["retry-after"] ?? "";
  return {
    status: statusCode ?? 0,
    identity: String(headers["firn-namespace-identity"] ?? (typeof body.identity === "string" ? body.identity : "")),
    coasting: headers["firn-coasting"] === "true",
    strict: headers["firn-strict"] === "true",
    retryAfterMs: 1000 * (/^\d{1,4}$/.test(retryAfter) ? Number(retryAfter) : 1),
    body,
  };
}

import { quote } from "./id.js";

/** PEM text, not file names. */
export interface TlsOptions {
  /** The authorities to trust in place of the system's. */
  ca?: string | Uint8Array;
  /** The client's certificate chain. */
  cert?: string | Uint8Array;
  /** The client's private key. */
  key?: string | Uint8Array;
}

export interface Options {
  /** Up to 64 base URLs, such as `https://firn:8470`. */
  servers: readonly string[];
  /**
   * The namespace identity that a server must have, or several whose IDs are known to be disjoint. Counters come
   * only from the first. Without it the first reply decides, and a second identity stops the client for good.
   */
  identity?: string | readonly string[] | undefined;
  /** The default is each server's own. */
  namespace?: string | undefined;
  /** A bearer token, or a function that is asked for it before each request. Beyond loopback it needs https. */
  token?: string | (() => string) | undefined;
  tls?: TlsOptions | undefined;
  /** Sends the token over http to any server. Set it only where a service mesh encrypts the connections. */
  allowPlaintextTokens?: boolean | undefined;
  /** The deadline of a call, retries included. The default is 5,000. */
  timeoutMs?: number | undefined;
  /** How long an ID may wait in the buffer. The default is 1,000. */
  maxAgeMs?: number | undefined;
}

const MAX_SERVERS = 64;
const MAX_DURATION_MS = 3_600_000;

export function checkServers({ servers, tls, token, allowPlaintextTokens }: Options): URL[] {
  if (!(servers instanceof Array) || servers.length < 1 || servers.length > MAX_SERVERS) {
    throw new RangeError(`servers must be an array of 1 to ${MAX_SERVERS} URLs`);
  }
  return servers.map((text, i) => {
    const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
    // The text is not quoted, because it may hold a password.
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
      throw new RangeError(`server ${i + 1} must be a URL such as http://firn:8470, with no user or query`);
    }
    if (tls && url.protocol !== "https:") throw new RangeError(`tls is set, so ${url.origin} must start with https://`);
    if (token !== undefined && allowPlaintextTokens !== true && url.protocol === "http:" && !isLoopback(url)) {
      const advice = "use https://, or set allowPlaintextTokens if a service mesh encrypts the connection";
      throw new RangeError(`the token would travel without TLS to ${url.origin}; ${advice}`);
    }
    return url;
  });
}

/** A URL has already put an IP address in its usual form. */
function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/.test(hostname);
}

export function checkIdentities(identity: Options["identity"]): string[] {
  if (identity === undefined) return [];
  const list = [identity].flat().map((text) => text.trim().toLowerCase());
  // An unset variable must not quietly turn the pin off.
  if (list.length === 0 || list.includes("")) throw new RangeError("identity is empty; `firn layout show` prints it");
  return list;
}

export function checkToken(token: string): string {
  const word = token.trim();
  if (!/^[!-~]{1,4096}$/.test(word))
    throw new RangeError("the token must be one word of 1 to 4096 printable ASCII characters");
  return word;
}

export function checkName(kind: string, name: string): string {
  const word = name.trim();
  if (!/^[\w.:/@{}-]{1,256}$/.test(word)) {
    throw new RangeError(`a ${kind} name is 1 to 256 letters, digits and any of _-.:/@{}, not ${quote(name)}`);
  }
  return word;
}

export function checkDuration(name: string, ms: number): number {
  if (!(Number.isFinite(ms) && ms >= 1 && ms <= MAX_DURATION_MS)) {
    throw new RangeError(`${name} must be a number from 1 to ${MAX_DURATION_MS}, not ${ms}`);
  }
  return ms;
}

export function checkCount(count: number, max: number): number {
  if (!Number.isInteger(count) || count < 0 || count > max) {
    throw new RangeError(`count must be a whole number from 0 to ${max}, not ${count}`);
  }
  return count;
}

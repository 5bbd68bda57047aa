import { createCipheriv, createDecipheriv, hkdfSync } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { FirnError } from "./error.js";
import { checkId, MAX_ID, quote } from "./id.js";

const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
/** The key's number, then 128 bits. */
const BODY = /^[0-9a-hjkmnp-tv-z][0-7][0-9a-hjkmnp-tv-z]{25}$/;
const MAX_KEY_BYTES = 1 << 20;
const ENCODING_OF_MARK: Partial<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };
const ADVICE = "make one with `firn public keygen`";

/** Secrets stay outside the Keys themselves, where no logger or serializer finds them. */
const secretsOf = new WeakMap<Keys, Map<number, Buffer>>();

/** Numbered secrets for public IDs. The first encodes, and all of them decode. */
export class Keys {
  /** The keys' numbers, in order. */
  readonly numbers: readonly number[];

  /** Reads keys separated by newlines or commas, in which `#` starts a comment. */
  constructor(text: string) {
    if (text.length > MAX_KEY_BYTES)
      throw new FirnError("bad_key", `the keys are over the limit of ${MAX_KEY_BYTES} bytes`);
    const secrets = new Map<number, Buffer>();
    for (const entry of text.replace(/#[^\r\n]*/g, "").split(/[\r\n,]/)) {
      if (entry.trim()) addKey(secrets, entry.trim());
    }
    if (secrets.size === 0) throw new FirnError("bad_key", `there is no key; ${ADVICE}`);
    this.numbers = [...secrets.keys()];
    secretsOf.set(this, secrets);
  }

  /** Reads a key file, saved as UTF-8, or as UTF-16 with a byte order mark. */
  static load(path: string | URL): Keys {
    if (typeof path === "string" && /^[^/\\]*[0-9a-f]{32}[^/\\]*$/i.test(path)) {
      throw new FirnError("bad_key", "a key was given where the name of a key file belongs");
    }
    if (statSync(path).size > MAX_KEY_BYTES)
      throw new FirnError("bad_key", `${String(path)} is over the limit of ${MAX_KEY_BYTES} bytes`);
    const data = readFileSync(path);
    const text = new TextDecoder(ENCODING_OF_MARK[data.toString("hex", 0, 2)] ?? "utf-8").decode(data);
    if (text.includes("\0")) {
      const fault = "is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8";
      throw new FirnError("bad_key", `${String(path)} ${fault}`);
    }
    return new Keys(text);
  }
}

function addKey(secrets: Map<number, Buffer>, entry: string): void {
  const refuse = (why: string) => new FirnError("bad_key", `entry ${secrets.size + 1} of the keys ${why}`);
  const [, numeral, digits = ""] = /^["']*\s*(\d+)\s*:\s*([0-9a-f]{64})\s*["']*$/i.exec(entry) ?? [];
  const number = Number(numeral);
  const secret = Buffer.from(digits, "hex");
  if (!(number < ALPHABET.length))
    throw refuse(`is not a number from 0 to 31, a colon and 64 hexadecimal digits; ${ADVICE}`);
  if (isWeak(secret)) throw refuse(`is weak: its secret is a pattern or text, not random; ${ADVICE}`);
  if (secrets.has(number)) throw refuse(`repeats the number ${number}; give each key its own`);
  if ([...secrets.values()].some((other) => other.equals(secret))) throw refuse(`repeats a secret; ${ADVICE}`);
  secrets.set(number, secret);
}

/** Spots what people type in place of random bytes: repeats, runs and text. */
function isWeak(secret: Buffer): boolean {
  const steps = secret.map((byte, i) => byte - secret.readUInt8((i + 1) % secret.length));
  return new Set(secret).size < 17 || new Set(steps).size < 17 || secret.every((byte) => byte < 0x80);
}

interface BlockCipher {
  encrypt: (block: Buffer) => Buffer;
  decrypt: (block: Buffer) => Buffer;
}

function blockCipher(secret: Buffer, info: string): BlockCipher {
  const key = Buffer.from(hkdfSync("sha256", secret, "", info, 32));
  // Without chaining or padding, a cipher keeps nothing between blocks and can be used again.
  const cipher = createCipheriv("aes-256-ecb", key, null).setAutoPadding(false);
  const decipher = createDecipheriv("aes-256-ecb", key, null).setAutoPadding(false);
  return { encrypt: (block) => cipher.update(block), decrypt: (block) => decipher.update(block) };
}

/** Converts the IDs of one type of thing to and from a form such as `ord_146bazsg62s6y7hngyw502s2yp1`. */
export class PublicIds {
  readonly #start: string;
  /** By the character that names the key. */
  readonly #ciphers = new Map<string, BlockCipher>();
  readonly #current: [string, BlockCipher];

  constructor(prefix: string, keys: Keys) {
    const name = prefix.replace(/_$/, "");
    if (!/^[a-z]([a-z0-9_]{0,30}[a-z0-9])?$/.test(name)) {
      throw new RangeError(
        `a prefix is 1 to 32 of a-z, 0-9 and inner '_', starting with a letter, not ${quote(prefix)}`,
      );
    }
    this.#start = `${name}_`;
    for (const [number, secret] of secretsOf.get(keys) ?? []) {
      this.#ciphers.set(ALPHABET.charAt(number), blockCipher(secret, `firn/publicid/v1/${number}/${name}`));
    }
    const [first] = this.#ciphers;
    if (!first) throw new TypeError("keys must come from new Keys(text) or Keys.load(path)");
    this.#current = first;
  }

  encode(id: bigint): string {
    const [keyName, cipher] = this.#current;
    const block = Buffer.alloc(16);
    block.writeBigUInt64BE(checkId(id));
    const digits = BigInt(`0x${cipher.encrypt(block).toString("hex")}`)
      .toString(32)
      .padStart(26, "0");
    return this.#start + keyName + digits.replace(/[i-v]/g, (digit) => ALPHABET.charAt(parseInt(digit, 32)));
  }

  /** Every refusal has the code `invalid_public_id`. Answer it as you would an ID that does not exist. */
  decode(text: string): bigint {
    const refuse = (why: string) => new FirnError("invalid_public_id", `${quote(text)} ${why}`);
    const body = text.slice(this.#start.length);
    if (!text.startsWith(this.#start) || !BODY.test(body))
      throw refuse(`is not ${this.#start} and the 27 characters of a public ID`);
    const cipher = this.#ciphers.get(body.charAt(0));
    if (!cipher) throw refuse("names a key that is not loaded");
    let sealed = 0n;
    for (const digit of body.slice(1)) sealed = (sealed << 5n) | BigInt(ALPHABET.indexOf(digit));
    const block = cipher.decrypt(Buffer.from(sealed.toString(16).padStart(32, "0"), "hex"));
    const id = block.readBigUInt64BE();
    if (id > MAX_ID || block.readBigUInt64BE(8) !== 0n) throw refuse("was changed, or made with another secret");
    return id;
  }
}

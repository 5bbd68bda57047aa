// A decoder of public IDs, written from docs/public-ids.md alone.
import { createDecipheriv, hkdfSync } from "node:crypto";

const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";

// Returns a function from a public ID to its 64-bit ID, as a BigInt, or to null
// if the text is not a public ID. Each key is { number, secret }, the secret in hex.
export function publicIdDecoder(prefix, keys) {
  const aesKeys = new Map(
    keys.map(({ number, secret }) => {
      if (!/^[0-9a-f]{64}$/i.test(secret)) throw new Error(`the secret of key ${number} is not 64 hexadecimal digits`);
      const info = `firn/publicid/v1/${number}/${prefix}`;
      return [Number(number), Buffer.from(hkdfSync("sha256", Buffer.from(secret, "hex"), "", info, 32))];
    }),
  );

  return (text) => {
    if (!text.startsWith(`${prefix}_`) || text.length !== prefix.length + 28) return null;
    const [keyNumber, ...digits] = text.slice(-27).split("").map((character) => ALPHABET.indexOf(character));
    if (!aesKeys.has(keyNumber) || digits.includes(-1)) return null;
    const number = digits.reduce((sum, digit) => sum * 32n + BigInt(digit), 0n);
    if (number >> 128n) return null;

    const aes = createDecipheriv("aes-256-ecb", aesKeys.get(keyNumber), null).setAutoPadding(false);
    const block = aes.update(Buffer.from(number.toString(16).padStart(32, "0"), "hex"));
    const id = block.readBigInt64BE(0);
    return id >= 0n && block.readBigUInt64BE(8) === 0n ? id : null;
  };
}

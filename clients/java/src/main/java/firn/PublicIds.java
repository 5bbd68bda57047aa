package firn;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * Converts the IDs of one type of thing to and from a form such as {@code
 * ord_146bazsg62s6y7hngyw502s2yp1}. Threads may share one.
 */
public final class PublicIds {
  private static final String ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
  private static final int DIGITS = 26;
  /** The key's number, then 128 bits. */
  private static final Pattern BODY = Pattern.compile("[%1$s][0-7][%1$s]{25}".formatted(ALPHABET));

  private final String start;
  private final char current;
  /** By the character that names the key. */
  private final Map<Character, Cipher> deciphers = new HashMap<>();
  private final Cipher cipher;

  /** Takes a prefix of 1 to 32 of a-z, 0-9 and inner underscores, which starts with a letter. */
  public PublicIds(String prefix, Keys keys) {
    String name = prefix.endsWith("_") ? prefix.substring(0, prefix.length() - 1) : prefix;
    Checks.require(
        name.matches("[a-z]([a-z0-9_]{0,30}[a-z0-9])?"),
        "a prefix is 1 to 32 of a-z, 0-9 and inner '_', starting with a letter, not %s",
        Checks.quote(prefix));
    start = name + "_";
    int first = keys.secrets.keySet().iterator().next();
    current = ALPHABET.charAt(first);
    cipher = aes(Cipher.ENCRYPT_MODE, keys, first, name);
    for (int number : keys.secrets.keySet()) {
      deciphers.put(ALPHABET.charAt(number), aes(Cipher.DECRYPT_MODE, keys, number, name));
    }
  }

  /** Returns the public form of an ID, under the first key. */
  public String encode(long id) {
    ByteBuffer sealed = apply(cipher, Checks.id(id), 0);
    long high = sealed.getLong();
    long low = sealed.getLong();
    char[] digits = new char[DIGITS];
    for (int i = DIGITS - 1; i >= 0; i--) {
      digits[i] = ALPHABET.charAt((int) low & 31);
      low = low >>> 5 | high << 59;
      high >>>= 5;
    }
    return start + current + new String(digits);
  }

  /**
   * Returns the ID behind a public ID. Every refusal has the code {@code invalid_public_id}. Answer
   * it as you would an ID that does not exist.
   */
  public long decode(String text) {
    if (!text.startsWith(start) || !BODY.matcher(text.substring(start.length())).matches()) {
      throw refuse(text, "is not " + start + " and the 27 characters of a public ID");
    }
    Cipher decipher = deciphers.get(text.charAt(start.length()));
    if (decipher == null) {
      throw refuse(text, "names a key that is not loaded");
    }
    long high = 0;
    long low = 0;
    for (int i = text.length() - DIGITS; i < text.length(); i++) {
      high = high << 5 | low >>> 59;
      low = low << 5 | ALPHABET.indexOf(text.charAt(i));
    }
    ByteBuffer block = apply(decipher, high, low);
    long id = block.getLong();
    if (id < 0 || block.getLong() != 0) {
      throw refuse(text, "was changed, or made with another secret");
    }
    return id;
  }

  private static FirnException refuse(String text, String why) {
    return new FirnException("invalid_public_id", Checks.quote(text) + " " + why);
  }

  private static ByteBuffer apply(Cipher aes, long high, long low) {
    byte[] block = ByteBuffer.allocate(16).putLong(high).putLong(low).array();
    synchronized (aes) {
      return ByteBuffer.wrap(aes.update(block));
    }
  }

  /**
   * Derives the key by HKDF (RFC 5869) with SHA-256, where no salt means 32 zero bytes. Java 17 has
   * no HKDF, which for one block is two calls of HMAC.
   */
  private static Cipher aes(int mode, Keys keys, int number, String prefix) {
    byte[] info = ("firn/publicid/v1/" + number + "/" + prefix + (char) 1).getBytes(US_ASCII);
    try {
      byte[] key = hmac(hmac(new byte[32], keys.secrets.get(number)), info);
      Cipher aes = Cipher.getInstance("AES/ECB/NoPadding");
      aes.init(mode, new SecretKeySpec(key, "AES"));
      return aes;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JVM lacks AES-256 or HMAC-SHA256", e);
    }
  }

  private static byte[] hmac(byte[] key, byte[] data) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(data);
  }
}

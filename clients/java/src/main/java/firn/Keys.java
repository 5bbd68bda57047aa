package firn;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Numbered secrets for public IDs. The first encodes, and all of them decode. A key that is
 * malformed, weak or repeated is refused with the code {@code bad_key}.
 */
public final class Keys {
  private static final Pattern ENTRY =
      Pattern.compile("[\"']*\\s*(\\d{1,8})\\s*:\\s*(\\p{XDigit}{64})\\s*[\"']*");
  private static final int MAX_BYTES = 1 << 20;
  private static final String ADVICE = "; make one with `firn public keygen`";

  final Map<Integer, byte[]> secrets = new LinkedHashMap<>();

  private Keys() {}

  /** Reads keys separated by newlines or commas, in which {@code #} starts a comment. */
  public static Keys parse(String text) {
    require(text.length() <= MAX_BYTES, "the keys are over the limit of " + MAX_BYTES + " bytes");
    Keys keys = new Keys();
    Arrays.stream(text.split("#[^\r\n]*|[\r\n,]"))
        .map(Checks::trim)
        .filter(entry -> !entry.isEmpty())
        .forEach(keys::add);
    require(!keys.secrets.isEmpty(), "there is no key" + ADVICE);
    return keys;
  }

  /** Reads a key file, saved as UTF-8, or as UTF-16 with a byte order mark. */
  public static Keys load(Path file) throws IOException {
    require(
        file.getParent() != null || !file.toString().matches("(?s).*\\p{XDigit}{32}.*"),
        "a key was given where the name of a key file belongs");
    byte[] data;
    try (InputStream in = Files.newInputStream(file)) {
      data = in.readNBytes(MAX_BYTES + 1);
    }
    require(data.length <= MAX_BYTES, file + " is over the limit of " + MAX_BYTES + " bytes");
    String mark = HexFormat.of().formatHex(data, 0, Math.min(data.length, 2));
    String text = new String(data, mark.equals("fffe") || mark.equals("feff") ? UTF_16 : UTF_8);
    require(
        text.indexOf(0) < 0,
        file + " is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8");
    return parse(text);
  }

  /** Lists the keys' numbers, and never their secrets. */
  @Override
  public String toString() {
    return "Keys" + secrets.keySet();
  }

  private void add(String text) {
    String which = "entry " + (secrets.size() + 1) + " of the keys ";
    Matcher entry = ENTRY.matcher(text);
    require(
        entry.matches() && Integer.parseInt(entry.group(1)) < 32,
        which + "is not a number from 0 to 31, a colon and 64 hexadecimal digits" + ADVICE);
    int number = Integer.parseInt(entry.group(1));
    byte[] secret = HexFormat.of().parseHex(entry.group(2));
    require(!isWeak(secret), which + "is weak: its secret is a pattern or text" + ADVICE);
    require(!secrets.containsKey(number), which + "repeats the number " + number);
    require(
        secrets.values().stream().noneMatch(other -> Arrays.equals(other, secret)),
        which + "repeats a secret" + ADVICE);
    secrets.put(number, secret);
  }

  /** Spots what people type in place of random bytes: repeats, runs and text. */
  private static boolean isWeak(byte[] secret) {
    BitSet values = new BitSet();
    BitSet steps = new BitSet();
    for (int i = 0; i < secret.length; i++) {
      values.set(secret[i] & 0xff);
      steps.set((secret[i] - secret[(i + 1) % secret.length]) & 0xff);
    }
    return values.cardinality() < 17 || steps.cardinality() < 17 || values.length() <= 0x80;
  }

  private static void require(boolean ok, String message) {
    if (!ok) {
      throw new FirnException("bad_key", message);
    }
  }
}

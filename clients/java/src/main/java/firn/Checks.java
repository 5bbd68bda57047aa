package firn;

import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;

/** Checks of what callers pass in. */
final class Checks {
  private static final int MAX_BATCH = 1_000_000;
  /** InetAddress would look a name up, and the builder does no I/O. */
  private static final String LOOPBACK =
      "(?i)(localhost|127(\\.(25[0-5]|2[0-4]\\d|1?\\d?\\d)){3}|\\[::1])(:\\d+)?";

  private Checks() {}

  static void require(boolean ok, String format, Object... args) {
    if (!ok) {
      throw new IllegalArgumentException(format.formatted(args));
    }
  }

  static String trim(String text) {
    return text.replace("\uFEFF", "").strip(); // a byte order mark
  }

  /** Makes a caller's text safe to show in a message. */
  static String quote(String text) {
    return '"' + text.substring(0, Math.min(text.length(), 128)).replaceAll("[^ -~]", "?") + '"';
  }

  /** The error does not quote the text, because it may hold a password. */
  static URI server(String text) {
    String advice = "a server must be a URL such as http://firn:8470, with no user or query";
    String url = trim(text);
    require(url.matches("(?i)https?://([\\w.-]+|\\[[\\da-f:.]+])(:\\d{1,5})?(/[^?#]*)?"), advice);
    try {
      return new URI(url.replaceAll("/+$", ""));
    } catch (URISyntaxException e) {
      throw new IllegalArgumentException(advice);
    }
  }

  static String token(String token) {
    String word = trim(token);
    require(
        word.matches("[!-~]{1,4096}"),
        "the token must be one word of 1 to 4096 printable ASCII characters");
    return word;
  }

  static void protectsToken(URI server) {
    require(
        server.getScheme().equalsIgnoreCase("https") || server.getRawAuthority().matches(LOOPBACK),
        "the token would travel without TLS to %s; use https://, or set allowPlaintextTokens if a"
            + " service mesh encrypts the connection",
        server);
  }

  static int count(int count) {
    return count(count, MAX_BATCH);
  }

  static int count(int count, int most) {
    require(count >= 0 && count <= most, "count must be from 0 to %d, not %d", most, count);
    return count;
  }

  static String name(String kind, String name) {
    String word = trim(name);
    require(
        word.matches("[\\w.:/@{}-]{1,256}"),
        "a %s name is 1 to 256 letters, digits and any of _-.:/@{}, not %s", kind, quote(name));
    return word;
  }

  static Duration duration(String name, Duration d) {
    require(
        d.compareTo(Duration.ofMillis(1)) >= 0 && d.compareTo(Duration.ofHours(1)) <= 0,
        "%s must be from 1 ms to 1 hour, not %s", name, d);
    return d;
  }

  static long id(long id) {
    if (id < 0) {
      throw new IllegalArgumentException("an ID cannot be negative, but this is " + id);
    }
    return id;
  }
}

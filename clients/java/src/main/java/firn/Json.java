package firn;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads the service's JSON into maps, lists, strings, doubles, booleans and nulls. */
final class Json {
  private static final int MAX_DEPTH = 32;

  private final String text;
  private int at;

  private Json(String text) {
    this.text = text;
  }

  /** Anything but a whole object, such as a proxy's page or half a reply, reads as empty. */
  static Map<?, ?> objectOrEmpty(String text) {
    try {
      return new Json(text).value(0) instanceof Map<?, ?> object ? object : Map.of();
    } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
      return Map.of();
    }
  }

  private Object value(int depth) {
    if (depth > MAX_DEPTH) {
      throw new IllegalArgumentException("nested too deeply");
    }
    if (skip('{')) {
      Map<String, Object> object = new HashMap<>();
      for (boolean more = !skip('}'); more; more = hasMore('}')) {
        expect('"');
        String key = string();
        expect(':');
        object.put(key, value(depth + 1));
      }
      return object;
    }
    if (skip('[')) {
      List<Object> array = new ArrayList<>();
      for (boolean more = !skip(']'); more; more = hasMore(']')) {
        array.add(value(depth + 1));
      }
      return array;
    }
    return skip('"') ? string() : literal();
  }

  private String string() {
    StringBuilder out = new StringBuilder();
    for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
      out.append(c == '\\' ? escaped() : c);
    }
    return out.toString();
  }

  private char escaped() {
    char c = text.charAt(at++);
    if (c != 'u') {
      return "\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(c));
    }
    at += 4;
    return (char) Integer.parseInt(text, at - 4, at, 16);
  }

  private Object literal() {
    int start = at;
    while (",]} \t\r\n".indexOf(text.charAt(at)) < 0) {
      at++;
    }
    String word = text.substring(start, at);
    return switch (word) {
      case "null" -> null;
      case "true", "false" -> Boolean.valueOf(word);
      default -> Double.valueOf(word);
    };
  }

  private boolean hasMore(char end) {
    if (skip(',')) {
      return true;
    }
    expect(end);
    return false;
  }

  private void expect(char c) {
    if (!skip(c)) {
      throw new IllegalArgumentException("expected " + c);
    }
  }

  private boolean skip(char c) {
    while (text.charAt(at) <= ' ') {
      at++;
    }
    boolean found = text.charAt(at) == c;
    if (found) {
      at++;
    }
    return found;
  }
}

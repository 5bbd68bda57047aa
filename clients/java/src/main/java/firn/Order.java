package firn;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.BiFunction;

/**
 * What to ask a server for, and how to read its answer.
 *
 * @param affinity orders with the same one prefer the same server; null if servers take turns
 * @param buffered the IDs are for a buffer, which a strict counter must not fill
 * @param reader takes the reply, and the count that was asked for
 */
record Order<T>(
    Kind kind,
    String path,
    Map<String, String> query,
    String affinity,
    boolean buffered,
    BiFunction<Map<?, ?>, Integer, T> reader) {
  enum Kind { SNOWFLAKE, COUNTER, TEXT, LAYOUT }

  /** Asks for IDs, from a counter if one is named. */
  static Order<long[]> ids(String counter, boolean buffered) {
    if (counter == null) {
      return new Order<>(Kind.SNOWFLAKE, "/v1/ids", Map.of(), null, false, Order::readIds);
    }
    String path = "/v1/counters/" + URLEncoder.encode(counter, UTF_8) + "/ids";
    String affinity = counter.toLowerCase(Locale.ROOT);
    return new Order<>(Kind.COUNTER, path, Map.of(), affinity, buffered, Order::readIds);
  }

  static Order<List<String>> formatted(String counter, Formatted.Document document) {
    Map<String, String> query = new HashMap<>();
    if (!document.scope().isEmpty()) {
      query.put("scope", document.scope());
    }
    if (document.date() != null) {
      query.put("date", document.date().toString());
    }
    String path = "/v1/counters/" + URLEncoder.encode(counter, UTF_8) + "/numbers";
    // Each scope is a series of its own, so different scopes need not meet at one server.
    String affinity = counter.toLowerCase(Locale.ROOT) + document.scope();
    return new Order<>(Kind.COUNTER, path, query, affinity, false, Order::readNumbers);
  }

  static Order<List<String>> texts(TextKind kind) {
    Map<String, String> query = Map.of("kind", kind.name().toLowerCase(Locale.ROOT));
    return new Order<>(
        Kind.TEXT, "/v1/ids", query, null, false, (body, count) -> readTexts(kind, body, count));
  }

  static Order<Eras> eras() {
    return new Order<>(Kind.LAYOUT, "/v1/layout", Map.of(), null, false, Order::readEras);
  }

  /** Returns the path and the query. A count of 0 and a null namespace are left out. */
  String target(int count, String namespace) {
    StringJoiner target = new StringJoiner("&", path + "?", "");
    if (count > 0) {
      target.add("count=" + count);
    }
    if (namespace != null) {
      target.add("namespace=" + URLEncoder.encode(namespace, UTF_8));
    }
    query.forEach((name, value) -> target.add(name + "=" + URLEncoder.encode(value, UTF_8)));
    return target.toString();
  }

  private static List<String> readStrings(Object items, int count) {
    if (items instanceof List<?> list
        && list.size() == count
        && list.stream().allMatch(String.class::isInstance)) {
      return list.stream().map(String.class::cast).toList();
    }
    throw new IllegalArgumentException("it does not hold " + count + " IDs");
  }

  private static long[] readIds(Map<?, ?> body, int count) {
    return readStrings(body.get("ids"), count).stream().mapToLong(Order::readId).toArray();
  }

  private static long readId(Object text) {
    return Checks.id(Long.parseLong(String.valueOf(text)));
  }

  private static List<String> readNumbers(Map<?, ?> body, int count) {
    return readStrings(body.get("numbers"), count);
  }

  private static List<String> readTexts(TextKind kind, Map<?, ?> body, int count) {
    List<String> texts = readStrings(body.get("ids"), count);
    Checks.require(texts.stream().allMatch(kind::matches), "an ID in it is not a %s", kind);
    return texts;
  }

  private static Eras readEras(Map<?, ?> body, int unused) {
    if (!(body.get("eras") instanceof List<?> items)) {
      throw new IllegalArgumentException("it lists no eras");
    }
    List<Eras.Era> eras = new ArrayList<>();
    for (Object item : items) {
      Map<?, ?> era = item instanceof Map<?, ?> object ? object : Map.of();
      eras.add(new Eras.Era(readId(era.get("floor")), String.valueOf(era.get("layout"))));
    }
    return new Eras(eras);
  }
}

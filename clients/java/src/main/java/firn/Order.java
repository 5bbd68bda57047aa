package firn;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/**
 * What to ask a server for, and how to read its answer given the count that was asked for. A
 * buffered order is for a buffer, which a strict counter must not fill.
 */
record Order<T>(
    Kind kind, String path, int count, boolean buffered, BiFunction<Map<?, ?>, Integer, T> reader) {
  enum Kind { IDS, COUNTER, LAYOUT }

  static Order<long[]> ids(String counter, int count, boolean buffered) {
    return counter == null
        ? new Order<>(Kind.IDS, "/v1/ids", count, false, Order::readIds)
        : new Order<>(
            Kind.COUNTER, "/v1/counters/" + counter + "/ids", count, buffered, Order::readIds);
  }

  static Order<Eras> eras() {
    return new Order<>(Kind.LAYOUT, "/v1/layout", 0, false, (body, count) -> readEras(body));
  }

  Order<T> smaller() {
    return new Order<>(kind, path, (count + 3) / 4, buffered, reader);
  }

  private static long[] readIds(Map<?, ?> body, int count) {
    if (body.get("ids") instanceof List<?> ids && ids.size() == count) {
      return ids.stream().mapToLong(Order::readId).toArray();
    }
    throw new IllegalArgumentException("it does not hold " + count + " IDs");
  }

  private static long readId(Object text) {
    return Checks.id(Long.parseLong(String.valueOf(text)));
  }

  private static Eras readEras(Map<?, ?> body) {
    List<Eras.Era> eras = new ArrayList<>();
    if (body.get("eras") instanceof List<?> list) {
      for (Object item : list) {
        Map<?, ?> era = item instanceof Map<?, ?> object ? object : Map.of();
        eras.add(new Eras.Era(readId(era.get("floor")), String.valueOf(era.get("layout"))));
      }
    } else {
      // A reply that lists no eras describes just one.
      long floor = body.containsKey("floor") ? readId(body.get("floor")) : 0;
      eras.add(new Eras.Era(floor, String.valueOf(body.get("spec"))));
    }
    return new Eras(eras);
  }
}

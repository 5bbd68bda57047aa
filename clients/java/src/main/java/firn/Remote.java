package firn;

import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongSupplier;

/** The servers. A batch takes as many requests as it needs, under one deadline. */
record Remote(Fleet fleet) implements Backend {
  @Override
  public LongSupplier buffer(String counter, long maxAgeNanos) {
    return new Buffer(fleet, Order.ids(counter, true), maxAgeNanos)::next;
  }

  @Override
  public long[] ids(String counter, int count) {
    long deadline = fleet.deadline();
    LongBuffer ids = LongBuffer.allocate(count);
    while (ids.hasRemaining()) {
      ids.put(fleet.call(Order.ids(counter, false), ids.remaining(), deadline));
    }
    return ids.array();
  }

  @Override
  public List<String> formatted(String counter, Formatted.Document document, int count) {
    return gather(Order.formatted(counter, document), count);
  }

  @Override
  public List<String> texts(TextKind kind, int count) {
    return gather(Order.texts(kind), count);
  }

  @Override
  public Eras eras() {
    return fleet.call(Order.eras(), 0, fleet.deadline());
  }

  @Override
  public void close() {
    fleet.close();
  }

  private List<String> gather(Order<List<String>> order, int count) {
    long deadline = fleet.deadline();
    List<String> texts = new ArrayList<>(count);
    while (texts.size() < count) {
      texts.addAll(fleet.call(order, count - texts.size(), deadline));
    }
    return texts;
  }
}

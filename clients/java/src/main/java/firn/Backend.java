package firn;

import java.util.List;
import java.util.function.LongSupplier;

/** Where a client's IDs come from: the servers, or a fake. A null counter means Snowflake IDs. */
interface Backend {
  LongSupplier buffer(String counter, long maxAgeNanos);

  long[] ids(String counter, int count);

  List<String> formatted(String counter, Formatted.Document document, int count);

  List<String> texts(TextKind kind, int count);

  Eras eras();

  void close();
}

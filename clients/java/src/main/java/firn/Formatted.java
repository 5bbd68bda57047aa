package firn;

import java.time.LocalDate;
import java.util.List;
import java.util.Objects;

/**
 * A counter with a format. Each call asks a server, which dates the number. It is immutable, so
 * threads may share one.
 *
 * <pre>{@code
 * String number = ids.formatted("orders").scope("acme").next();
 * }</pre>
 */
public final class Formatted {
  private static final int MAX_BATCH = 1000;

  /** What a number is for. The scope may be empty, and the date null. */
  record Document(String scope, LocalDate date) {}

  private final Backend backend;
  private final String name;
  private final Document document;

  Formatted(Backend backend, String name, Document document) {
    this.backend = backend;
    this.name = name;
    this.document = document;
  }

  /** Returns this counter with the text for the format's scope, which has a series of its own. */
  public Formatted scope(String scope) {
    Objects.requireNonNull(scope, "scope");
    return new Formatted(backend, name, new Document(scope, document.date));
  }

  /** Returns this counter for a late document. The default is today, in the counter's zone. */
  public Formatted date(LocalDate date) {
    Objects.requireNonNull(date, "date");
    return new Formatted(backend, name, new Document(document.scope, date));
  }

  /** Returns a number such as {@code ORD-20261229-0042}. */
  public String next() {
    return batch(1).get(0);
  }

  /** Returns up to 1,000 numbers. */
  public List<String> batch(int count) {
    return backend.formatted(name, document, Checks.count(count, MAX_BATCH));
  }
}

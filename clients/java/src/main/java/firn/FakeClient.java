package firn;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;

/**
 * A {@link Client} for tests, which needs no server. Every one issues the same IDs, from
 * 100000000000000001, so keep it out of production.
 */
public final class FakeClient extends Client {
  private final Memory memory;

  /** Makes one whose counters all start at 1. */
  public FakeClient() {
    this(Map.of());
  }

  /** Takes the first numbers of counters that do not start at 1. */
  public FakeClient(Map<String, Long> counters) {
    this(new Memory(counters));
  }

  private FakeClient(Memory memory) {
    super(memory, Duration.ZERO);
    this.memory = memory;
  }

  /** Makes every call throw a {@link FirnException} with this code, until it is given null. */
  public void fail(String code) {
    memory.failure = code;
  }

  /** A backend that counts. */
  private static final class Memory implements Backend {
    /** The first ID is odd and above 2^53, so that code which rounds it fails at once. */
    private static final long BEFORE_FIRST_ID = 100_000_000_000_000_000L;
    private static final String LAYOUT =
        "time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z";
    /** Both hold the time 2026-01-01T00:00:00Z. */
    private static final Map<TextKind, String> TEXT_FORMS =
        Map.of(TextKind.UUID7, "019b76da-a800-7000-8000-%012d", TextKind.ULID, "01KDVDNA00%016d");

    /** The last number of each series. */
    private final Map<String, Long> last = new HashMap<>();
    /** The code with which calls fail, or null. */
    private volatile String failure;
    private volatile boolean closed;

    Memory(Map<String, Long> counters) {
      last.put(seriesOf(null), BEFORE_FIRST_ID);
      counters.forEach(
          (name, start) -> last.put(seriesOf(Checks.name("counter", name)), Checks.id(start) - 1));
    }

    @Override
    public LongSupplier buffer(String counter, long maxAgeNanos) {
      return () -> ids(counter, 1)[0];
    }

    @Override
    public long[] ids(String counter, int count) {
      return take(seriesOf(counter), count).toArray();
    }

    @Override
    public List<String> formatted(String counter, Formatted.Document document, int count) {
      String name = counter.toLowerCase(Locale.ROOT);
      String series = document.scope().isEmpty() ? name : name + "-" + document.scope();
      return take("formatted " + series, count).mapToObj(n -> series + "-" + n).toList();
    }

    @Override
    public List<String> texts(TextKind kind, int count) {
      String form = TEXT_FORMS.get(kind);
      return take(kind.name(), count).mapToObj(n -> String.format(Locale.ROOT, form, n)).toList();
    }

    @Override
    public Eras eras() {
      checkWorking();
      return new Eras(List.of(new Eras.Era(0, LAYOUT)));
    }

    @Override
    public void close() {
      closed = true;
    }

    private synchronized LongStream take(String series, int count) {
      checkWorking();
      long before = last.getOrDefault(series, 0L);
      if (before > Long.MAX_VALUE - count) {
        throw new FirnException("counter_exhausted", "the counter has reached " + Long.MAX_VALUE);
      }
      last.put(series, before + count);
      return LongStream.rangeClosed(1, count).map(i -> before + i);
    }

    private void checkWorking() {
      if (closed) {
        throw new FirnException("closed", "the client is closed");
      }
      String code = failure;
      if (code != null) {
        throw new FirnException(code, "the fake client was told to fail with " + code);
      }
    }

    private static String seriesOf(String counter) {
      return counter == null ? "snowflake" : "counter " + counter.toLowerCase(Locale.ROOT);
    }
  }
}

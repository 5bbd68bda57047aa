package firn;

import java.net.URI;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;

/**
 * A client of the servers of one namespace. A program needs only one, and need not close it.
 *
 * <pre>{@code
 * Client ids = Client.builder("http://firn:8470").build();
 * long id = ids.next();
 * }</pre>
 */
public final class Client implements IdSource, AutoCloseable {
  private static final int MAX_SERVERS = 64;
  private static final int MAX_BATCH = 1_000_000;

  private final Fleet fleet;
  private final Buffer buffer;

  private Client(Builder b) {
    List<Server> servers = b.servers.stream().map(url -> new Server(url, b.tls)).toList();
    fleet = new Fleet(servers, b.identities, b.namespace, b.token, b.timeout);
    buffer = new Buffer(fleet, null, b.maxAge.toNanos());
  }

  /** Starts a client of up to 64 base URLs, such as {@code http://firn:8470}. */
  public static Builder builder(String... servers) {
    return builder(List.of(servers));
  }

  /** Starts a client of up to 64 base URLs. */
  public static Builder builder(List<String> servers) {
    return new Builder(servers);
  }

  /** Returns an ID from a buffer that refills in the background. */
  @Override
  public long next() {
    return buffer.next();
  }

  @Override
  public long[] batch(int count) {
    return fetch(null, count);
  }

  /** Returns a counter, each call of which asks a server. */
  public IdSource counter(String name) {
    return new Counter(Checks.name("counter", name), false);
  }

  /**
   * Returns a counter with a buffer of its own. It is faster, but its numbers are out of order
   * between processes and those left at exit are lost, so a strict counter refuses it with the code
   * {@code counter_strict}.
   */
  public IdSource bufferedCounter(String name) {
    return new Counter(Checks.name("counter", name), true);
  }

  /**
   * Fetches the namespace's layouts, which tell the time in an ID. Fetch them again after a change
   * of layout.
   */
  public Eras eras() {
    return fleet.eras(fleet.deadline());
  }

  /** Makes later calls fail with the code {@code closed}. Idle connections close by themselves. */
  @Override
  public void close() {
    fleet.close();
  }

  private long[] fetch(String counter, int count) {
    Checks.require(
        count >= 0 && count <= MAX_BATCH, "count must be from 0 to %d, not %d", MAX_BATCH, count);
    long deadline = fleet.deadline();
    long[] ids = new long[count];
    int filled = 0;
    while (filled < count) {
      long[] part = fleet.ids(counter, count - filled, false, deadline);
      System.arraycopy(part, 0, ids, filled, part.length);
      filled += part.length;
    }
    return ids;
  }

  private final class Counter implements IdSource {
    private final String name;
    private final Buffer numbers;

    Counter(String name, boolean buffered) {
      this.name = name;
      numbers = buffered ? new Buffer(fleet, name, Buffer.FOREVER) : null;
    }

    @Override
    public long next() {
      return numbers == null ? batch(1)[0] : numbers.next();
    }

    @Override
    public long[] batch(int count) {
      return fetch(name, count);
    }
  }

  /** The options of a client. A bad one throws {@link IllegalArgumentException}. */
  public static final class Builder {
    private final List<URI> servers;
    private List<String> identities = List.of();
    private String namespace;
    private Supplier<String> token;
    private SSLContext tls;
    private Duration timeout = Duration.ofSeconds(5);
    private Duration maxAge = Duration.ofSeconds(1);

    private Builder(List<String> servers) {
      Checks.require(
          !servers.isEmpty() && servers.size() <= MAX_SERVERS,
          "servers must be 1 to %d URLs, not %d", MAX_SERVERS, servers.size());
      this.servers = servers.stream().map(Checks::server).toList();
    }

    /**
     * Sets the namespace identity that a server must have, or several whose IDs are known to be
     * disjoint. Counters come only from the first. Without it the first reply decides, and a second
     * identity stops the client for good.
     */
    public Builder identity(String... identities) {
      List<String> list =
          Arrays.stream(identities)
              .map(text -> text == null ? "" : Checks.trim(text).toLowerCase(Locale.ROOT))
              .toList();
      // An unset variable must not quietly turn the pin off.
      Checks.require(
          !list.isEmpty() && !list.contains(""), "identity is empty; `firn layout show` prints it");
      this.identities = list;
      return this;
    }

    /** Names the namespace. The default is each server's own. */
    public Builder namespace(String namespace) {
      this.namespace = Checks.name("namespace", namespace);
      return this;
    }

    /** Sets the bearer token. */
    public Builder token(String token) {
      String checked = Checks.token(token);
      this.token = () -> checked;
      return this;
    }

    /** Sets a function that is asked for the bearer token before each request. */
    public Builder token(Supplier<String> token) {
      Objects.requireNonNull(token, "token");
      this.token = () -> Checks.token(token.get());
      return this;
    }

    /** Sets a private authority or a client certificate. {@link Pem} reads them from files. */
    public Builder tls(SSLContext tls) {
      for (URI url : servers) {
        Checks.require(
            url.getScheme().equalsIgnoreCase("https"),
            "tls is set, so %s must start with https://", url);
      }
      this.tls = Objects.requireNonNull(tls, "tls");
      return this;
    }

    /** Sets the deadline of a call, retries included. The default is five seconds. */
    public Builder timeout(Duration timeout) {
      this.timeout = Checks.duration("timeout", timeout);
      return this;
    }

    /** Sets how long an ID may wait in the buffer. The default is one second. */
    public Builder maxAge(Duration maxAge) {
      this.maxAge = Checks.duration("maxAge", maxAge);
      return this;
    }

    /** Returns the client. Its first call connects. */
    public Client build() {
      return new Client(this);
    }
  }
}

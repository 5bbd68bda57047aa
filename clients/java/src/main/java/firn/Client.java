package firn;

import java.net.URI;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;

/**
 * A client of the servers of one namespace. A program needs only one, and need not close it. It
 * drops its buffers when it sees that the process was resumed from a snapshot.
 *
 * <pre>{@code
 * Client ids = Client.builder("http://firn:8470").build();
 * long id = ids.next();
 * }</pre>
 */
public class Client implements IdSource, AutoCloseable {
  private static final int MAX_SERVERS = 64;

  private final Backend backend;
  private final LongSupplier buffer;

  Client(Backend backend, Duration maxAge) {
    this.backend = backend;
    buffer = backend.buffer(null, maxAge.toNanos());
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
    return buffer.getAsLong();
  }

  @Override
  public long[] batch(int count) {
    return backend.ids(null, Checks.count(count));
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

  /** Returns a counter that was created with a format, and so gives text such as ORD-0042. */
  public Formatted formatted(String name) {
    return new Formatted(backend, Checks.name("counter", name), new Formatted.Document("", null));
  }

  /** Asks a server for a version 7 UUID. */
  public UUID uuid7() {
    return uuid7Batch(1).get(0);
  }

  /** Returns up to 1,000,000 version 7 UUIDs. */
  public List<UUID> uuid7Batch(int count) {
    List<String> texts = backend.texts(TextKind.UUID7, Checks.count(count));
    return texts.stream().map(UUID::fromString).toList();
  }

  /** Asks a server for a ULID. */
  public String ulid() {
    return ulidBatch(1).get(0);
  }

  /** Returns up to 1,000,000 ULIDs. */
  public List<String> ulidBatch(int count) {
    return backend.texts(TextKind.ULID, Checks.count(count));
  }

  /**
   * Fetches the namespace's layouts, which tell the time in an ID. Fetch them again after a change
   * of layout.
   */
  public Eras eras() {
    return backend.eras();
  }

  /** Makes later calls fail with the code {@code closed}. Idle connections close by themselves. */
  @Override
  public void close() {
    backend.close();
  }

  private final class Counter implements IdSource {
    private final String name;
    /** Null for no buffer. */
    private final LongSupplier numbers;

    Counter(String name, boolean buffered) {
      this.name = name;
      numbers = buffered ? backend.buffer(name, Buffer.FOREVER) : null;
    }

    @Override
    public long next() {
      return numbers == null ? batch(1)[0] : numbers.getAsLong();
    }

    @Override
    public long[] batch(int count) {
      return backend.ids(name, Checks.count(count));
    }
  }

  /** The options of a client. A bad one throws {@link IllegalArgumentException}. */
  public static final class Builder {
    private final List<URI> servers;
    private List<String> identities = List.of();
    private String namespace;
    private Supplier<String> token;
    private SSLContext tls;
    private boolean allowPlaintextTokens;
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

    /** Sets the bearer token. Beyond loopback it needs https. */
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

    /**
     * Sends the token over http to any server. Set it only where a service mesh encrypts the
     * connections.
     */
    public Builder allowPlaintextTokens(boolean allow) {
      allowPlaintextTokens = allow;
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
      if (token != null && !allowPlaintextTokens) {
        servers.forEach(Checks::protectsToken);
      }
      // Sorted, so that every client lists them in one order.
      List<Server> sorted =
          servers.stream()
              .sorted(Comparator.comparing(url -> url.getRawAuthority().toLowerCase(Locale.ROOT)))
              .map(url -> new Server(url, tls))
              .toList();
      Fleet fleet = new Fleet(sorted, identities, namespace, token, timeout);
      return new Client(new Remote(fleet), maxAge);
    }
  }
}

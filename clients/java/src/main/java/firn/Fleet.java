package firn;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import firn.Order.Kind;
import firn.Server.Reply;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;

/**
 * The servers of one namespace. A call goes from one to the next until it succeeds or its deadline
 * passes. Times are those of {@link System#nanoTime}.
 */
final class Fleet {
  /** How long a server that failed or was coasting is left alone. */
  private static final long REST = MILLISECONDS.toNanos(2000);
  /** How long it then has to answer, while another is known to be well. */
  private static final long PROBE = MILLISECONDS.toNanos(100);
  private static final long FIRST_PAUSE = MILLISECONDS.toNanos(5);
  private static final long LONGEST_PAUSE = MILLISECONDS.toNanos(250);

  /** A value, or else an error after which another server may be asked. */
  private record Outcome<T>(T value, FirnException error, boolean refused) {
    static <T> Outcome<T> miss(String code, String message) {
      return new Outcome<>(null, new FirnException(code, message), false);
    }
  }

  final Duration timeout;

  private final List<Server> servers;
  private final List<String> pinned;
  private final String namespace;
  private final Supplier<String> token;
  private final AtomicReference<String> learnt = new AtomicReference<>();
  private final AtomicInteger turn = new AtomicInteger(ThreadLocalRandom.current().nextInt());
  /** Why no call will succeed again. */
  private volatile FirnException stopped;

  Fleet(
      List<Server> servers,
      List<String> pinned,
      String namespace,
      Supplier<String> token,
      Duration timeout) {
    this.servers = servers;
    this.pinned = pinned;
    this.namespace = namespace;
    this.token = token;
    this.timeout = timeout;
  }

  long deadline() {
    return System.nanoTime() + timeout.toNanos();
  }

  void checkRunning() {
    if (stopped != null) {
      throw stopped.copy();
    }
  }

  void close() {
    stopped = new FirnException("closed", "the client is closed");
  }

  /** Sums up why no server answered, under the most telling code. */
  FirnException failure() {
    String start = "no server could serve the call within " + timeout.toMillis() + " ms (";
    StringJoiner message = new StringJoiner("; ", start, ")");
    FirnException telling = null;
    for (Server server : servers) {
      FirnException error = server.error;
      message.add(server.url + ": " + (error == null ? "not finished" : error.getMessage()));
      if (telling == null && error != null && !error.code().matches("unavailable|identity_.*")) {
        telling = error;
      }
    }
    if (telling != null) {
      Duration retryAfter = telling.retryAfter().orElse(null);
      return new FirnException(telling.code(), message.toString(), retryAfter);
    }
    boolean strays = servers.stream().allMatch(Server::isStray);
    return new FirnException(strays ? "identity_mismatch" : "unavailable", message.toString());
  }

  /** Returns the first good answer, which holds from 1 to count items. */
  <T> T call(Order<T> order, int count, long deadline) {
    long patience = timeout.toNanos() / Math.max(5, servers.size() + 1);
    if (order.kind() == Kind.COUNTER && servers.size() > 1) {
      probeRested(patience);
    }
    for (long pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      long began = System.nanoTime();
      T result = round(order, count, patience, deadline);
      if (result != null) {
        return result;
      }
      long now = System.nanoTime();
      if (now - deadline >= 0
          || servers.stream().allMatch(s -> s.limitedUntil - deadline >= 0 || s.isStray())) {
        throw failure();
      }
      if (now - began >= patience) {
        // Perhaps every server is merely slow, or its layout cannot make so many in time.
        patience *= 2;
        count = (count + 3) / 4;
      }
      try {
        long jittered = ThreadLocalRandom.current().nextLong(pause / 2, pause);
        NANOSECONDS.sleep(Math.min(jittered, deadline - now));
      } catch (InterruptedException e) {
        throw FirnException.interrupted();
      }
    }
  }

  /** Tries each server once, best first. It returns null if another round may help. */
  private <T> T round(Order<T> order, int count, long patience, long deadline) {
    T secondChoice = null;
    FirnException refusal = null;
    List<Server> queue = ranked(order);
    while (!queue.isEmpty()) {
      checkRunning();
      Server server = queue.remove(0);
      long now = System.nanoTime();
      if (now - deadline >= 0) {
        break;
      }
      if (now - server.limitedUntil < 0 || secondChoice != null && now - server.restsUntil < 0) {
        continue;
      }
      long wait = Math.min(patience, (deadline - now) / (secondChoice == null ? 1 : 2));
      if (server.error != null && queue.stream().anyMatch(other -> other.error == null)) {
        wait = Math.min(wait, PROBE);
      }
      Outcome<T> outcome = attempt(server, order, count, wait);
      if (outcome.error == null) {
        server.error = null;
        if (!server.coasting || order.kind() != Kind.SNOWFLAKE) {
          return outcome.value;
        }
        secondChoice = outcome.value;
      } else if (server.error == null || System.nanoTime() - deadline < 0) {
        // A try that the deadline cut short says less than the one before it.
        server.error = outcome.error;
      }
      if (outcome.refused && refusal == null) {
        // This server may be a stray, or not have a new token yet, so the others are still asked.
        refusal = outcome.error;
      }
      server.restsUntil = System.nanoTime() + REST;
    }
    checkRunning();
    if (secondChoice == null && refusal != null) {
      throw refusal;
    }
    return secondChoice;
  }

  /** Healthy servers come first, then coasting ones, then those that failed. */
  private List<Server> ranked(Order<?> order) {
    long now = System.nanoTime();
    // Other threads change the servers, and a sort needs ranks that hold still.
    Map<Server, Integer> ranks = new HashMap<>();
    for (Server server : servers) {
      int rank = server.coasting ? 1 : 0;
      if (server.error != null) {
        rank = 2;
      }
      // A counter does not try whether a server is back, since a lost reply leaves a gap. See
      // probeRested.
      boolean worthTrying = order.kind() != Kind.COUNTER && now - server.restsUntil >= 0;
      ranks.put(server, worthTrying ? 0 : rank);
    }
    int start = order.affinity() == null ? turn.getAndIncrement() : hash(order.affinity());
    List<Server> queue = new ArrayList<>(servers);
    Collections.rotate(queue, -Integer.remainderUnsigned(start, queue.size()));
    queue.sort(Comparator.comparing(ranks::get));
    return queue;
  }

  /** Every client hashes alike, so the callers of a strict counter meet at one server. */
  private static int hash(String affinity) {
    try {
      byte[] digest = MessageDigest.getInstance("SHA-256").digest(affinity.getBytes(UTF_8));
      return ByteBuffer.wrap(digest).getInt();
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("this JVM lacks SHA-256", e);
    }
  }

  /**
   * Finds out in the background which servers are well again, so that a counter returns to its
   * preferred one.
   */
  private void probeRested(long patience) {
    long now = System.nanoTime();
    for (Server server : servers) {
      boolean avoided = server.error != null || server.coasting;
      if (avoided && now - server.restsUntil >= 0 && now - server.limitedUntil >= 0) {
        server.restsUntil = now + patience + REST;
        Background.THREADS.submit(() -> probe(server, patience));
      }
    }
  }

  private void probe(Server server, long patience) {
    if (attempt(server, Order.ids(null, false), 1, patience).error == null) {
      server.error = null;
    }
  }

  /** Asks one server. It throws an error that no other server may be asked to overrule. */
  private <T> Outcome<T> attempt(Server server, Order<T> order, int wanted, long wait) {
    int count = Math.min(wanted, server.maxCount);
    long end = System.nanoTime() + wait;
    Reply reply;
    try {
      String method = order.kind() == Kind.LAYOUT ? "GET" : "POST";
      String bearer = token == null ? null : token.get();
      String target = order.target(count, namespace);
      reply = server.request(method, target, bearer, order.buffered(), wait);
    } catch (IOException e) {
      return Outcome.miss("unavailable", e.getMessage());
    }

    int status = reply.status();
    if (status != 200) {
      Map<?, ?> sent = reply.body().get("error") instanceof Map<?, ?> object ? object : Map.of();
      if (sent.get("limit") instanceof Double limit && limit >= 1 && limit < count) {
        // The limit is the server's largest reply or, with 429, a second's worth of the quota.
        server.maxCount = limit.intValue();
        if (status != 429) {
          return attempt(server, order, count, Math.max(1, end - System.nanoTime()));
        }
      }
      FirnException error = toError(reply, sent);
      if (status == 409) {
        throw error; // a server that has not noticed a set-back would repeat numbers
      }
      if (status == 429) {
        server.limitedUntil = System.nanoTime() + reply.retryAfter().toNanos();
      }
      return new Outcome<>(null, error, status < 500 && status != 429);
    }
    FirnException wrong = checkIdentity(reply.identity(), order.kind());
    if (wrong != null) {
      return new Outcome<>(null, wrong, false);
    }
    if (order.buffered() && reply.strict()) {
      // The server would have refused, had a proxy not dropped the request's header.
      String message = "the counter is strict, so its numbers may not be buffered";
      throw new FirnException("counter_strict", message);
    }
    server.coasting = reply.coasting();
    try {
      return new Outcome<>(order.reader().apply(reply.body(), count), null, false);
    } catch (IllegalArgumentException e) {
      return Outcome.miss("bad_reply", "cannot read the reply: " + e.getMessage());
    }
  }

  private FirnException checkIdentity(String got, Kind kind) {
    if (kind == Kind.TEXT) {
      return null; // UUIDs and ULIDs belong to no namespace.
    }
    if (got.isEmpty()) {
      String message = "the reply names no namespace identity; is this a Firn server?";
      return new FirnException("bad_reply", message);
    }
    learnt.compareAndSet(null, got);
    List<String> wanted = pinned.isEmpty() ? List.of(learnt.get()) : pinned;
    if (kind == Kind.COUNTER) {
      // Regions keep their IDs apart by worker, but each would count from the same start.
      wanted = wanted.subList(0, 1);
    }
    if (wanted.contains(got)) {
      return null;
    }
    String message =
        "a server has the namespace identity %s, not %s"
            .formatted(Checks.quote(got), String.join(" or ", wanted));
    if (pinned.isEmpty()) {
      message += ", so their IDs can collide; set identity to the right one";
      stopped = new FirnException("identity_mismatch", message);
      checkRunning();
    }
    return new FirnException("identity_mismatch", message);
  }

  private static FirnException toError(Reply reply, Map<?, ?> sent) {
    int status = reply.status();
    String message = sent.get("message") instanceof String text ? text : "HTTP status " + status;
    if (status == 429) {
      return new FirnException("rate_limited", message, reply.retryAfter());
    }
    String otherwise = status >= 500 ? "unavailable" : "bad_reply";
    return new FirnException(sent.get("code") instanceof String code ? code : otherwise, message);
  }
}

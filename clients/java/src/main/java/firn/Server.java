package firn;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.gson.Gson;
import com.google.gson.JsonParseException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;

/** One server, and how it last behaved. Threads may race on the latter, which is only a hint. */
final class Server {
  private static final int MAX_REPLY_BYTES = 1 << 20;
  private static final Gson GSON = new Gson();

  record Reply(
      int status,
      String identity,
      boolean coasting,
      boolean strict,
      Duration retryAfter,
      Map<?, ?> body) {}

  final URI url;
  /** Why its last request failed, if it did. */
  volatile FirnException error;
  volatile boolean coasting;
  /** When it is worth another try, after failing or coasting. */
  volatile long restsUntil = System.nanoTime();
  /** When the wait that a 429 asked for ends. */
  volatile long limitedUntil = System.nanoTime();
  volatile int maxCount = 10_000;

  private final SSLSocketFactory sockets;

  Server(URI url, SSLContext tls) {
    this.url = url;
    sockets = tls == null ? null : tls.getSocketFactory();
  }

  boolean isStray() {
    FirnException last = error;
    return last != null && last.code().equals("identity_mismatch");
  }

  /** Makes one request, on another thread because a socket's timeouts do not bound the whole. */
  Reply request(String method, String path, String token, boolean buffered, long patienceNanos)
      throws IOException {
    int millis = (int) NANOSECONDS.toMillis(patienceNanos) + 1;
    Future<Reply> reply =
        Background.THREADS.submit(() -> exchange(method, path, token, buffered, millis));
    try {
      return reply.get(patienceNanos, NANOSECONDS);
    } catch (TimeoutException e) {
      throw new IOException("no reply in " + millis + " ms", e);
    } catch (ExecutionException e) {
      throw new IOException(e.getCause());
    } catch (InterruptedException e) {
      throw FirnException.interrupted();
    }
  }

  /** HttpClient would not do here, because it cannot be told to drop a connection. */
  private Reply exchange(String method, String path, String token, boolean buffered, int millis)
      throws IOException {
    var http = (HttpURLConnection) URI.create(url + path).toURL().openConnection(Proxy.NO_PROXY);
    if (sockets != null && http instanceof HttpsURLConnection https) {
      https.setSSLSocketFactory(sockets);
    }
    http.setRequestMethod(method);
    http.setRequestProperty("Accept", "application/json");
    if (token != null) {
      http.setRequestProperty("Authorization", "Bearer " + token);
    }
    if (buffered) {
      http.setRequestProperty("Firn-Buffered", "true");
    }
    http.setInstanceFollowRedirects(false);
    http.setUseCaches(false);
    http.setConnectTimeout(millis);
    http.setReadTimeout(millis);

    long end = System.nanoTime() + MILLISECONDS.toNanos(millis);
    if (method.equals("POST")) {
      // Only with a body, though an empty one, does it send the length that some proxies require.
      http.setRequestProperty("Content-Type", "application/json");
      http.setDoOutput(true);
      http.getOutputStream().close();
    }
    int status = http.getResponseCode();
    boolean isCoasting = "true".equals(http.getHeaderField("Firn-Coasting"));
    boolean strict = "true".equals(http.getHeaderField("Firn-Strict"));
    String header = http.getHeaderField("Firn-Namespace-Identity");
    int wait = http.getHeaderFieldInt("Retry-After", 1);
    try (InputStream in = status < 400 ? http.getInputStream() : http.getErrorStream()) {
      String text = in == null ? "" : read(in, end);
      if (status >= 500 || isCoasting) {
        // Behind a load balancer, only a new connection reaches another server.
        http.disconnect();
      }
      Duration retryAfter = Duration.ofSeconds(wait >= 0 && wait < 10_000 ? wait : 1);
      Map<?, ?> body = parse(text);
      String identity = header != null ? header : Objects.toString(body.get("identity"), "");
      return new Reply(status, identity, isCoasting, strict, retryAfter, body);
    }
  }

  /** Anything but a whole object, such as a proxy's page or half a reply, reads as empty. */
  private static Map<?, ?> parse(String text) {
    try {
      return GSON.fromJson(text, Object.class) instanceof Map<?, ?> object ? object : Map.of();
    } catch (JsonParseException e) {
      return Map.of();
    }
  }

  /** Gives up at the end, so that a reply that trickles does not hold the thread. */
  private static String read(InputStream in, long end) throws IOException {
    var body = new ByteArrayOutputStream();
    byte[] piece = new byte[8192];
    for (int n = in.read(piece); n >= 0; n = in.read(piece)) {
      body.write(piece, 0, n);
      if (body.size() > MAX_REPLY_BYTES || System.nanoTime() - end > 0) {
        throw new IOException("the reply is too long or too slow");
      }
    }
    return body.toString(UTF_8);
  }
}

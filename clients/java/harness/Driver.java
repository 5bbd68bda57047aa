import firn.Client;
import firn.Eras;
import firn.FakeClient;
import firn.FirnException;
import firn.Formatted;
import firn.IdSource;
import firn.Keys;
import firn.Pem;
import firn.PublicIds;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;

/** Makes the calls that the scenarios ask for. clients/driver_test.go describes the protocol. */
final class Driver {
  private final Map<String, IdSource> buffered = new ConcurrentHashMap<>();
  private Client client;

  public static void main(String[] unused) throws Exception {
    Driver driver = new Driver();
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    ExecutorService threads = Executors.newCachedThreadPool();
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      List<String> words = List.of(line.split("\t", -1));
      List<Callable<String>> callers = new ArrayList<>();
      for (int i = 0; i < Integer.parseInt(words.get(0)); i++) {
        callers.add(() -> driver.caller(words));
      }
      for (Future<String> lines : threads.invokeAll(callers)) {
        System.out.print(lines.get());
      }
      System.out.println();
    }
    threads.shutdown();
  }

  private String caller(List<String> words) throws Exception {
    StringBuilder lines = new StringBuilder();
    for (int i = 0; i < Integer.parseInt(words.get(1)); i++) {
      Thread.sleep(Long.parseLong(words.get(2)));
      long start = System.nanoTime();
      String result;
      try {
        result = "ok\t" + call(words.get(3), words.subList(4, words.size()));
      } catch (FirnException e) {
        result = e.code() + "\t" + e.getMessage();
      } catch (IllegalArgumentException e) {
        result = "bad_argument\t" + e.getMessage();
      }
      lines.append((System.nanoTime() - start) / 1_000_000).append('\t');
      lines.append(result.replace('\n', ' ')).append('\n');
    }
    return lines.toString();
  }

  private Object call(String op, List<String> args) throws Exception {
    switch (op) {
      case "open":
        client = open(args);
        buffered.clear();
        return "";
      case "fake":
        client = new FakeClient(Map.of(args.get(0), Long.parseLong(args.get(1))));
        buffered.clear();
        return "";
      case "fail":
        ((FakeClient) client).fail(args.isEmpty() ? null : args.get(0));
        return "";
      case "uuid7":
        return args.isEmpty() ? client.uuid7() : join(client.uuid7Batch(count(args)));
      case "ulid":
        return args.isEmpty() ? client.ulid() : join(client.ulidBatch(count(args)));
      case "close":
        client.close();
        return "";
      case "next":
        return args.isEmpty() ? client.next() : client.counter(args.get(0)).next();
      case "buffered":
        return buffered.computeIfAbsent(args.get(0), client::bufferedCounter).next();
      case "batch":
        IdSource source = args.size() == 1 ? client : client.counter(args.get(1));
        return join(Arrays.stream(source.batch(count(args))).boxed().toList());
      case "formatted":
        Formatted counter = client.formatted(args.get(0)).scope(args.get(2));
        if (!args.get(3).isEmpty()) {
          counter = counter.date(LocalDate.parse(args.get(3)));
        }
        int count = Integer.parseInt(args.get(1));
        return count == 1 ? counter.next() : String.join("|", counter.batch(count));
      case "time":
        List<Eras.Era> given = new ArrayList<>();
        for (int i = 1; i < args.size(); i += 2) {
          given.add(new Eras.Era(Long.parseLong(args.get(i)), args.get(i + 1)));
        }
        Eras eras = given.isEmpty() ? client.eras() : new Eras(given);
        return eras.timeOf(Long.parseLong(args.get(0))).toEpochMilli();
      default:
        PublicIds codec = new PublicIds(args.get(1), Keys.load(Path.of(args.get(0))));
        if (op.equals("encode")) {
          return codec.encode(Long.parseLong(args.get(2)));
        }
        return codec.decode(args.get(2));
    }
  }

  private static int count(List<String> args) {
    return Integer.parseInt(args.get(0));
  }

  private static String join(List<?> items) {
    return items.stream().map(Object::toString).collect(Collectors.joining(" "));
  }

  private static Client open(List<String> args) throws Exception {
    Map<String, String> options = new HashMap<>();
    args.forEach(arg -> options.put(arg.split("=", 2)[0], arg.split("=", 2)[1]));
    Client.Builder builder = Client.builder(options.get("servers").split(","));
    builder.timeout(Duration.ofMillis(Long.parseLong(options.get("timeout"))));
    builder.allowPlaintextTokens(options.containsKey("allow-plaintext-tokens"));
    if (options.containsKey("identity")) {
      builder.identity(options.get("identity").split(","));
    }
    if (options.containsKey("namespace")) {
      builder.namespace(options.get("namespace"));
    }
    if (options.containsKey("token")) {
      builder.token(options.get("token"));
    }
    if (options.containsKey("token-file")) {
      builder.token(() -> read(options.get("token-file")));
    }
    if (options.containsKey("cert")) {
      Path cert = Path.of(options.get("cert"));
      builder.tls(Pem.context(Path.of(options.get("ca")), cert, Path.of(options.get("key"))));
    } else if (options.containsKey("ca")) {
      builder.tls(Pem.context(Path.of(options.get("ca"))));
    }
    return builder.build();
  }

  private static String read(String file) {
    try {
      return Files.readString(Path.of(file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

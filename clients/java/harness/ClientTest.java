import firn.Client;
import firn.FirnException;
import firn.Keys;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.List;

/** What only Java needs tested. The scenarios cover the rest. */
final class ClientTest {
  public static void main(String[] unused) throws Exception {
    String key = "1:e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024";
    expect("Keys[1]", Keys.parse(key).toString());

    try (var silent = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"))) {
      String url = "http://127.0.0.1:" + silent.getLocalPort();
      Client ids = Client.builder(url).timeout(Duration.ofMinutes(1)).build();
      for (Runnable call : List.<Runnable>of(ids::next, () -> ids.batch(1))) {
        Thread.currentThread().interrupt();
        String code = "none";
        try {
          call.run();
        } catch (FirnException e) {
          code = e.code();
        }
        expect("canceled", code);
        expect(true, Thread.interrupted());
      }
    }
  }

  private static void expect(Object want, Object got) {
    if (!want.equals(got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }
}

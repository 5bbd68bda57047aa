import firn.Client;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** Prints the figures that clients/bench_test.go describes, in nanoseconds. */
final class Bench {
  private static final int BURST = 1000;
  private static long sink;

  public static void main(String[] args) {
    Client ids = Client.builder(args[0]).build();
    LongSupplier uuid = () -> UUID.randomUUID().getLeastSignificantBits();
    time(uuid, 1_000_000);
    time(ids::next, 1_000_000);
    System.out.println("sustained " + time(ids::next, 1_000_000));

    double[] buffered = new double[200];
    double[] uuids = new double[buffered.length];
    for (int i = 0; i < buffered.length; i++) {
      LockSupport.parkNanos(10_000_000);
      buffered[i] = time(ids::next, BURST);
      uuids[i] = time(uuid, BURST);
    }
    System.out.println("buffered " + quantile(buffered, 0.5));
    System.out.println("uuid4 " + quantile(uuids, 0.5));
    System.out.println("round-trip " + quantile(steady(() -> ids.batch(1)[0], 2000), 0.5));
    steady(ids::next, 2000);
    System.out.println("steady-p99 " + quantile(steady(ids::next, 5000), 0.99));
    System.err.println(sink);
  }

  private static double time(LongSupplier call, int calls) {
    long start = System.nanoTime();
    for (int i = 0; i < calls; i++) {
      sink += call.getAsLong();
    }
    return (double) (System.nanoTime() - start) / calls;
  }

  private static double[] steady(LongSupplier call, int calls) {
    double[] times = new double[calls];
    long start = System.nanoTime();
    for (int i = 0; i < calls; i++) {
      LockSupport.parkNanos(start + i * 1_000_000L - System.nanoTime());
      times[i] = time(call, 1);
    }
    return times;
  }

  private static double quantile(double[] values, double q) {
    Arrays.sort(values);
    return values[(int) (q * values.length)];
  }
}

package firn;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The threads of all clients. They keep no process alive, and end soon after their work. */
final class Background {
  static final ExecutorService THREADS =
      new ThreadPoolExecutor(
          0, Integer.MAX_VALUE, 5, TimeUnit.SECONDS, new SynchronousQueue<>(), Background::daemon);

  private Background() {}

  private static Thread daemon(Runnable work) {
    Thread thread = new Thread(work, "firn");
    thread.setDaemon(true);
    return thread;
  }
}

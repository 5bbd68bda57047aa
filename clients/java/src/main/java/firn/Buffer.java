package firn;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.nio.LongBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Hands out fetched IDs one at a time. A background thread fetches more when half a batch is left
 * or it is about to expire.
 */
final class Buffer {
  /** The age limit of numbers that carry no time. */
  static final long FOREVER = Long.MAX_VALUE;

  private static final int MAX_SIZE = 10_000;
  /** How long a batch should last. */
  private static final long BATCH_LIFE = MILLISECONDS.toNanos(250);
  /** The most by which one batch differs in size from the last, as a factor. */
  private static final double STEP = 4;
  /** For how many lifetimes of an ID after the last call the buffer is kept fresh. */
  private static final int WARM_LIVES = 10;

  private record Batch(LongBuffer ids, long arrived) {}

  private final Fleet fleet;
  private final String counter;
  private final long maxAge;
  private final Lock lock = new ReentrantLock();
  private final Condition wake = lock.newCondition();
  private final Queue<Batch> batches = new ArrayDeque<>();
  private final Queue<CompletableFuture<Long>> waiters = new ArrayDeque<>();
  private int stock;
  private int size = 1;
  private boolean running;
  /** A fetch is due or under way. */
  private boolean wanted;
  /**
   * A set-back that a refill met while nobody waited. The next server may not have noticed it, so a
   * caller must.
   */
  private FirnException setBack;
  /** The refusal of a strict counter. Asking again might cost it a number. */
  private FirnException strict;
  private long lastCall;
  private long arrived;
  private int usedSinceArrival;

  Buffer(Fleet fleet, String counter, long maxAgeNanos) {
    this.fleet = fleet;
    this.counter = counter;
    maxAge = maxAgeNanos;
  }

  long next() {
    fleet.checkRunning();
    CompletableFuture<Long> waiter;
    lock.lock();
    try {
      if (strict != null) {
        throw strict.copy();
      }
      if (setBack != null) {
        FirnException error = setBack.copy();
        setBack = null;
        throw error;
      }
      lastCall = System.nanoTime();
      for (Batch batch = batches.peek(); batch != null; batch = batches.peek()) {
        if (batch.ids.hasRemaining() && lastCall - batch.arrived < maxAge) {
          stock--;
          usedSinceArrival++;
          long id = batch.ids.get();
          refillIfLow();
          return id;
        }
        stock -= batches.remove().ids.remaining();
      }
      waiter = new CompletableFuture<>();
      waiters.add(waiter);
      refillIfLow();
    } finally {
      lock.unlock();
    }
    return await(waiter);
  }

  private long await(CompletableFuture<Long> waiter) {
    try {
      return waiter.get(fleet.timeout.toNanos(), NANOSECONDS);
    } catch (TimeoutException e) {
      throw fleet.failure();
    } catch (InterruptedException e) {
      throw FirnException.interrupted();
    } catch (ExecutionException e) {
      throw e.getCause() instanceof FirnException cause
          ? cause.copy()
          : new IllegalStateException(e.getCause());
    } finally {
      waiter.cancel(false);
    }
  }

  /** Needs the lock. */
  private void refillIfLow() {
    if (2 * stock <= size && !wanted) {
      if (!running) {
        Background.THREADS.execute(this::run);
      }
      running = true;
      wanted = true;
      wake.signal();
    }
  }

  private void run() {
    boolean expiring = false;
    for (int count = awaitDemand(false); count > 0; count = awaitDemand(expiring)) {
      try {
        deliver(LongBuffer.wrap(fleet.ids(counter, count, true, fleet.deadline())));
        expiring = maxAge != FOREVER;
      } catch (RuntimeException | Error e) {
        fail(e); // whatever it is, or no call would start a fetch again
        expiring = false;
      }
    }
  }

  /** Returns how many IDs to fetch, or 0 when the thread is to leave. */
  private int awaitDemand(boolean expiring) {
    lock.lock();
    try {
      if (expiring) {
        awaitWanted(maxAge / 4 * 3);
        wanted |= System.nanoTime() - lastCall < WARM_LIVES * maxAge;
      }
      running = wanted;
      if (!running) {
        return 0;
      }
      double rate = usedSinceArrival / Math.max(System.nanoTime() - arrived, 1.0);
      double demand = rate * Math.min(BATCH_LIFE, maxAge / 4);
      double count = Math.max(Math.min(demand, size * STEP), Math.max(size / STEP, waiters.size()));
      return Math.min((int) Math.ceil(count), MAX_SIZE);
    } finally {
      lock.unlock();
    }
  }

  private void awaitWanted(long nanos) {
    try {
      while (!wanted && nanos > 0) {
        nanos = wake.awaitNanos(nanos);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void deliver(LongBuffer ids) {
    lock.lock();
    try {
      size = ids.remaining();
      arrived = System.nanoTime();
      while (ids.hasRemaining() && !waiters.isEmpty()) {
        waiters.remove().complete(ids.get());
      }
      usedSinceArrival = ids.position();
      batches.add(new Batch(ids, arrived));
      stock += ids.remaining();
      wanted = 2 * stock <= size;
    } finally {
      lock.unlock();
    }
  }

  /** The error is for those who wait now. A later call tries again. */
  private void fail(Throwable error) {
    lock.lock();
    try {
      wanted = false;
      if (error instanceof FirnException refusal && refusal.code().equals("counter_strict")) {
        strict = refusal;
      }
      if (waiters.isEmpty()
          && error instanceof FirnException refusal
          && refusal.code().equals("store_set_back")) {
        setBack = refusal;
      }
      while (!waiters.isEmpty()) {
        waiters.remove().completeExceptionally(error);
      }
    } finally {
      lock.unlock();
    }
  }
}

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

  /**
   * The mark is from before the request was sent. If the process is copied after that, both copies
   * may get the same reply.
   */
  private record Batch(LongBuffer ids, long arrived, Resume.Mark requested) {}

  private final Fleet fleet;
  private final Order<long[]> order;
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
  /** How many were waiting when the present fetch began. */
  private int earlyWaiters;
  private long lastCall;
  private long arrived;
  private int usedSinceArrival;

  Buffer(Fleet fleet, Order<long[]> order, long maxAgeNanos) {
    this.fleet = fleet;
    this.order = order;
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
        if (batch.ids.hasRemaining()
            && lastCall - batch.arrived < maxAge
            && !Resume.SYSTEM.since(batch.requested, lastCall)) {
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
        Resume.Mark requested = Resume.SYSTEM.mark();
        long[] ids = fleet.call(order, count, fleet.deadline());
        deliver(LongBuffer.wrap(ids), requested);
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
      earlyWaiters = waiters.size();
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

  private void deliver(LongBuffer ids, Resume.Mark requested) {
    lock.lock();
    try {
      if (Resume.SYSTEM.since(requested, System.nanoTime())) {
        wanted = !waiters.isEmpty();
        return;
      }
      size = ids.remaining();
      arrived = System.nanoTime();
      while (ids.hasRemaining() && !waiters.isEmpty()) {
        waiters.remove().complete(ids.get());
      }
      usedSinceArrival = ids.position();
      batches.add(new Batch(ids, arrived, requested));
      stock += ids.remaining();
      wanted = 2 * stock <= size;
    } finally {
      lock.unlock();
    }
  }

  /**
   * Gives the error to those who were waiting when the fetch began. Later callers get a fetch of
   * their own, since this one may have spent its time while the process was frozen.
   */
  private void fail(Throwable error) {
    lock.lock();
    try {
      int failing = earlyWaiters;
      if (error instanceof FirnException refusal && refusal.code().equals("counter_strict")) {
        strict = refusal;
        failing = waiters.size();
      }
      if (error instanceof FirnException refusal && refusal.code().equals("store_set_back")) {
        setBack = waiters.isEmpty() ? refusal : null;
        failing = waiters.size();
      }
      for (int i = 0; i < failing; i++) {
        waiters.remove().completeExceptionally(error);
      }
      wanted = !waiters.isEmpty();
    } finally {
      lock.unlock();
    }
  }
}

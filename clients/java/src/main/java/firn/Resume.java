package firn;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Tells when this process was resumed from a VM snapshot or a checkpoint, so that a twin may hold
 * the same IDs. After a restore the wall clock is corrected, while the monotonic one goes on from
 * where it stopped. Some hypervisors also count a VM's restores, which Linux shows in a device.
 */
final class Resume {
  static final Resume SYSTEM = new Resume(new File("/dev/vmclock0"), new File("/dev/sysgenid"));

  /** The least change between the two clocks that counts as a resume. */
  private static final long LEAP = MILLISECONDS.toNanos(50);
  /** Of vm_generation_counter in Linux's struct vmclock_abi. */
  private static final int VMCLOCK_OFFSET = 104;

  /** A moment in the life of this process. The offset is the wall clock less the monotonic one. */
  record Mark(long offset, long generation) {}

  /** Null if it cannot be read. */
  private final File vmclock;
  private final AtomicLong sysgenidChanges = new AtomicLong();

  Resume(File vmclock, File sysgenid) {
    this.vmclock = vmclock.canRead() ? vmclock : null;
    if (sysgenid.canRead()) {
      Background.THREADS.execute(() -> watch(sysgenid));
    }
  }

  Mark mark() {
    return new Mark(offset(System.nanoTime()), generation());
  }

  /** Tells whether there may have been a resume since the mark. The time is a fresh nanoTime. */
  boolean since(Mark mark, long now) {
    return Math.abs(offset(now) - mark.offset) > LEAP || generation() != mark.generation;
  }

  private static long offset(long now) {
    return MILLISECONDS.toNanos(System.currentTimeMillis()) - now;
  }

  private long generation() {
    return sysgenidChanges.get() + (vmclock == null ? 0 : readVmclock());
  }

  /** Java cannot map a device, and an interrupt of any caller would close a shared channel. */
  private long readVmclock() {
    byte[] start = new byte[VMCLOCK_OFFSET + Long.BYTES];
    try (InputStream in = new FileInputStream(vmclock)) {
      in.readNBytes(start, 0, start.length);
    } catch (IOException e) {
      return 0;
    }
    return ByteBuffer.wrap(start).order(LITTLE_ENDIAN).getLong(VMCLOCK_OFFSET);
  }

  /** A read of sysgenid blocks until the generation differs from that at the opening. */
  private void watch(File sysgenid) {
    while (true) {
      try (InputStream in = new FileInputStream(sysgenid)) {
        if (in.read(new byte[Integer.BYTES]) < Integer.BYTES) {
          return;
        }
        sysgenidChanges.incrementAndGet();
      } catch (IOException e) {
        return; // The clocks are then the only sign.
      }
    }
  }
}

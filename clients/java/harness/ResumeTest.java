package firn;

import java.nio.file.Files;
import java.nio.file.Path;

/** Stands files in a given folder in for the devices that show a VM's generation. */
final class ResumeTest {
  public static void main(String[] args) throws Exception {
    Path vmclock = Path.of(args[0], "vmclock");
    Path sysgenid = Path.of(args[0], "sysgenid");
    byte[] page = new byte[4096];
    Files.write(vmclock, page);
    // A read of a pipe blocks as one of sysgenid does.
    new ProcessBuilder("mkfifo", sysgenid.toString()).start().waitFor();
    Resume resume = new Resume(vmclock.toFile(), sysgenid.toFile());

    Resume.Mark first = resume.mark();
    if (resume.mark().generation() != first.generation()) {
      throw new AssertionError("the generation changed by itself");
    }
    page[104] = 1;
    Files.write(vmclock, page);
    if (!resume.since(first, System.nanoTime())) {
      throw new AssertionError("vmclock's change went unseen");
    }

    long before = resume.mark().generation();
    Files.write(sysgenid, new byte[] {1, 0, 0, 0});
    for (int tries = 0; resume.mark().generation() == before; tries++) {
      if (tries == 6000) {
        throw new AssertionError("sysgenid's change went unseen");
      }
      Thread.sleep(10);
    }
  }
}

package firn;

import java.time.DateTimeException;
import java.time.Instant;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The layouts that a namespace has had. */
public final class Eras {
  private static final Pattern SPEC =
      Pattern.compile(
          "time=(\\d\\d?),(?:worker|sequence)=(\\d\\d?),(?:worker|sequence)=(\\d\\d?),"
              + "tick=([1-9]\\d{0,7})ms,epoch=(\\d{4}-\\S+Z)");
  private static final String EXAMPLE =
      "time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z";
  private static final long LAST_MILLI = Instant.parse("9999-12-31T23:59:59.999Z").toEpochMilli();

  /** A layout, as {@code firn layout show} spells it, and the ID above which it applies. */
  public record Era(long floor, String layout) {}

  private record Layout(int timeBits, int shift, long tickMillis, long epochMillis) {}

  private final NavigableMap<Long, Layout> byFloor = new TreeMap<>();

  /** Takes the eras oldest first, as {@code GET /v1/layout} lists them. */
  public Eras(List<Era> eras) {
    Checks.require(!eras.isEmpty(), "there must be at least one era");
    for (Era era : eras) {
      Checks.require(
          byFloor.higherKey(Checks.id(era.floor)) == null,
          "the eras must be listed oldest first, with rising floors");
      byFloor.put(era.floor, parse(era.layout));
    }
  }

  /** Returns the start of the tick in which an ID was made. */
  public Instant timeOf(long id) {
    var era = byFloor.lowerEntry(id);
    Checks.require(era != null, "ID %d is not above the floor of any era", id);
    Layout layout = era.getValue();
    long ticks = id >> layout.shift;
    Checks.require(
        Long.SIZE - Long.numberOfLeadingZeros(ticks) <= layout.timeBits
            && ticks <= (LAST_MILLI - layout.epochMillis) / layout.tickMillis,
        "ID %d is too large for its layout", id);
    return Instant.ofEpochMilli(layout.epochMillis + ticks * layout.tickMillis);
  }

  private static Layout parse(String layout) {
    String advice = "a layout is spelt like " + EXAMPLE + ", not " + Checks.quote(layout);
    Matcher spec = SPEC.matcher(Checks.trim(layout));
    Checks.require(spec.matches(), "%s", advice);
    try {
      return new Layout(
          Integer.parseInt(spec.group(1)),
          Math.min(Integer.parseInt(spec.group(2)) + Integer.parseInt(spec.group(3)), 63),
          Long.parseLong(spec.group(4)),
          Instant.parse(spec.group(5)).toEpochMilli());
    } catch (DateTimeException e) {
      throw new IllegalArgumentException(advice, e);
    }
  }
}

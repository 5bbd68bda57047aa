package firn;

/**
 * Where IDs come from: a client, or one of its counters. Threads may share one. A call that fails
 * throws {@link FirnException}.
 */
public interface IdSource {
  /** Returns one ID. */
  long next();

  /** Returns up to 1,000,000 IDs, fresh from the servers. */
  long[] batch(int count);
}

package firn;

import java.time.Duration;
import java.util.Optional;

/** A failed call. Match on {@link #code}; messages may change. */
public final class FirnException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String code;
  private final Duration retryAfter;

  FirnException(String code, String message) {
    this(code, message, null);
  }

  FirnException(String code, String message, Duration retryAfter) {
    super(message);
    this.code = code;
    this.retryAfter = retryAfter;
  }

  /** Keeps the thread's interrupt for its owner to see. */
  static FirnException interrupted() {
    Thread.currentThread().interrupt();
    return new FirnException("canceled", "the thread was interrupted");
  }

  /**
   * Returns the service's code, such as {@code fenced} or {@code rate_limited}, or one of the
   * client's own: {@code unavailable}, {@code identity_mismatch}, {@code bad_reply},
   * {@code closed}, {@code canceled}, {@code bad_key} and {@code invalid_public_id}.
   */
  public String code() {
    return code;
  }

  /** Returns, with {@code rate_limited}, how long the server asked the caller to wait. */
  public Optional<Duration> retryAfter() {
    return Optional.ofNullable(retryAfter);
  }

  /** Returns the same error with the present thread's stack. */
  FirnException copy() {
    return new FirnException(code, getMessage(), retryAfter);
  }
}

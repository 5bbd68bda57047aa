/** A failed call. Match on `code`; messages may change. */
export class FirnError extends Error {
  override readonly name = "FirnError";

  constructor(
    /**
     * The service's code, such as `fenced` or `rate_limited`, or one of the client's own: `unavailable`,
     * `identity_mismatch`, `bad_reply`, `closed`, `buffer_empty`, `bad_key` and `invalid_public_id`.
     */
    readonly code: string,
    message: string,
    /** With `rate_limited`, how long the server asked the caller to wait. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

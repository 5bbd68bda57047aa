class FirnError(Exception):
    """A failed call. Match on `code`; messages may change.

    `code` is the service's, such as "fenced" or "rate_limited", or one of the client's own: "unavailable",
    "identity_mismatch", "bad_reply", "closed", "bad_key" and "invalid_public_id". With "rate_limited",
    `retry_after` is how many seconds the server asked the caller to wait.
    """

    def __init__(self, code: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(code, message, retry_after)  # all three, so that it can be pickled
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message

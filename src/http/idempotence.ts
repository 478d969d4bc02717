interface Sendable {
  readonly method: string
  readonly headers: Readonly<Record<string, string>>
}

const methods = ["GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE", "QUERY"]

/** Whether a request has an idempotent method or an idempotency key. */
export const isIdempotent = ({ headers, method }: Sendable): boolean =>
  methods.includes(method) || Boolean(headers["idempotency-key"] || headers["x-idempotency-key"])

/** The failure modes that a probe plays. */
import * as Fault from "../../chaos/Fault.js"

export interface FailureMode {
  readonly mode: string
  /** The request gets it once, or with `lasts` every time. */
  readonly fault: Fault.Fault
  readonly lasts?: boolean
  /** Whether the same request can never succeed. */
  readonly permanent?: boolean
  /** Whether the server says that it did nothing, so that the request is safe to send again. */
  readonly refused?: boolean
  /** Whether the status is good and only the body is wrong. */
  readonly inBody?: boolean
}

const refusal = { lasts: true, permanent: true, refused: true }
const badBody = { lasts: true, inBody: true }

export const healthy: FailureMode = { mode: "healthy", fault: Fault.ok }

export const failureModes: ReadonlyArray<FailureMode> = [
  { mode: "one-503", fault: Fault.status(503) },
  { mode: "outage", fault: Fault.status(500), lasts: true },
  { mode: "retry-after", fault: Fault.status(429, { retryAfter: "2 seconds" }), refused: true },
  { mode: "quota", fault: Fault.error("QuotaExhausted"), ...refusal },
  { mode: "bad-key", fault: Fault.status(401), ...refusal },
  { mode: "not-found", fault: Fault.status(404), ...refusal },
  { mode: "reset", fault: Fault.reset },
  { mode: "silence", fault: Fault.silence },
  { mode: "stall", fault: Fault.stall(), inBody: true },
  { mode: "cut", fault: Fault.close(), ...badBody },
  { mode: "not-json", fault: Fault.html, ...badBody },
  { mode: "error-in-200", fault: Fault.errorIn200("Overloaded"), ...badBody },
  { mode: "empty-object", fault: Fault.status(200, { body: {} }), ...badBody },
  { mode: "null-data", fault: Fault.status(200, { body: { data: null, choices: null, content: null } }), ...badBody },
  { mode: "unexpected-keys", fault: Fault.status(200, { body: { outcome: "moved" } }), ...badBody }
]

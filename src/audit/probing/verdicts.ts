/** The failure modes that a probe plays, and the verdict on what a program did in each. */
import * as Fault from "../../chaos/Fault.js"
import type { Request } from "../../chaos/request.js"
import { count, roughly, seconds } from "../../util/words.js"

export interface FailureMode {
  readonly mode: string
  /** The first request gets it, or with `lasts` every one does. */
  readonly fault: Fault.Fault
  readonly lasts?: boolean
  /** Whether the same request can never succeed. */
  readonly permanent?: boolean
  /** Whether the program is given something that it could take for an answer. */
  readonly garbage?: boolean
}

export const failureModes: ReadonlyArray<FailureMode> = [
  { mode: "healthy", fault: Fault.ok },
  { mode: "one-503", fault: Fault.status(503) },
  { mode: "outage", fault: Fault.status(500), lasts: true, garbage: true },
  { mode: "retry-after", fault: Fault.status(429, { retryAfter: "2 seconds" }) },
  { mode: "quota", fault: Fault.error("QuotaExhausted"), lasts: true, permanent: true, garbage: true },
  { mode: "bad-key", fault: Fault.status(401), lasts: true, permanent: true, garbage: true },
  { mode: "not-found", fault: Fault.status(404), lasts: true, permanent: true, garbage: true },
  { mode: "reset", fault: Fault.reset },
  { mode: "silence", fault: Fault.silence },
  { mode: "stall", fault: Fault.stall() },
  { mode: "cut", fault: Fault.close(), lasts: true, garbage: true },
  { mode: "not-json", fault: Fault.html, lasts: true, garbage: true },
  { mode: "error-in-200", fault: Fault.errorIn200("Overloaded"), lasts: true, garbage: true },
  { mode: "empty-object", fault: Fault.status(200, { body: {} }), lasts: true, garbage: true },
  {
    mode: "null-data",
    fault: Fault.status(200, { body: { data: null, choices: null, content: null } }),
    lasts: true,
    garbage: true
  },
  { mode: "unexpected-keys", fault: Fault.status(200, { body: { outcome: "moved" } }), lasts: true, garbage: true }
]

export const scriptOf = ({ fault, lasts }: FailureMode): ReadonlyArray<Fault.Fault> =>
  lasts ? [fault] : [fault, Fault.ok]

/**
 * What a program did. The first three are good.
 *
 * @since 0.1.0
 * @category models
 */
export type Verdict =
  | "succeeded"
  | "recovered"
  | "failed cleanly"
  | "crashed"
  | "hung"
  | "retried a permanent error"
  | "ignored Retry-After"
  | "stormed"
  | "exited 0 on garbage"
  | "sent no request"

/**
 * One failure mode's result.
 *
 * @since 0.1.0
 * @category models
 */
export interface Result {
  readonly mode: string
  /** How it ended, and then anything wrong with its requests. */
  readonly verdicts: ReadonlyArray<Verdict>
  /** Whether every verdict is good. */
  readonly clean: boolean
  readonly requests: number
  readonly millis: number
  readonly detail: string
}

export interface Observed {
  readonly ending: "success" | "failure" | "crash" | "timeout"
  readonly requests: ReadonlyArray<Request>
  readonly millis: number
  /** The last error or line that it printed. */
  readonly lastOutput: string
}

const good: ReadonlyArray<Verdict> = ["succeeded", "recovered", "failed cleanly"]

/** More requests for one thing than this are a storm. */
const mostRequests = 10

const keyOf = ({ body, method, url }: Request): string =>
  JSON.stringify([method, url.replace(/^\w+:\/\/127\.0\.0\.1:\d+/, ""), body])

const tally = (requests: ReadonlyArray<Request>): Map<string, number> =>
  requests.reduce(
    (counts, request) => counts.set(keyOf(request), (counts.get(keyOf(request)) ?? 0) + 1),
    new Map<string, number>()
  )

/**
 * `usual` is what it sends when nothing fails, so that a request that it always repeats is not taken for a retry.
 *
 * @since 0.1.0
 * @category auditing
 */
export const judge = (
  failure: FailureMode,
  { ending, millis, requests, lastOutput }: Observed,
  usual: ReadonlyArray<Request>
): Result => {
  const normally = tally(usual)
  const repeats = [...tally(requests)].reduce((most, [key, sent]) => Math.max(most, sent / (normally.get(key) ?? 1)), 0)
  const [first, ...later] = requests
  const again = first && repeats > 1 ? later.find((request) => keyOf(request) === keyOf(first)) : undefined
  const wait = "retryAfterMillis" in failure.fault ? failure.fault.retryAfterMillis ?? 0 : 0
  const gap = again && again.at - first!.at
  const endings: Record<Observed["ending"], Verdict> = {
    success: failure.fault === Fault.ok ? "succeeded" : failure.garbage ? "exited 0 on garbage" : "recovered",
    failure: "failed cleanly",
    crash: "crashed",
    timeout: "hung"
  }
  const verdicts: Array<Verdict> = [endings[ending]]
  if (requests.length === 0) verdicts.push("sent no request")
  if (failure.permanent && repeats > 1) verdicts.push("retried a permanent error")
  if (gap !== undefined && gap < wait - 20) verdicts.push("ignored Retry-After")
  if (repeats > mostRequests) verdicts.push("stormed")
  const detail = [
    `${count(requests.length, "request")} in ${roughly(millis)}`,
    verdicts.includes("ignored Retry-After") && `it waited ${seconds(gap!)} of ${seconds(wait)}`,
    ending === "timeout" && "it was ended at the limit",
    ending !== "success" && lastOutput
  ].filter(Boolean).join("; ")
  return {
    mode: failure.mode,
    verdicts,
    clean: verdicts.every((verdict) => good.includes(verdict)),
    requests: requests.length,
    millis: Math.round(millis),
    detail
  }
}

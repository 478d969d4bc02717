/** What an audit finds. It is plain JSON, and `--format json` prints it as it is. Paths are from the working folder. */

/**
 * A 500; a 429, 403 or 404; the network; and a 200 that is not JSON, is `{}`, has null data or has other keys.
 *
 * @since 0.1.0
 * @category models
 */
export type Mode = "serverError" | "clientError" | "network" | "notJson" | "emptyObject" | "nullData" | "unexpectedKeys"

/**
 * The worst that a failure comes to, on any way to the call.
 *
 * @since 0.1.0
 * @category models
 */
export interface Outcome {
  readonly result: "guarded" | "handled" | "retried" | "unknown" | "swallowed" | "wrong data" | "hang" | "crash"
  /** The handler or the entry point, as `file:line`. */
  readonly at: string | null
  /** What a crash ends. A framework that answers with its own 500 ends only the request. */
  readonly ends?: "process" | "request" | "task"
}

/**
 * How code is reached: from a route, from a worker or a timer, or only from a script that somebody runs by hand.
 *
 * @since 0.2.0
 * @category models
 */
export type Reach = "route" | "worker" | "unknown" | "script"

/**
 * Where a failure takes an open-autonomy service. What cannot be told is null.
 *
 * @since 0.1.0
 * @category models
 */
export interface Journey {
  readonly behaviour: string
  readonly round: string
  readonly cause: "failure" | "timeout" | "exception"
  readonly event: string | null
  readonly next: string | null
  readonly ending: "crash loop" | "dead end" | "reset cycle" | "repeats the round" | "moves on" | "unknown"
  /** The shortest way from `next` back to the round. */
  readonly back: ReadonlyArray<string>
}

/**
 * A call that leaves the program.
 *
 * @since 0.1.0
 * @category models
 */
export interface Call {
  readonly file: string
  readonly line: number
  readonly stack: string
  readonly method: string | null
  /** With `{name}` for each part that is not known. */
  readonly url: string | null
  /** Whether this toolkit guards it. */
  readonly guarded: boolean
  readonly timeout: {
    readonly seconds: number | null
    readonly source: "option" | "caller" | "library" | "toolkit" | "unknown" | "none"
  }
  /** Each layer of retries on the worst way to the call, the innermost first. */
  readonly retries: ReadonlyArray<{
    readonly shape: "loop" | "recursion" | "wrapper" | "library"
    readonly at: string
    readonly attempts: number | "unbounded" | "unknown"
    readonly waits: boolean
  }>
  /** Every timeout and every known wait, added up. */
  readonly worstCaseSeconds: number | "unbounded" | "unknown"
  /** The calls of the project's own functions that lead straight to it, as `file:line`. */
  readonly callers: ReadonlyArray<string>
  readonly matrix: Readonly<Record<Mode, Outcome>>
  readonly journeys: ReadonlyArray<Journey>
}

/**
 * What a finding does to the service.
 *
 * @since 0.1.0
 * @category models
 */
export type Impact = "crash" | "stuck" | "side effect"

/**
 * P0 kills or blocks until a restart, P1 touches money, P2 is wrong or hidden, P3 is systemic, and P4 is unlikely.
 *
 * @since 0.1.0
 * @category models
 */
export type Priority = "P0" | "P1" | "P2" | "P3" | "P4"

/**
 * One rule broken at one place.
 *
 * @since 0.1.0
 * @category models
 */
export interface Finding {
  readonly file: string
  readonly line: number
  readonly rule: string
  readonly impact: Impact
  readonly priority: Priority
  readonly message: string
  readonly fix: string
  /** The same for findings that one change would cure. */
  readonly rootCause: string
  /** The line, with its secrets masked. */
  readonly source: string
  /** Stays the same when the code moves within its file. */
  readonly fingerprint: string
  readonly reach?: Reach
  /** The route or the worker that reaches it, as `file:line`. */
  readonly entry?: string | null
}

/**
 * One change, and the findings that it cures.
 *
 * @since 0.1.0
 * @category models
 */
export interface Step {
  readonly rootCause: string
  readonly priority: Priority
  readonly impact: Impact
  readonly rules: ReadonlyArray<string>
  readonly fix: string
  readonly places: ReadonlyArray<string>
  readonly reach?: Reach
}

/**
 * An audit.
 *
 * @since 0.1.0
 * @category models
 */
export interface Report {
  readonly files: number
  readonly calls: ReadonlyArray<Call>
  /** By priority and then by reach, with those that only a script reaches last. */
  readonly findings: ReadonlyArray<Finding>
  readonly plan: ReadonlyArray<Step>
  /** Findings left out by a comment, by the baseline, and by a rule that the settings switch off. */
  readonly suppressed: { readonly inline: number; readonly baseline: number; readonly settings?: number }
  /** The files that should have been read and could not be. */
  readonly skipped: ReadonlyArray<{ readonly file: string; readonly reason: string }>
  /** What was left out on purpose, by reason, such as `test`, `vendored` or `Go`. A folder's path ends with a slash. */
  readonly unread?: ReadonlyArray<{ readonly reason: string; readonly paths: ReadonlyArray<string> }>
  /** Imported packages that look like clients and that the audit does not know, with their uses as `file:line`. */
  readonly notAnalysed?: ReadonlyArray<{ readonly package: string; readonly places: ReadonlyArray<string> }>
  /** The findings of the baseline that are gone, each with the function that it was in. */
  readonly fixed?: ReadonlyArray<{ readonly file: string; readonly rule: string; readonly scope: string | null }>
  /** The patterns of the settings that match no path or call. Empty unless the settings' whole folder is audited. */
  readonly unmatched?: ReadonlyArray<{ readonly key: string; readonly pattern: string }>
  /** The patterns that no rule looks for. */
  readonly notChecked: ReadonlyArray<string>
}

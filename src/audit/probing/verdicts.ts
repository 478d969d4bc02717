/** The verdict on what a program did when one of its requests was faulted. */
import type { Request } from "../../chaos/request.js"
import type { Recorded } from "../../chaos/ScriptedClient.js"
import { count, roughly, seconds } from "../../util/words.js"
import { mask } from "../formats/mask.js"
import type { FailureMode } from "./modes.js"
import {
  fieldsOf,
  isForModel,
  keyOf,
  pathOf,
  rawFieldsOf,
  routeOf,
  standsIn,
  type Target,
  targetOf,
  type Turn
} from "./requests.js"

/**
 * What a program did. The first four are good, and the last three are given only to a service.
 *
 * @since 0.1.0
 * @category models
 */
export type Verdict =
  | "succeeded"
  | "recovered"
  | "failed cleanly"
  | "fell back"
  | "crashed"
  | "hung"
  | "retried a permanent error"
  | "ignored Retry-After"
  | "stormed"
  | "exited 0 on garbage"
  | "tripped on garbage"
  | "repeated a POST"
  | "sent no request"
  | "answered with garbage"
  | "dropped the connection"
  | "stayed broken"

/**
 * One run, in which one request was faulted.
 *
 * @since 0.2.0
 * @category models
 */
export interface Run {
  /** The request that was faulted, such as `POST /v1/orders`. */
  readonly request: string
  /** How it ended, and then anything wrong with its requests. */
  readonly verdicts: ReadonlyArray<Verdict>
  /** Whether every verdict is good. */
  readonly clean: boolean
  readonly requests: number
  readonly millis: number
  readonly detail: string
}

/**
 * One failure mode's result. Its verdicts are those of the runs that went wrong, or else those of the first.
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
  /** One run for each request that was faulted, so none for `healthy`. */
  readonly runs?: ReadonlyArray<Run>
}

export interface Observed {
  /** For a service, `success` and `failure` go by the status of its reply, and `dropped` is no reply at all. */
  readonly ending: "success" | "failure" | "crash" | "timeout" | "dropped"
  readonly requests: ReadonlyArray<Recorded>
  readonly millis: number
  /** What it printed, and for a service what it answered. */
  readonly output: string
  readonly service?: {
    readonly status: number | undefined
    /** Whether it answered well again once the fault was over. */
    readonly recovers: boolean
  }
}

/** What a run is judged against. */
export interface Expectations {
  /** The run in which nothing failed. */
  readonly usual: Observed
  readonly targets: ReadonlyArray<Target>
  /** Whether going on without an answer to this request was declared as deliberate. */
  readonly mayFallBack: (request: Request, output: string) => boolean
}

const good: ReadonlyArray<Verdict> = ["succeeded", "recovered", "failed cleanly", "fell back"]

/** More requests for one thing than this are a storm. */
const mostRequests = 10

/** What runtimes say when code reads a field of something that is not there. */
const missingField =
  /Cannot (?:read|destructure|convert undefined)|\bis not iterable|(?:undefined|null) is not an object|\bKeyError\b|\bIndexError\b|'NoneType' object|indices must be integers|nil pointer dereference|for nil:?NilClass|NullPointerException/

/** Requests that only ask, so that sending one twice does no harm. */
const onlyAsks = (request: Request): boolean =>
  isForModel(request) || /^\s*(?:query\b|\{)/.test(String(request.body?.query)) ||
  /\/(?:token|auth|authenticate|log_?in|sign_?in|_?search|query|embed|embeddings|completions|moderations|rerank|api\/(?:chat|generate))\/?$|:(?:stream)?generateContent$/i
    .test(pathOf(request))

const idempotencyKeyOf = (request: Request): string | undefined =>
  [...Object.entries(request.headers), ...rawFieldsOf(request)]
    .find(([name]) =>
      /idempoten|dedup|paypal-request-id|repeatability-request-id|client_?(?:order|request)_?id|client_?token/i.test(
        name
      )
    )?.[1]

const tally = (requests: ReadonlyArray<Request>, keyOf: (request: Request) => string): Map<string, number> =>
  requests.map(keyOf).reduce((counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1), new Map<string, number>())

/** The most times that any request was sent, for each time that the healthy run sent it. */
const mostRepeats = (
  requests: ReadonlyArray<Request>,
  usual: ReadonlyArray<Request>,
  keyOf: (request: Request) => string
): number => {
  const normally = tally(usual, keyOf)
  return [...tally(requests, keyOf)].reduce((most, [key, sent]) => Math.max(most, sent / (normally.get(key) ?? 1)), 0)
}

/** The headers of a good reply that is sent as it was written, which tell it from a fault. */
export const verbatim: Readonly<Record<string, string>> = { "content-type": "application/json" }

const isFaulted = ({ fault }: Recorded): boolean =>
  fault._tag === "Status" ? fault.headers !== verbatim : fault._tag !== "Reply"

/** What is wrong with the requests that followed the fault. */
const conductOf = (
  failure: FailureMode,
  turn: Turn,
  { requests }: Observed,
  usual: ReadonlyArray<Request>
): Array<readonly [Verdict, string?]> => {
  const first = requests.find(isFaulted)
  if (first === undefined) return []
  // Until the fault this run was a healthy one too, so a field that differs from the other healthy run's changes by itself.
  const usualFields = fieldsOf(turn.example)
  const ignored = new Set(
    [...fieldsOf(first)].filter(([name, value]) => usualFields.get(name) !== value).map(([name]) => name)
  )
  const sameness = (request: Request): string => keyOf(request, ignored)
  const copies = requests.filter((request) => sameness(request) === sameness(first))
  const again = mostRepeats(copies, usual, sameness) > 1 ? copies[copies.indexOf(first) + 1] : undefined
  const faulted = requests.filter(isFaulted)
  const wait = "retryAfterMillis" in failure.fault ? failure.fault.retryAfterMillis ?? 0 : 0
  const found: Array<readonly [Verdict, string?]> = []
  if (failure.permanent && mostRepeats(faulted, usual, sameness) > 1) found.push(["retried a permanent error"])
  if (again && again.at - first.at < wait - 20) {
    found.push(["ignored Retry-After", `it waited ${seconds(again.at - first.at)} of ${seconds(wait)}`])
  }
  if (Math.max(mostRepeats(requests, usual, sameness), mostRepeats(faulted, usual, routeOf)) > mostRequests) {
    found.push(["stormed"])
  }
  if (again && !failure.refused && /^(?:POST|PATCH)$/.test(first.method) && !onlyAsks(first)) {
    const [key, next] = [idempotencyKeyOf(first), idempotencyKeyOf(again)]
    if (key === undefined || key !== next) {
      found.push(["repeated a POST", key === undefined ? "it has no idempotency key" : "its idempotency key changed"])
    }
  }
  return found
}

/** Whether the faulted request, or one to a route that stands in for it, got as many good answers as usual. */
const wasAnswered = ({ example, target }: Turn, { requests }: Observed, { targets, usual }: Expectations): boolean => {
  const start = requests.findIndex(isFaulted)
  const answers = requests.filter((request, index) => {
    const own = isFaulted(request) ? null : targetOf(targets, request)
    return own === target || (own === undefined && index > start && standsIn(request, example))
  })
  return answers.length >= usual.requests.filter((request) => targetOf(targets, request) === target).length
}

const endingOf = (turn: Turn | undefined, observed: Observed, expectations: Expectations): Verdict => {
  const { ending, output, service } = observed
  switch (ending) {
    case "success":
      if (turn === undefined) return "succeeded"
      if (wasAnswered(turn, observed, expectations)) return "recovered"
      return expectations.mayFallBack(turn.example, output)
        ? "fell back"
        : service
        ? "answered with garbage"
        : "exited 0 on garbage"
    case "failure":
      return missingField.test(output) && !missingField.test(expectations.usual.output)
        ? "tripped on garbage"
        : "failed cleanly"
    case "crash":
      return "crashed"
    case "timeout":
      return "hung"
    case "dropped":
      return "dropped the connection"
  }
}

/** The last error that a program printed, or else its last line. */
export const lastWords = (output: string): string => {
  const lines = output.split("\n").filter((line) => line.trim() !== "")
  return mask(lines.findLast((line) => /^[\w.]*(?:Error|Exception)\b/.test(line)) ?? lines.at(-1) ?? "").slice(0, 120)
}

/** Without a turn, it judges the healthy run. */
export const judge = (
  failure: FailureMode,
  turn: Turn | undefined,
  observed: Observed,
  expectations: Expectations
): Run => {
  const { ending, millis, output, requests, service } = observed
  const conduct = turn ? conductOf(failure, turn, observed, expectations.usual.requests) : []
  const verdicts: Array<Verdict> = [endingOf(turn, observed, expectations)]
  if (turn ? !requests.some(isFaulted) : requests.length === 0) verdicts.push("sent no request")
  verdicts.push(...conduct.map(([verdict]) => verdict))
  if (service?.recovers === false) verdicts.push("stayed broken")
  return {
    request: turn ? mask(turn.label) : "",
    verdicts,
    clean: verdicts.every((verdict) => good.includes(verdict)),
    requests: requests.length,
    millis: Math.round(millis),
    detail: [
      `${count(requests.length, "request")} in ${roughly(millis)}`,
      service?.status !== undefined && `it answered ${service.status}`,
      ...conduct.map(([, detail]) => detail),
      ending === "timeout" && "it was ended at the limit",
      ending !== "success" && lastWords(output)
    ].filter(Boolean).join("; ")
  }
}

/** Takes at least one run. A request that the program did not send this time counts only if it sent none of them. */
export const resultOf = (mode: string, all: ReadonlyArray<Run>): Result => {
  const reached = all.filter(({ verdicts }) => !verdicts.includes("sent no request"))
  const runs = reached.length > 0 ? reached : all
  const bad = runs.filter(({ clean }) => !clean)
  const { request, ...shown } = bad[0] ?? runs[0]!
  return {
    mode,
    ...shown,
    verdicts: bad.length > 0 ? [...new Set(bad.flatMap(({ verdicts }) => verdicts))] : shown.verdicts,
    detail: runs.length > 1 ? `${request}: ${shown.detail}` : shown.detail,
    runs
  }
}

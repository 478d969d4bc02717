/** Writes failures for people: bounded, printable and free of keys. */
import * as Duration from "effect/Duration"
import * as Failure from "./Failure.js"
import type { Rule } from "./internal/match.js"
import { scrub } from "./redact.js"

/**
 * Settings of the classifiers.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** The name to put on the failure and in its message. */
  readonly provider?: string | undefined
  /** Milliseconds since the epoch, for a wait stated as a date. The `Date` header outranks it. Default: the wall clock. */
  readonly now?: number | undefined
  /** Your own rules, tried in order before the built-in ones. */
  readonly rules?: ReadonlyArray<Rule> | undefined
  /** Strings to remove from the failure, beside whatever is shaped like a key. */
  readonly secrets?: ReadonlyArray<string> | undefined
  /**
   * The request's body, as text, bytes or JSON. Whatever an error repeats of it is neither evidence nor a stated wait.
   *
   * @since 0.2.0
   */
  readonly request?: unknown
  /** `"model"`, the default: a 2xx must be a usable model reply. `"any"`: every 2xx and 3xx is good. */
  readonly expect?: "model" | "any" | undefined
  /**
   * `"model"`, the default: an error's words are read as a model provider means them. `"other"`: only its status and
   * its signs of a rate limit count, beside your own rules.
   *
   * @since 0.2.0
   */
  readonly api?: "model" | "other" | undefined
}

const wording: Record<Failure.Reason, readonly [cause: string, advice: string]> = {
  RateLimited: ["rate limited", "Send fewer requests, or retry later."],
  Overloaded: ["overloaded", "Retry later, or use another provider."],
  ServerError: ["server error", "Retry later."],
  BadGateway: ["no proper reply from the service", "Retry later; if it lasts, check the base URL and any proxy."],
  Timeout: ["timed out", "Retry, or allow more time."],
  Network: ["network failure", "Retry; if it lasts, check the address, the network and any proxy."],
  CircuitOpen: ["circuit open", "Retry later."],
  Shed: ["load shed", "Retry later."],
  Auth: ["credentials rejected", "Check the API key."],
  Forbidden: ["access denied", "Check the account's standing, permissions and region."],
  QuotaExhausted: ["quota or credit used up", "Add credit or raise the limit, or use another provider."],
  InvalidRequest: ["invalid request", "Correct the request."],
  ContextOverflow: ["context window exceeded", "Shorten the prompt, or use a model with a larger window."],
  RequestTooLarge: ["request too large", "Send less in one request."],
  ModelNotFound: ["model not found", "Check the model's name and that the account may use it."],
  ContentPolicy: ["blocked by a content policy", "Change the prompt."],
  Unknown: ["unrecognised error", "It is not retried unless a rule says that it is transient."],
  MalformedOutput: ["malformed model output", "Sample again."],
  BadToolCall: ["bad tool call from the model", "Sample again."],
  EmptyOutput: ["empty model output", "Sample again."],
  Truncated: ["model output cut short", "Raise the output limit, or ask for less."],
  FailedCheck: ["model output failed a check", "Sample again."]
}

/** Outside text as one printable line. It is scrubbed before it is cut, so that a cut cannot hide a key. */
const tidy = (value: string, limit: number, secrets: Options["secrets"]): string => {
  const line = scrub(value.slice(0, 8192).replace(/\p{Cf}/gu, ""), secrets).replace(/[\p{Cc}\s]+/gu, " ").trim()
  return (line.length > limit ? `${line.slice(0, limit - 1)}…` : line).replace(/\p{Cs}/gu, "")
}

/**
 * What a classifier found. Its strings come from outside and are not yet safe to show.
 *
 * @since 0.1.0
 * @category models
 */
export interface Finding {
  readonly reason: Failure.Reason
  /** The cause in a few words, in place of the reason's usual ones. */
  readonly headline?: string | undefined
  readonly detail?: string | undefined
  readonly advice?: string | undefined
  readonly status?: number | undefined
  readonly code?: string | undefined
  readonly param?: string | undefined
  readonly requestId?: string | undefined
  readonly wait?: number | undefined
  readonly phase?: Failure.Phase | undefined
  readonly shouldRetry?: boolean | undefined
}

export const describe = (finding: Finding, { provider, secrets }: Options): Failure.Failure => {
  const { phase, reason, status, wait } = finding
  const safe = (value: string | undefined, limit: number) => value && tidy(value, limit, secrets)
  const [headline, usual] = wording[reason]
  const cause = finding.headline ?? headline
  const code = safe(finding.code, 80)
  const param = safe(finding.param, 80)
  const requestId = safe(finding.requestId, 128)
  const detail = safe(finding.detail, 400)
  const labels = [status !== undefined && `HTTP ${status}`, code].filter(Boolean).join(", ")
  const opening = provider ? `${safe(provider, 64)}: ${cause}` : cause.charAt(0).toUpperCase() + cause.slice(1)
  const said = `${opening}${labels && ` (${labels})`}${detail ? `: ${detail}` : ""}`
  const advice = safe(finding.advice, 240) ??
    (wait !== undefined ? `Retry after ${wait / 1000} s.` : param ? `Remove or correct "${param}".` : usual)
  return Failure.make(reason, {
    message: `${said}${/[.!?…。]$/.test(said) ? "" : "."} ${advice}`,
    ...(provider !== undefined && { provider }),
    ...(status !== undefined && { status }),
    ...(code && { code }),
    ...(param && { param }),
    ...(requestId && { requestId }),
    ...(wait !== undefined && { retryAfter: Duration.millis(wait) }),
    ...(phase !== undefined && { phase }),
    ...(finding.shouldRetry === false && { shouldRetry: false })
  })
}

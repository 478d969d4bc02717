/** The one path from an error body to a failure, whether it came with a status, in a 200 or in a stream. */
import * as Schema from "effect/Schema"
import { header } from "../util/read.js"
import { describe, type Finding, type Options } from "./describe.js"
import * as Failure from "./Failure.js"
import { withoutQuotations, withoutRequest } from "./internal/echo.js"
import { type Evidence, firstMatch } from "./internal/match.js"
import { read, type Report } from "./internal/report.js"
import { httpRules, rules } from "./internal/rules.js"
import { headersStateWait, statedWait, waitForReset } from "./wait.js"

/** A response without its body. */
export interface Head {
  readonly status: number
  readonly headers?: unknown
}

const isTransient = Schema.is(Failure.TransientReason)

const requestIdHeaders = [
  "request-id",
  "x-request-id",
  "apim-request-id",
  "x-amzn-requestid",
  "x-ms-request-id",
  "x-github-request-id",
  "cf-ray"
]

export const requestIdOf = (headers: unknown): string | undefined =>
  requestIdHeaders.map((name) => header(headers, name)).find((id) => id !== undefined)

/** The statuses under which gateways pass on another service's error. */
const wrappers = [400, 424, 500, 502]

const blamesRequest =
  /invalid|unsupported|not support|must |required|missing|unknown (?:param|field)|too (?:long|large)/i

/** The innermost status, but a 502 around a 400 that does not blame the request is the upstream host's own fault. */
const statusOf = (status: number, { messages, statuses }: Report): number | undefined => {
  if (status >= 300 && !wrappers.includes(status)) return status
  const inner = statuses.at(-1) ?? (status < 300 ? undefined : status)
  const isHosts = inner === 400 && [status, ...statuses].includes(502) && !blamesRequest.test(messages.join(" "))
  return isHosts ? 502 : inner
}

/** The longest wait that is believed of a body that reports no limit and no overload, and may be quoting a prompt. */
const maxIncidentalWait = 60_000

const quote = "[`'\"]?"
const name = `${quote}([a-z][a-z_.]{0,39}[a-z_]|n)${quote}(?!\\w)`
const rejections = [
  `(?:unsupported|unknown|unrecognized|invalid|unexpected) (?:request )?(?:parameter|argument|field|name|value)(?: supplied| for)?:? ${name}`,
  `(?:does not|doesn't) support (?:the )?(?:parameters?:? \\[?)${name}`,
  `(?<![\\w.])${name}(?: parameter)? (?:is|are) (?:not supported|unsupported|deprecated|not allowed|no longer supported)`,
  `(?<![\\w.])${name}: extra inputs are not permitted`,
  `(?<![\\w.])${name} and ${quote}\\w{1,40}${quote} cannot both be specified`
].map((source) => new RegExp(source, "i"))

/** An unquoted word in a sentence is a parameter only if it looks like one. */
const looksLikeParam = (word: string, match: string): boolean =>
  word.includes("_") || ["temperature", "seed", "stop", "logprobs", "store"].includes(word) ||
  ["`", "'", "\""].some((mark) => match.includes(mark + word + mark))

const rejectedParam = (report: Report, said: string): string | undefined => {
  const stated = report.fields.get("param")
  if (stated !== undefined && /^[\w.[\]]+$/.test(stated) && !["None", "validation_error"].includes(stated)) {
    return stated
  }
  for (const pattern of rejections) {
    const [match, word] = pattern.exec(said) ?? []
    if (match !== undefined && word !== undefined && looksLikeParam(word, match)) return word
  }
  return undefined
}

/**
 * Judges a body that is known to be an error. `otherwise` is the reason when no rule matches: an error that follows
 * a 200 ends a request that the server had accepted, so by default it is the server's own.
 */
export const examine = (body: unknown, head: Head, options: Options, otherwise?: Failure.Reason): Finding => {
  const report = read(body, { raw: withoutRequest(options.request), prose: withoutQuotations })
  const awsType = header(head.headers, "x-amzn-errortype")?.split(":")[0]
  const isModel = options.api !== "other"
  const evidence: Evidence = {
    status: isModel || head.status < 300 ? statusOf(head.status, report) : head.status,
    codes: awsType ? [...report.codes, awsType] : report.codes,
    text: report.messages.join("\n").slice(0, 4096),
    wait: statedWait(head.headers, isModel || head.status === 429 ? report : read(undefined), options.now),
    provider: options.provider,
    header: (name) => header(head.headers, name)
  }
  const rule = firstMatch([...options.rules ?? [], ...isModel ? rules : httpRules], evidence)
  const reason = rule?.reason ?? otherwise ?? (head.status >= 200 && head.status < 300 ? "ServerError" : "Unknown")
  const isBelieved = reason === "RateLimited" || reason === "Overloaded" || headersStateWait(head.headers) ||
    (evidence.wait ?? 0) <= maxIncidentalWait
  const said = read(body).messages.join(" ")
  return {
    reason,
    advice: rule?.advice,
    detail: said,
    status: head.status,
    code: report.fields.get("errorcode") ?? evidence.codes[0],
    param: reason === "InvalidRequest" ? rejectedParam(report, evidence.text) : undefined,
    requestId: requestIdOf(head.headers) ?? report.fields.get("requestid"),
    ...isTransient(reason) && header(head.headers, "x-should-retry") === "false" && { shouldRetry: false },
    wait: !isTransient(reason) || !isBelieved
      ? undefined
      : evidence.wait ?? (reason === "RateLimited" ? waitForReset(head.headers, options.now) : undefined)
  }
}

export const judge = (body: unknown, head: Head, options: Options): Failure.Failure =>
  describe(examine(body, head, options), options)

/** Lets the user's rules overrule a finding that no error body stands behind. */
export const overrule = (
  finding: Finding,
  codes: ReadonlyArray<string>,
  headers: unknown,
  options: Options
): Finding => {
  const rule = firstMatch(options.rules ?? [], {
    status: finding.status,
    codes: finding.code === undefined ? codes : [finding.code, ...codes],
    text: (finding.detail ?? "").slice(0, 4096),
    wait: finding.wait,
    provider: options.provider,
    header: (name) => header(headers, name)
  })
  return rule === undefined ? finding : { ...finding, reason: rule.reason, advice: rule.advice, headline: undefined }
}

/** Describes a finding about a response that has no error body, once the user's rules have had their say. */
export const conclude = (finding: Finding, { headers, status }: Head, options: Options): Failure.Failure =>
  describe(overrule({ requestId: requestIdOf(headers), ...finding, status }, [], headers, options), options)

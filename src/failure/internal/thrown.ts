/** Judges anything thrown by its shape and that of its causes, so that no SDK has to be imported. */
import * as Cause from "effect/Cause"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { at, type HeadersInput, isObject, list, text } from "../../util/read.js"
import { isBytes } from "../bytes.js"
import { describe, type Finding, type Options } from "../describe.js"
import * as Failure from "../Failure.js"
import { examine, judge, overrule } from "../verdict.js"
import { awsFault, databaseFault } from "./databases.js"
import { fromTaggedReason, refusalIn } from "./effect4.js"
import { classifyResponse } from "./response.js"
import { transportFault } from "./transport.js"

const maxLinks = 32

/** Where the error that `Effect.runPromise` rejects with on Effect 3 keeps its Cause. */
const FiberFailureCause = Symbol.for("effect/Runtime/FiberFailure/Cause")

const causesOf = (error: unknown): ReadonlyArray<unknown> => {
  if (Predicate.hasProperty(error, FiberFailureCause)) return [error[FiberFailureCause]]
  if (Cause.isCause(error)) return [...Cause.failures(error), ...Cause.defects(error)]
  // The AI SDK's RetryError lists every try, and the last one decides.
  const causes = [
    refusalIn(error),
    at(error, "lastError"),
    at(error, "cause"),
    ...list(at(error, "errors")).slice(0, maxLinks)
  ]
  return causes.filter((cause) => isObject(cause) || typeof cause === "string")
}

/** The error and its causes, the outermost first. */
export const chainOf = (thrown: unknown): ReadonlyArray<unknown> => {
  const links = new Set([thrown])
  for (const link of links) for (const cause of causesOf(link)) if (links.size < maxLinks) links.add(cause)
  return [...links]
}

const messageOf = (link: unknown): string =>
  (isObject(link) ? text(link.message) ?? "" : String(link ?? "")).slice(0, 4096)

const namesOf = (link: unknown): ReadonlyArray<string> =>
  isObject(link) ? [link._tag, link.name, link.constructor?.name].flatMap((name) => text(name) ?? []) : []

/** An array or an object literal, from any realm. */
const isPlain = (value: unknown): boolean =>
  Array.isArray(value) || (isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null)

/** The verdict on the response that an SDK's or an HTTP client's error holds. */
const fromResponse = (link: unknown, options: Options): Failure.Failure | undefined => {
  if (!isObject(link)) return undefined
  const { response } = link
  const headers = (link.responseHeaders ?? at(response, "headers") ?? link.headers ?? at(link.$response, "headers")) as
    | HeadersInput
    | undefined
  const status = [link, response]
    .flatMap((holder) => [at(holder, "status"), at(holder, "statusCode"), at(holder, "status_code")])
    .concat(at(link.$metadata, "httpStatusCode"))
    .find((value): value is number => typeof value === "number" && value >= 200 && value < 600)
  const body = [link.responseBody, at(response, "data"), link.body, at(response, "body"), link.error]
    .find((value) => isPlain(value) || isBytes(value) || (text(value) && value !== "undefined"))
  // The vendors' SDKs throw an error event of a stream without a status.
  if (status === undefined) {
    return "headers" in link && body !== undefined ? judge(body, { status: 200, headers }, options) : undefined
  }
  if (status < 300 && body === undefined) return undefined
  const own = { code: "$metadata" in link ? link.name : link.code, message: link.description ?? link.message }
  const expect = status >= 300 ? "model" : options.expect
  return Option.getOrUndefined(classifyResponse({ status, headers, body: body ?? own }, { ...options, expect }))
}

/** Errors about the model's output quote it, so their messages are left out. */
const byName: ReadonlyArray<readonly [Failure.Reason, names: ReadonlyArray<string>]> = [
  ["Truncated", ["LengthFinishReasonError"]],
  ["ContentPolicy", ["ContentFilterFinishReasonError"]],
  ["MalformedOutput", ["AI_NoObjectGeneratedError", "MalformedOutput", "OutputParserException"]],
  ["BadToolCall", [
    "AI_InvalidToolInputError",
    "AI_InvalidToolArgumentsError",
    "AI_NoSuchToolError",
    "AI_ToolCallRepairError",
    "AI_ToolChoiceViolationError"
  ]],
  ["EmptyOutput", ["AI_NoContentGeneratedError", "AI_NoOutputGeneratedError", "AI_NoImageGeneratedError"]],
  ["BadGateway", [
    "AI_EmptyResponseBodyError",
    "AI_InvalidResponseDataError",
    "AI_JSONParseError",
    "AI_TypeValidationError"
  ]],
  ["Auth", ["AI_LoadAPIKeyError", "CredentialsError", "CredentialsProviderError"]],
  ["ModelNotFound", ["AI_NoSuchModelError"]],
  ["RequestTooLarge", ["AI_TooManyEmbeddingValuesForCallError"]],
  ["InvalidRequest", [
    "AI_InvalidPromptError",
    "AI_InvalidArgumentError",
    "AI_UnsupportedFunctionalityError",
    "MalformedInput"
  ]]
]

const fromName = (link: unknown): Finding | undefined => {
  for (const name of namesOf(link)) {
    const reason = byName.find(([, names]) => names.includes(name))?.[0]
    if (reason === undefined) continue
    const stop = at(link, "finishReason")
    return {
      reason: stop === "length" ? "Truncated" : stop === "content-filter" ? "ContentPolicy" : reason,
      code: name
    }
  }
  return undefined
}

const timeoutName = /^(?:AbortError|TimeoutError|TimeoutException|APIConnectionTimeoutError|APIUserAbortError)$/
/** A minifier renames the SDKs' classes, but leaves their messages. */
const timeoutText = /^Request (?:timed out|was aborted)\.$/
const networkText =
  /^(?:Connection error\.|socket hang up|other side closed|Premature close|Network connection lost\.?)$/
/** Each runtime's words for a failed fetch. Any other TypeError is a bug. */
const fetchText =
  /^(?:fetch failed|failed to fetch|load failed|terminated$|network ?error|network request failed|error sending request|the (?:internet|network) connection)/i
const unsendableText = /^(?:bad port|unknown scheme|redirect count exceeded|unexpected redirect|URL scheme must be)/

const isHttpClientError = (link: unknown, ...reasons: ReadonlyArray<string>): boolean =>
  /^(?:Http)?(?:Request|Response)Error$/.test(text(at(link, "_tag")) ?? "") &&
  reasons.some((reason) => reason === at(link, "reason"))

/** Weaker signs than a code, the most telling first. */
const shapes: ReadonlyArray<readonly [Failure.Reason, (link: unknown) => boolean]> = [
  ["Timeout", (link) => namesOf(link).some((name) => timeoutName.test(name)) || timeoutText.test(messageOf(link))],
  ["InvalidRequest", (link) => isHttpClientError(link, "InvalidUrl", "Encode") || unsendableText.test(messageOf(link))],
  ["Network", (link) => namesOf(link).includes("TypeError") && fetchText.test(messageOf(link))],
  ["Network", (link) => namesOf(link).includes("APIConnectionError") || networkText.test(messageOf(link))],
  ["Network", (link) => isHttpClientError(link, "Transport")],
  ["BadGateway", (link) => isHttpClientError(link, "Decode", "EmptyBody")],
  ["Network", (link) => namesOf(link).includes("AI_APICallError") && at(link, "isRetryable") === true]
]

const fromCode = (link: unknown): Finding | undefined =>
  transportFault(text(at(link, "code")), messageOf(link), at(link, "syscall"))

/** When several addresses or tries failed, the request never left only if that is so for each. */
const neverLeft = (links: ReadonlyArray<unknown>): boolean => {
  const proven = new Set<unknown>()
  for (const link of links.toReversed()) {
    const causes = causesOf(link)
    if (fromCode(link)?.phase === "connect" || (causes.length > 0 && causes.every((cause) => proven.has(cause)))) {
      proven.add(link)
    }
  }
  return proven.has(links[0])
}

/** Parsers quote their input, which may be a model's output. */
const quotesInput = (link: unknown): boolean =>
  namesOf(link).some((name) => name === "SyntaxError" || name === "ParseError" || name === "SchemaError")

const detailOf = (links: ReadonlyArray<unknown>): string =>
  links
    .map((link) => (quotesInput(link) ? namesOf(link)[0] : messageOf(link).split("\n\nSuggestion:", 1)[0]) ?? "")
    .reduce((detail, message) => detail.includes(message) ? detail : detail ? `${detail}: ${message}` : message, "")

const fromShape = (links: ReadonlyArray<unknown>, options: Options): Finding => {
  const detail = detailOf(links) || namesOf(links[0]).find((name) => name !== "Object")
  const coded = links.map(fromCode).filter((finding) => finding !== undefined)
  // A wrapper may have a vague code of its own, such as axios's ERR_NETWORK.
  const transport = coded.find((finding) => finding.advice !== undefined) ?? coded[0]
  if (transport !== undefined) {
    const phase = neverLeft(links) ? "connect" : transport.phase === "connect" ? undefined : transport.phase
    return { ...transport, detail, phase }
  }
  const database = links.map((link) => databaseFault(link, messageOf(link))).find(Boolean)
  if (database !== undefined) return { ...database, detail }
  const named = links.map(fromName).find(Boolean)
  if (named !== undefined) return named
  const code = links.map((link) => text(at(link, "code"))).find(Boolean)
  const reason = shapes.find(([, test]) => links.some(test))?.[0]
  if (reason !== undefined) return { reason, code, detail }
  const tagged = links.map(fromTaggedReason).find(Boolean)
  if (tagged !== undefined) return tagged.reason === "Network" ? { reason: "Network", code, detail } : tagged
  // The AI SDK hands on the error object of a stream as it came.
  const payload = links.find((link) => isPlain(link) && !at(link, "_tag") && (at(link, "error") ?? at(link, "type")))
  if (payload !== undefined) return { ...examine(payload, { status: 200 }, options, "Unknown"), status: undefined }
  return { reason: "Unknown", code, detail }
}

export const classifyThrown = (thrown: unknown, options: Options): Failure.Failure => {
  let links: ReadonlyArray<unknown>
  try {
    links = chainOf(thrown)
    links.forEach(messageOf)
  } catch {
    return describe({ reason: "Unknown", detail: "Reading the thrown value threw in turn" }, options)
  }
  for (const link of links) {
    if (Failure.isFailure(link)) return link
    const failure = fromResponse(link, options)
    if (failure === undefined) continue
    // AWS gives most of its passing errors a status that would make them the request's fault.
    const aws = ["InvalidRequest", "Forbidden", "Unknown"].includes(failure.reason) ? awsFault(link) : undefined
    const { requestId, status } = failure
    return aws
      ? describe(overrule({ ...aws, status, requestId, detail: messageOf(link) }, [], undefined, options), options)
      : failure
  }
  const codes = links.flatMap((link) => [...namesOf(link), ...[text(at(link, "code")) ?? []].flat()])
  return describe(overrule(fromShape(links, options), codes, undefined, options), options)
}

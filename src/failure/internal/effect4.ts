/** The errors of Effect 4's HTTP client and of its `effect/ai`. Each holds a tagged `reason`. */
import * as Duration from "effect/Duration"
import { at, text } from "../../util/read.js"
import type { Finding } from "../describe.js"
import type { Reason } from "../Failure.js"

const reasons: ReadonlyMap<unknown, Reason> = new Map([
  ["TransportError", "Network"],
  ["EncodeError", "InvalidRequest"],
  ["InvalidUrlError", "InvalidRequest"],
  ["DecodeError", "BadGateway"],
  ["EmptyBodyError", "BadGateway"],
  ["RateLimitError", "RateLimited"],
  ["QuotaExhaustedError", "QuotaExhausted"],
  ["AuthenticationError", "Auth"],
  ["ContentPolicyError", "ContentPolicy"],
  ["InternalProviderError", "ServerError"],
  ["InvalidResponseError", "BadGateway"],
  ["InvalidOutputError", "MalformedOutput"],
  ["StructuredOutputError", "MalformedOutput"],
  ["ToolNotFoundError", "BadToolCall"],
  ["ToolParameterValidationError", "BadToolCall"],
  ["InvalidRequestError", "InvalidRequest"],
  ["InvalidUserInputError", "InvalidRequest"],
  ["UnsupportedSchemaError", "InvalidRequest"],
  ["ToolConfigurationError", "InvalidRequest"],
  ["ToolkitRequiredError", "InvalidRequest"]
])

const reasonOf = (error: unknown): unknown =>
  at(error, "_tag") === "HttpClientError" || at(error, "_tag") === "AiError" ? at(error, "reason") : undefined

/** The refusal that an `AiError` was made from, in the shape of an SDK's error. It says more than the tag. */
export const refusalIn = (error: unknown): object | undefined => {
  const http = at(reasonOf(error), "http")
  const status = at(http, "response", "status")
  return typeof status === "number" && status >= 400
    ? { status, headers: at(http, "response", "headers"), body: at(http, "body") }
    : undefined
}

/** The message is left out, since one about a model's output quotes it. */
export const fromTaggedReason = (error: unknown): Finding | undefined => {
  const tagged = reasonOf(error)
  const code = text(at(tagged, at(tagged, "_tag") === "NetworkError" ? "reason" : "_tag"))
  const reason = reasons.get(code)
  const retryAfter = at(tagged, "retryAfter")
  return reason && { reason, code, wait: Duration.isDuration(retryAfter) ? Duration.toMillis(retryAfter) : undefined }
}

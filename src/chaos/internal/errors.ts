/** Errors in each provider's shape. */
import type { ErrorKind } from "../Fault.js"
import type { Api } from "../request.js"
import type { Refusal } from "./strict/rule.js"

type Shape = readonly [status: number, type: string, code?: string]

const shapes: Record<ErrorKind, readonly [message: string, anthropic: Shape, openai: Shape]> = {
  RateLimited: [
    "Rate limit reached for requests per minute.",
    [429, "rate_limit_error"],
    [429, "requests", "rate_limit_exceeded"]
  ],
  Overloaded: ["The service is overloaded.", [529, "overloaded_error"], [503, "server_error"]],
  ServerError: ["The server had an error.", [500, "api_error"], [500, "server_error"]],
  Auth: ["The API key is not valid.", [401, "authentication_error"], [401, "invalid_request_error", "invalid_api_key"]],
  Forbidden: ["This key may not use that resource.", [403, "permission_error"], [403, "permission_error"]],
  QuotaExhausted: [
    "The credit balance is too low.",
    [400, "invalid_request_error"],
    [429, "insufficient_quota", "insufficient_quota"]
  ],
  InvalidRequest: ["The request is not valid.", [400, "invalid_request_error"], [400, "invalid_request_error"]],
  ContextOverflow: [
    "The prompt is too long.",
    [400, "invalid_request_error"],
    [400, "invalid_request_error", "context_length_exceeded"]
  ],
  ModelNotFound: [
    "The model does not exist.",
    [404, "not_found_error"],
    [404, "invalid_request_error", "model_not_found"]
  ],
  ContentPolicy: [
    "Blocked by the content policy.",
    [400, "invalid_request_error"],
    [400, "invalid_request_error", "content_policy_violation"]
  ]
}

const googleStatuses: Readonly<Record<number, string>> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  503: "UNAVAILABLE"
}

const envelope = (api: Api, message: string, [status, type, code]: Shape, param?: string): object =>
  api === "anthropic"
    ? { type: "error", error: { type, message } }
    : api === "gemini"
    ? { error: { code: status, message, status: googleStatuses[status] ?? "INVALID_ARGUMENT" } }
    : api === "other"
    ? { error: { message, code: code ?? type } }
    : { error: { message, type, param: param ?? null, code: code ?? null } }

export const errorOf = (api: Api, kind: ErrorKind): { readonly status: number; readonly body: object } => {
  const [message, anthropic, openai] = shapes[kind]
  const shape = api === "anthropic" ? anthropic : openai
  return { status: shape[0], body: envelope(api, message, shape) }
}

export const refusalBody = (api: Api, { code, message, param }: Refusal): object =>
  envelope(
    api,
    message,
    code === undefined ? [400, "invalid_request_error"] : [400, "invalid_request_error", code],
    param
  )

const kinds: Readonly<Record<number, ErrorKind>> = {
  401: "Auth",
  403: "Forbidden",
  429: "RateLimited",
  503: "Overloaded",
  529: "Overloaded"
}

export const bodyFor = (api: Api, status: number): object =>
  errorOf(
    api,
    status === 404 && api !== "other"
      ? "ModelNotFound"
      : kinds[status] ?? (status >= 500 ? "ServerError" : "InvalidRequest")
  ).body

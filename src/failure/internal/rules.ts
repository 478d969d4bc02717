/** The built-in rules. The first match wins, so they stand in the order of how far their signal can be trusted. */
import { remainingOf } from "../wait.js"
import type { Evidence, Rule } from "./match.js"
import * as Phrases from "./phrases.js"

const not = (...statuses: ReadonlyArray<number>) => ({ status }: Pick<Evidence, "status">): boolean =>
  status === undefined || !statuses.includes(status)

const statesWait = ({ wait }: Evidence): boolean => wait !== undefined

const isUnexplained = ({ status }: Evidence): boolean => status === undefined || status === 500

const asksMoreThanLimit = ({ text }: Evidence): boolean =>
  Number(/\brequested:? (\d{1,12})/i.exec(text)?.[1]) > Number(/\blimit:? ([1-9]\d{0,11})/i.exec(text)?.[1])

const throttledAs403: Rule = {
  reason: "RateLimited",
  status: [403],
  when: ({ header }) => remainingOf(header) === "0" || header("retry-after") !== undefined
}

const askedToRetry: Rule = {
  reason: "ServerError",
  when: ({ header, status = 0 }) =>
    status < 500 && status !== 429 && status !== 408 && header("x-should-retry") === "true"
}

/** Codes that their providers use for one cause only, under whatever status. */
const exactCodes: ReadonlyArray<Rule> = [
  // Alibaba words its limit on tokens a minute as an empty account, and only its link tells them apart.
  { reason: "RateLimited", code: ["insufficient_quota"], text: ["error code token limit"] },
  { reason: "RateLimited", code: ["usage_limit_reached"], when: statesWait },
  { reason: "BadToolCall", code: ["tool_use_failed", "MALFORMED_FUNCTION_CALL", "INVALID_TOOL_GENERATION"] },
  { reason: "MalformedOutput", code: ["json_validate_failed", "output_parse_failed", "invalid_model_output"] },
  {
    reason: "ContextOverflow",
    code: [
      "context_length_exceeded",
      "exceed_context_size_error",
      "model_context_window_exceeded",
      "model_max_prompt_tokens_exceeded"
    ]
  },
  {
    reason: "RequestTooLarge",
    code: ["request_too_large", "max_tokens_per_request", "tokens_limit_reached", "string_above_max_length"]
  },
  {
    reason: "ContentPolicy",
    code: [
      "content_filter",
      "content_policy_violation",
      "ResponsibleAIPolicyViolation",
      "moderation_blocked",
      "data_inspection_failed",
      "bio_policy",
      "cyber_policy",
      "misalignment_policy_violation",
      "image_content_policy_violation",
      "sensitive_words_detected",
      "SensitiveContentDetected"
    ]
  },
  {
    reason: "QuotaExhausted",
    code: [
      "insufficient_quota",
      "billing_not_active",
      "billing_hard_limit_reached",
      "billing_error",
      "enforced_spend_limit_reached",
      "contract_spend_limit_reached",
      "linked_organization_spend_limit_reached",
      "budget_exceeded",
      "exceeded_current_quota_error",
      "usage_limit_reached",
      "usage_not_included",
      "insufficient_balance",
      "insufficient_credits",
      "insufficient_user_quota",
      "credit_balance_exhausted",
      "terminal_quota_exhausted",
      "Arrearage",
      "AccountOverdueError",
      "AllocationQuota.FreeTierOnly",
      "insufficient_funds_error",
      "pre_consume_token_quota_failed",
      "BILLING_DISABLED"
    ]
  },
  {
    reason: "Auth",
    code: ["invalid_api_key", "API_KEY_INVALID", "ExpiredTokenException", "UnrecognizedClientException"]
  },
  {
    reason: "Forbidden",
    code: [
      "organization_on_hold",
      "organization_restricted",
      "access_terminated",
      "unsupported_country_region_territory",
      "account_deactivated"
    ]
  },
  {
    reason: "ModelNotFound",
    code: [
      "model_not_found",
      "model_decommissioned",
      "DeploymentNotFound",
      "model_not_available",
      "model_not_supported",
      "unknown_model",
      "dedicated_endpoint_not_running",
      "model_deprecated",
      "model_terminated",
      "InvalidEndpointOrModel.NotFound"
    ]
  },
  {
    reason: "RateLimited",
    code: [
      "ramp_limit_exceeded",
      "concurrency_limit_exceeded",
      "schema_compilation_rate_limit_exceeded",
      "slow_down",
      "Throttling.RateQuota",
      "Throttling.AllocationQuota"
    ]
  },
  {
    reason: "Overloaded",
    code: [
      "overloaded_error",
      "server_is_overloaded",
      "capacity_exceeded",
      "MODEL_CAPACITY_EXHAUSTED",
      "engine_overloaded_error",
      "ModelNotReadyException",
      "NoCapacity"
    ]
  }
]

/** Limits share a status and most of their words. What tells them apart is whether waiting helps. */
const limits: ReadonlyArray<Rule> = [
  { reason: "RequestTooLarge", text: ["per min", "TPM", "per day"], when: asksMoreThanLimit },
  { reason: "QuotaExhausted", text: ["quota"], when: ({ text }) => /\blimit: 0(?![\d.])/i.test(text) },
  { reason: "QuotaExhausted", when: ({ codes }) => codes.some((code) => code.includes("PerDay")) },
  { reason: "QuotaExhausted", text: Phrases.noCredit },
  { reason: "Overloaded", text: Phrases.overloaded },
  { reason: "RateLimited", status: [429], when: statesWait },
  { reason: "RateLimited", text: ["rate limit"], when: statesWait },
  {
    reason: "RateLimited",
    status: [402],
    text: Phrases.throttled,
    when: ({ text }) => !/day|daily|month|credit/i.test(text)
  },
  { reason: "QuotaExhausted", status: [402] },
  // Google says "check quota" of any throttle, and names a daily limit in its details.
  { reason: "RateLimited", text: ["per min", "per second", "resource has been exhausted"] },
  { reason: "QuotaExhausted", text: Phrases.noQuota },
  throttledAs403
]

/** Wording that names a cause better than the status does. */
const wording: ReadonlyArray<Rule> = [
  { reason: "BadToolCall", text: Phrases.badCall },
  { reason: "MalformedOutput", text: Phrases.badOutput },
  // Bedrock says "too many tokens" of its throttle.
  { reason: "RateLimited", code: ["ThrottlingException", "Throttling", "TooManyRequestsException"] },
  { reason: "InvalidRequest", status: [400, 422], text: Phrases.limitTooHigh },
  { reason: "ContextOverflow", text: Phrases.tooLong, when: not(429) },
  { reason: "ContentPolicy", text: Phrases.blocked, when: not(429, 502, 503, 504) },
  { reason: "Auth", text: Phrases.badKey, when: not(429) },
  { reason: "Forbidden", text: Phrases.barred, when: not(401) },
  { reason: "ModelNotFound", text: Phrases.noModel, when: not(401, 403, 429) },
  { reason: "ModelNotFound", status: [404, 410], text: ["model", "deployment", "no endpoints found"] },
  {
    reason: "ModelNotFound",
    text: Phrases.notServed,
    when: ({ status = 0 }) => status < 500 && not(401, 403, 429)({ status })
  },
  { reason: "InvalidRequest", text: Phrases.neverWorks, when: not(401, 403, 429) },
  { reason: "BadGateway", text: ["upstream connect error", "no healthy upstream"] },
  { reason: "RateLimited", text: Phrases.throttled, when: not(401) },
  { reason: "Timeout", code: ["ModelTimeoutException", "timeout_error", "DEADLINE_EXCEEDED"] },
  { reason: "Timeout", status: [400], text: ["timeout while downloading", "request timed out"] },
  askedToRetry,
  { reason: "ServerError", status: [400, 404, 409, 422, 424], text: Phrases.passing },
  { reason: "BadGateway", status: [403], text: ["upstream request failed * server error"] },
  { reason: "Overloaded", status: [400], code: ["ServiceUnavailableException"] },
  { reason: "ServerError", code: ["ModelStreamErrorException", "InternalServerException"] },
  // A gateway's 500, or an error in a 200, may have nothing but its words to say that the request is at fault.
  { reason: "Auth", text: Phrases.unauthenticated, when: isUnexplained },
  { reason: "InvalidRequest", text: Phrases.malformed, when: isUnexplained }
]

const statuses: ReadonlyArray<Rule> = [
  { reason: "Auth", status: [401, 407] },
  { reason: "Forbidden", status: [403, 451] },
  { reason: "Timeout", status: [408, 499, 504, 524] },
  { reason: "RequestTooLarge", status: [413, 414, 431] },
  { reason: "RateLimited", status: [429] },
  { reason: "Overloaded", status: [498, 503, 529] },
  { reason: "BadGateway", status: [502, 520, 521, 522, 523, 525, 526, 527, 530] },
  { reason: "InvalidRequest", status: [501, 505] },
  { reason: "ServerError", when: ({ status = 0 }) => status >= 500 || status === 425 },
  { reason: "InvalidRequest", when: ({ status = 0 }) => status >= 400 }
]

/** Broad types, which providers get wrong too often to outrank a status. They decide for errors in streams. */
const broadCodes: ReadonlyArray<Rule> = [
  { reason: "RateLimited", code: ["rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"] },
  { reason: "Overloaded", code: ["UNAVAILABLE", "ServiceUnavailableException", "service_unavailable_error"] },
  { reason: "Auth", code: ["authentication_error", "UNAUTHENTICATED", "unauthorized"] },
  { reason: "Forbidden", code: ["permission_error", "PERMISSION_DENIED", "AccessDeniedException"] },
  { reason: "ModelNotFound", code: ["not_found_error", "NOT_FOUND"], text: ["model"] },
  { reason: "Timeout", code: ["vector_store_timeout", "timeout", "request_timeout"] },
  {
    reason: "InvalidRequest",
    code: [
      "invalid_request_error",
      "invalid_request",
      "invalid_prompt",
      "invalid_parameter_error",
      "InvalidParameter",
      "INVALID_ARGUMENT",
      "FAILED_PRECONDITION",
      "BadRequest",
      "BadRequestError",
      "ValidationException",
      "not_found_error",
      "data_residency_mismatch",
      "invalid_encrypted_content"
    ]
  },
  // The Responses API has a dozen codes for an image that it cannot use.
  { reason: "InvalidRequest", when: ({ codes }) => codes.some((code) => /(?:^|_)image(?:_|$)/.test(code)) }
]

export const rules: ReadonlyArray<Rule> = [...exactCodes, ...limits, ...wording, ...statuses, ...broadCodes]

/** For an API that is no model's. Its words and codes are its own, but for the common ways to signal a rate limit. */
export const httpRules: ReadonlyArray<Rule> = [
  { reason: "RequestTooLarge", code: ["request_too_large"] },
  { reason: "RateLimited", status: [400], code: ["ThrottlingException", "Throttling", "TooManyRequestsException"] },
  { reason: "RateLimited", status: [403], text: [...Phrases.throttled, "secondary rate limit"] },
  throttledAs403,
  askedToRetry,
  ...statuses
]

/** Decides, from a request as a whole, which rules apply to it. */
import type { Failure } from "../../failure/Failure.js"
import { codingsOf } from "../../http/codings.js"
import { isBinary, isBounded, isEventStream, isSeries } from "../../http/contentType.js"
import { isIdempotent } from "../../http/idempotence.js"
import type { Head } from "../../http/response.js"
import { type ModelCall, modelCallOf } from "../../wire/modelCall.js"
import { type Outgoing, textOf } from "./request.js"

export interface Traits {
  /** By lower-case name. */
  readonly headers: Record<string, string>
  readonly modelCall: ModelCall | undefined
  /** Whether it goes to a model provider, whose errors have their own words. A file upload is such a request too. */
  readonly isToProvider: boolean
  /** Whether its sender may have retries of its own, which it spends on a 409 too. */
  readonly hasSdkHabits: boolean
}

export const traitsOf = (request: Outgoing): Traits => {
  const headers: Record<string, string> = {}
  request.headers.forEach((value, name) => headers[name] = value)
  const modelCall = modelCallOf(request.method, request.url.pathname, () => textOf(request))
  const isToProvider = modelCall !== undefined ||
    /^(?:Azure)?OpenAI\/|^Anthropic|^Groq\/|\bai-sdk\//.test(headers["user-agent"] ?? "")
  return { headers, modelCall, isToProvider, hasSdkHabits: isToProvider || "x-stainless-retry-count" in headers }
}

/**
 * Whether a request is safe to send again whatever became of it. A second sample only costs money, but a second job
 * would run beside the first.
 */
export const isSafeByDefault = ({ method }: Outgoing, { headers, modelCall }: Traits): boolean =>
  modelCall?.isBackground === false || isIdempotent({ method, headers })

/** Whether the server said that it did not take the request on. After any other 5xx, some of it may have been done. */
export const wasTurnedDown = ({ status = 0 }: Failure): boolean =>
  (status >= 400 && status < 499) || status === 503 || status === 529

/** Whether a body is likely to end at once. */
export const isDocument = (head: Head): boolean => isBounded(head) && !isBinary(head)

/** Whether a response should hold a model's answer, in a dialect and an encoding that we read. */
export const holdsAnswer = (head: Head, call: ModelCall): boolean =>
  head.status === 200 && call.hasDialect && !call.isBackground &&
  (isEventStream(head) || !(isSeries(head) || isBinary(head))) &&
  (!("content-encoding" in head.headers) || codingsOf(head.headers).length > 0)

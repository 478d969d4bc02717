/** Decides, from a request as a whole, which rules apply to it. */
import type { Failure } from "../../failure/Failure.js"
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
  /** Whether its sender would retry it whatever its method, and a 409 too. */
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

/** Whether a request is safe to send again whatever became of it. */
export const isSafeByDefault = ({ method }: Outgoing, { hasSdkHabits, headers }: Traits): boolean =>
  hasSdkHabits || isIdempotent({ method, headers })

/** Whether the server itself said that the request failed. A gateway's 502 or 504 leaves its outcome unknown. */
export const wasTurnedDown = ({ reason, status = 0 }: Failure): boolean =>
  status >= 400 && (status === 408 || (reason !== "BadGateway" && reason !== "Timeout"))

const typeOf = ({ headers }: Head): string => headers["content-type"] ?? ""

const streamed = /event-?stream|ndjson|jsonl|json-seq|octet-stream|binary|audio|video|image|multipart/i

/** Whether a body is likely to end at once. Text of no stated length may well be a stream. */
export const isDocument = (head: Head): boolean =>
  !streamed.test(typeOf(head)) && ("content-length" in head.headers || /json|xml/i.test(typeOf(head)))

/** Whether a response should hold a model's answer, in a dialect that we read. */
export const holdsAnswer = (head: Head, call: ModelCall): boolean =>
  head.status === 200 && call.hasDialect && !call.isBackground &&
  (/event-stream/i.test(typeOf(head)) || !streamed.test(typeOf(head)))

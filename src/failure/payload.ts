/** Finds an error inside a 200: in its body, or in one event of its stream. */
import * as Option from "effect/Option"
import { at, type HeadersInput, isObject } from "../util/read.js"
import type { Options } from "./describe.js"
import type { Failure } from "./Failure.js"
import { judge } from "./verdict.js"

/** Good replies carry `error: null`, `""`, `false`, `{}` or `{ code: 0, message: "" }`. */
const isSet = (error: unknown): boolean => isObject(error) ? Object.values(error).some(Boolean) : Boolean(error)

const errorIn = (json: unknown): unknown => {
  if (!isObject(json)) return undefined
  if (Array.isArray(json)) return json.map((item) => Array.isArray(item) ? undefined : errorIn(item)).find(Boolean)
  if (isSet(json.error) || json.type === "error" || json.object === "error" || json.success === false) return json
  if (json.x_groq !== undefined && isSet(at(json.x_groq, "error"))) return json.x_groq
  if (json.base_resp !== undefined && at(json.base_resp, "status_code")) {
    return { code: at(json.base_resp, "status_code"), message: at(json.base_resp, "status_msg") }
  }
  if (json.type === "response.failed" || json.status === "failed") {
    return { error: at(json.response, "error") ?? "The response failed" }
  }
  const choice: unknown = Array.isArray(json.choices) ? json.choices[0] : undefined
  if (!isObject(choice)) return undefined
  if (isSet(choice.error)) return { error: choice.error }
  if (choice.finish_reason === "error") {
    return { code: choice.native_finish_reason, message: "Generation ended in an error" }
  }
  return undefined
}

/**
 * The error that a parsed 200 body or stream event carries, judged as it would be under its own status.
 * It does not ask whether the reply is complete or has any content. `event` is the name of a server-sent event.
 *
 * @internal
 */
export const classifyPayload = (
  json: unknown,
  response: { readonly status: number; readonly headers?: HeadersInput | undefined },
  options: Options & { readonly event?: string | undefined } = {}
): Option.Option<Failure> => {
  const error = errorIn(json) ?? (options.event === "error" ? json ?? "" : undefined)
  return error === undefined ? Option.none() : Option.some(judge(error, response, options))
}

/** Finds an error inside a 200: in its body, or in one event of its stream. */
import { at, isObject } from "../util/read.js"

/** Good replies carry `error: null`, `""`, `false`, `{}` or `{ code: 0, message: "" }`. */
const isSet = (error: unknown): boolean => isObject(error) ? Object.values(error).some(Boolean) : Boolean(error)

/** The part of the JSON that describes the error, if there is one. */
export const errorIn = (json: unknown): unknown => {
  if (!isObject(json)) return undefined
  if (Array.isArray(json)) return json.map((item) => Array.isArray(item) ? undefined : errorIn(item)).find(Boolean)
  if (json.type === "response.failed" || (json.status === "failed" && json.object === "response")) {
    return { error: at(json.response, "error") ?? json.error ?? "The response failed" }
  }
  if (isSet(json.error) || json.type === "error" || json.object === "error" || json.success === false) return json
  if (json.status === "failed") return { error: "The response failed" }
  if (json.x_groq !== undefined && isSet(at(json.x_groq, "error"))) return json.x_groq
  if (json.base_resp !== undefined && at(json.base_resp, "status_code")) {
    return { code: at(json.base_resp, "status_code"), message: at(json.base_resp, "status_msg") }
  }
  const choice: unknown = Array.isArray(json.choices) ? json.choices[0] : undefined
  if (!isObject(choice)) return undefined
  if (isSet(choice.error)) return { error: choice.error }
  if (choice.finish_reason === "error") {
    return { code: choice.native_finish_reason, message: "Generation ended in an error" }
  }
  return undefined
}

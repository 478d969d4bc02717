/** Builds the JSON that is sent: the dialect's, with the user's extra fields, less a field that was rejected. */
import * as Predicate from "effect/Predicate"
import type { Failure } from "../../failure/Failure.js"
import type { Dialect, Json, Target } from "../dialects/dialect.js"
import { instruction } from "../output/jsonSchema.js"
import type { Request } from "./request.js"

export interface Encoder {
  readonly dialect: Dialect
  readonly target: Target
  readonly extra: Json
  readonly maxTokens: number | undefined
  readonly nativeSchema: boolean
}

/** Some servers take only one system prompt, and only at the start. */
const askInWords = ({ schema, ...request }: Request): Request => {
  if (schema === undefined) return request
  const [first, ...rest] = request.messages
  const messages = first?.role === "system"
    ? [{ ...first, content: `${first.content}\n\n${instruction(schema)}` }, ...rest]
    : [{ role: "system", content: instruction(schema) } as const, ...request.messages]
  return { ...request, messages }
}

/** The request's own fields win. Objects merge one level down, so `output_config` can hold an effort and a format. */
const merge = (extra: Json, own: Json): Record<string, unknown> => {
  const merged = { ...extra }
  for (const [key, value] of Object.entries(own)) {
    if (value !== undefined) {
      merged[key] = Predicate.isRecord(value) && Predicate.isRecord(extra[key]) ? { ...extra[key], ...value } : value
    }
  }
  return merged
}

export const payloadOf = (encoder: Encoder, request: Request, streaming: boolean, rejected?: string): Json => {
  const { dialect, extra, nativeSchema, target } = encoder
  const asked = nativeSchema && rejected !== dialect.schemaField ? request : askInWords(request)
  const payload = merge(
    extra,
    dialect.encode({ ...asked, maxTokens: asked.maxTokens ?? encoder.maxTokens }, target, streaming)
  )
  if (rejected === undefined) return payload
  const { [rejected]: value, ...rest } = payload
  const replacement = dialect.optional[rejected]
  return replacement ? { ...rest, [replacement]: value } : rest
}

/** The field that a failure rejects, if it was sent and the request can do without it. */
export const rejectedField = (
  encoder: Encoder,
  failure: Failure,
  request: Request,
  streaming: boolean
): string | undefined => {
  if (failure.reason !== "InvalidRequest") return undefined
  const { optional, schemaField } = encoder.dialect
  const payload = payloadOf(encoder, request, streaming)
  const sent = [...Object.keys(optional), schemaField].filter((field) => field in payload)
  const param = failure.param?.split(/[.[]/)[0]
  if (param !== undefined && sent.includes(param)) {
    // A limit that is too high is just as high under its other name.
    const replacement = optional[param]
    return !replacement || /support|unknown|unrecognized|unexpected|not permitted/i.test(failure.message)
      ? param
      : undefined
  }
  return sent.includes(schemaField) &&
      /response[_ ]format|json_schema|output_config|output format|structured output/i.test(failure.message)
    ? schemaField
    : undefined
}

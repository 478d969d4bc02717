/** The ways in which a request can be put right for a provider that rejects it. */
import type { Json } from "../../wire/reply.js"

/** The options of a request that have a field of their own in some dialects. */
export type Setting = "maxTokens" | "temperature" | "topP" | "topK" | "seed" | "stop"

export type Correction =
  | { readonly _tag: "Omit"; readonly setting: Setting }
  | { readonly _tag: "Cap"; readonly setting: "maxTokens" | "temperature"; readonly most: number }
  /** Leaves out a field, by its name on the wire, that the answer does not depend on. */
  | { readonly _tag: "OmitField"; readonly field: string }
  /** Without a digest it holds for every schema. */
  | { readonly _tag: "SchemaInWords"; readonly digest?: string }
  | { readonly _tag: Switch }

export type Switch =
  /** Swaps `max_tokens` and `max_completion_tokens`. */
  | "OtherLimitName"
  | "NoTopPBesideTemperature"
  | "ToolChoiceInWords"
  | "NoThinking"
  | "NoPastReasoning"
  /** Gives tool calls that another model made Gemini's placeholder for a signature. */
  | "SignCalls"
  /** Gives turns that call tools the `reasoning_content` that DeepSeek demands. */
  | "ReasoningOnCalls"
  | "NoUserAfterTool"
  | "NoSystemRole"
  | "NoCache"

export const has = (corrections: ReadonlyArray<Correction>, tag: Switch): boolean =>
  corrections.some(({ _tag }) => _tag === tag)

/** A request in its provider's own form, with the corrections made. */
export interface Prepared<Payload = Json> {
  readonly payload: Payload
  /** Each way in which it differs from what the caller asked for, in words. */
  readonly changes: ReadonlyArray<string>
  /** The output limit, if the user chose one and it was sent as it is. */
  readonly maxTokens?: number | undefined
  /** Whether words were added to the conversation. The caller's next turn will not have them. */
  readonly isReworded?: boolean | undefined
  /** Whether it turns the model's thinking on. */
  readonly thinks?: boolean | undefined
}

/** The field of each setting in a payload. */
export type Fields = Readonly<Partial<Record<Setting, string>>>

/** Makes the corrections that concern one field each, and adds what they change to `changes`. */
export const correctFields = (
  original: Json,
  fields: Fields,
  corrections: ReadonlyArray<Correction>,
  changes: Array<string>
): Json => {
  if (corrections.length === 0) return original
  const payload = { ...original }
  const omit = (field: string | undefined, name: string): void => {
    if (field === undefined || payload[field] === undefined) return
    delete payload[field]
    // The chain ends the text at a stop sequence itself.
    if (name !== "stop") changes.push(`${name} was left out`)
  }
  for (const correction of corrections) {
    if (correction._tag === "Omit") omit(fields[correction.setting], correction.setting)
    else if (correction._tag === "OmitField") omit(correction.field, correction.field)
    else if (correction._tag === "NoTopPBesideTemperature") {
      if (payload[fields.temperature ?? ""] !== undefined) omit(fields.topP, "topP")
    } else if (correction._tag === "Cap") {
      const { most, setting } = correction
      const field = fields[setting] ?? ""
      if (!(Number(payload[field]) > most)) continue
      changes.push(`${setting} was lowered from ${String(payload[field])} to ${most}`)
      payload[field] = most
    }
  }
  return payload
}

/** How requests are written in a dialect, and how what `wire` reads of a reply becomes a sample. */
import * as Either from "effect/Either"
import { parseJson } from "../../util/json.js"
import type * as Wire from "../../wire/reply.js"
import type { SamplePart } from "../providers/backend.js"
import type { Request } from "../providers/request.js"

export type Json = Wire.Json

/** Who a request is for. */
export interface Target {
  readonly model: string
  /** What signed parts are matched against. */
  readonly origin: string
}

export interface Dialect {
  encode(request: Request, target: Target, streaming: boolean): Json
  readonly reader: Wire.Dialect
  /** The field that asks for structured output. */
  readonly schemaField: string
  /** Fields that a request can do without, each with the one that replaces it, if any. */
  readonly optional: Readonly<Record<string, string | null>>
}

/** A tool with no parameters may be called with no arguments at all. */
const inputOf = (input: unknown): Either.Either<unknown, string> =>
  typeof input !== "string" ? Either.right(input ?? {}) : input.trim() === "" ? Either.right({}) : parseJson(input)

export const toParts = (parts: ReadonlyArray<Wire.Part>, origin: string): Array<SamplePart> =>
  parts.flatMap((part): Array<SamplePart> => {
    const signature = { origin, ...part.signed !== undefined && { signed: part.signed } }
    switch (part._tag) {
      case "Text":
        return [{ _tag: "Text", text: part.text }]
      case "Reasoning":
        return [{ _tag: "Reasoning", text: part.text, ...signature }]
      case "Other":
        return []
      case "ToolCall":
        return [Either.match(inputOf(part.input), {
          onLeft: (): SamplePart => ({ _tag: "BrokenCall", name: part.name }),
          onRight: (input) => ({ _tag: "ToolCall", id: part.id, name: part.name, input, ...signature })
        })]
    }
  })

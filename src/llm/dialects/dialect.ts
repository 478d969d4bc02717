/** How requests are written in a dialect. `wire` reads the replies. */
import type * as Wire from "../../wire/reply.js"
import type { Correction, Fields } from "../corrections/correction.js"
import type * as Message from "../Message.js"
import type { Request } from "../providers/request.js"

export type Json = Wire.Json

/** Who a request is for. */
export interface Target {
  readonly model: string
  /** What signed parts are matched against. */
  readonly origin: string
}

export interface Encoding {
  readonly target: Target
  readonly streaming: boolean
  /** The user's own fields. They are merged with what `encode` gives. */
  readonly body: Json
  readonly corrections: ReadonlyArray<Correction>
  /** Takes each way in which what is written differs from what the caller asked for. */
  readonly changes: Array<string>
}

export interface Dialect {
  /** The request's messages are adapted to the target already. */
  encode(request: Request, encoding: Encoding): Json
  readonly reader: Wire.Dialect
  /** Added to the origin of its parts, where one model can be reached in two dialects. */
  readonly suffix?: string | undefined
  readonly fields: (corrections: ReadonlyArray<Correction>) => Fields
  readonly reads: (file: Message.File) => boolean
  /** Whether it can ask for this schema in a field. Default: it can. */
  readonly enforces?: ((schema: NonNullable<Request["schema"]>) => boolean) | undefined
  /** The corrections that the vendor is known to need for this request, so that it need not reject it first. */
  readonly foresee?: ((request: Request, encoding: Encoding) => ReadonlyArray<Correction>) | undefined
  /** Settles what depends on the final values of several fields, and adds what that changes to `changes`. */
  readonly finish?: ((payload: Json, changes: Array<string>) => Json) | undefined
}

/** Half of a surrogate pair, such as half an emoji, makes vendors refuse the whole body. It becomes U+FFFD. */
export const toJsonText = (value: unknown): string => {
  const text = JSON.stringify(value) ?? "null"
  return text.includes("\\ud") ? text.replace(/\\(?:\\|(ud[89a-f]..))/g, (all, half) => half ? "\uFFFD" : all) : text
}

const mended = (value: unknown): unknown =>
  typeof value === "string"
    ? value.replace(/\p{Cs}/gu, "\uFFFD")
    : Array.isArray(value)
    ? value.map(mended)
    : Object.prototype.toString.call(value) === "[object Object]" && !("toJSON" in (value as object))
    ? Object.fromEntries(Object.entries(value as object).map(([key, member]) => [mended(key), mended(member)]))
    : value

/** The same for a request that another library will serialize. Its bytes and URLs are left as they are. */
export const wellFormed = <A>(value: A): A => mended(value) as A

/** The stop sequences that a vendor will take. The chain ends the text at any of the others itself. */
export const stopsFor = ({ stop }: Pick<Request, "stop">, most: number): ReadonlyArray<string> | undefined => {
  const taken = stop?.filter((sequence) => sequence !== "").slice(0, most)
  return taken?.length ? taken : undefined
}

export const resultText = ({ content, isError }: Extract<Message.Message, { role: "tool" }>): string =>
  isError ? `Error: ${content}` : content

/** The fields with which OpenAI groups requests in its cache, which is otherwise automatic. */
export const openAiCache = ({ cache }: Request): Json => ({
  prompt_cache_key: cache?.key,
  prompt_cache_retention: cache?.retention === "long" ? "24h" : undefined
})

/** Claude caches a prompt up to each block that has this mark. */
export const cacheMark = ({ cache }: Request): Json | undefined =>
  cache && { type: "ephemeral", ...cache.retention === "long" && { ttl: "1h" } }

/**
 * A conversation in a form that no provider owns, so that it can start on one and go on with another. It is plain
 * JSON with a Schema, so it can be checkpointed.
 */
import * as Encoding from "effect/Encoding"
import * as Schema from "effect/Schema"

const signature = {
  /** The endpoint and model that produced the part. */
  origin: Schema.optional(Schema.String),
  /** Data that only the origin accepts, and so goes back only to it. */
  signed: Schema.optional(Schema.Unknown)
}

const Text = Schema.TaggedStruct("Text", { text: Schema.String, ...signature })
const Image = Schema.TaggedStruct("Image", { url: Schema.String })
const File = Schema.TaggedStruct("File", {
  url: Schema.String,
  mediaType: Schema.String,
  name: Schema.optional(Schema.String)
})
const Reasoning = Schema.TaggedStruct("Reasoning", { text: Schema.String, ...signature })
const ToolCall = Schema.TaggedStruct("ToolCall", {
  id: Schema.String,
  name: Schema.String,
  input: Schema.Unknown,
  ...signature
})

/**
 * Text in a message.
 *
 * @since 0.1.0
 * @category models
 */
export type Text = typeof Text.Type

/**
 * A picture, by an `https:` or `data:` URL.
 *
 * @since 0.1.0
 * @category models
 */
export type Image = typeof Image.Type

/**
 * A document or a recording, by an `https:` or `data:` URL.
 *
 * @since 0.2.0
 * @category models
 */
export type File = typeof File.Type

/**
 * What a model thought before it answered.
 *
 * @since 0.1.0
 * @category models
 */
export type Reasoning = typeof Reasoning.Type

/**
 * A model's request to run a tool. `input` is the JSON that it wrote.
 *
 * @since 0.1.0
 * @category models
 */
export type ToolCall = typeof ToolCall.Type

/**
 * One turn. A `tool` turn answers the tool call with that `id`.
 *
 * @since 0.1.0
 * @category schemas
 */
export const Message = Schema.Union(
  Schema.Struct({ role: Schema.Literal("system"), content: Schema.String }),
  Schema.Struct({
    role: Schema.Literal("user"),
    content: Schema.Union(Schema.String, Schema.Array(Schema.Union(Text, Image, File)))
  }),
  Schema.Struct({
    role: Schema.Literal("assistant"),
    content: Schema.Union(Schema.String, Schema.Array(Schema.Union(Text, Reasoning, ToolCall)))
  }),
  Schema.Struct({
    role: Schema.Literal("tool"),
    id: Schema.String,
    content: Schema.String,
    isError: Schema.optional(Schema.Boolean)
  })
)

/**
 * One turn.
 *
 * @since 0.1.0
 * @category models
 */
export type Message = typeof Message.Type

/**
 * A picture, from a URL or from its bytes.
 *
 * @since 0.1.0
 * @category constructors
 */
export const image = (source: string | URL | { readonly bytes: Uint8Array; readonly mediaType: string }): Image => ({
  _tag: "Image",
  url: typeof source === "string" || !("bytes" in source)
    ? String(source)
    : `data:${source.mediaType};base64,${Encoding.encodeBase64(source.bytes)}`
})

/**
 * A file, from a URL or from its bytes. A provider that cannot read its type is passed over. Every provider reads a
 * text file that is given as bytes. It must be UTF-8, unless it has a byte order mark or `mediaType` has a `charset`.
 *
 * @example
 * Message.user("Sum this up", Message.file({ bytes, mediaType: "application/pdf", name: "report.pdf" }))
 *
 * @since 0.2.0
 * @category constructors
 */
export const file = (
  source: ({ readonly bytes: Uint8Array } | { readonly url: string | URL }) & {
    readonly mediaType: string
    readonly name?: string | undefined
  }
): File | Image => {
  const mediaType = source.mediaType.split(";")[0]!.trim().toLowerCase()
  const charset = /; *charset="?([\w.:-]+)/i.exec(source.mediaType)?.[1]
  const encoded = charset === undefined || /^(?:image|audio)\/|\/pdf$/.test(mediaType)
    ? mediaType
    : `${mediaType};charset=${charset}`
  const picture = image("bytes" in source ? { bytes: source.bytes, mediaType: encoded } : source.url)
  return mediaType.startsWith("image/")
    ? picture
    : { _tag: "File", url: picture.url, mediaType, ...source.name !== undefined && { name: source.name } }
}

/**
 * A user's turn.
 *
 * @since 0.1.0
 * @category constructors
 */
export const user = (...content: ReadonlyArray<string | Image | File>): Message => ({
  role: "user",
  content: content.map((part) => typeof part === "string" ? { _tag: "Text", text: part } : part)
})

/**
 * The answer to a tool call. Anything but a string is sent as JSON.
 *
 * @since 0.1.0
 * @category constructors
 */
export const toolResult = (
  call: { readonly id: string },
  result: unknown,
  options?: { readonly isError: boolean }
): Message => ({
  role: "tool",
  id: call.id,
  content: typeof result === "string" ? result : JSON.stringify(result) ?? "",
  ...options
})

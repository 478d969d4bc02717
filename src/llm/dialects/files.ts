/** Files in a conversation, and which providers can read them. */
import * as Either from "effect/Either"
import * as Encoding from "effect/Encoding"
import type * as Message from "../Message.js"

export type UserPart = Message.Text | Message.Image | Message.File

/** Undefined for a URL that is not base64 data. */
export const dataOf = (url: string): { readonly mediaType: string; readonly base64: string } | undefined => {
  const [head, mediaType] = /^data:([^;,]+)[^,]*;base64,/.exec(url.slice(0, 256)) ?? []
  return head === undefined ? undefined : { mediaType: mediaType!, base64: url.slice(head.length) }
}

export const isText = ({ mediaType, url }: Message.File): boolean =>
  /^text\/|[/+](?:json|xml|yaml)$/.test(mediaType) && dataOf(url) !== undefined

const charsetIn = (mediaType: string): string | undefined => /; *charset="?([\w.:-]+)/i.exec(mediaType)?.[1]

const byteOrderMarks = new Map([["255,254", "utf-16le"], ["254,255", "utf-16be"], ["239,187,191", "utf-8"]])

/** A byte order mark outranks the stated charset. Throws a RangeError for bytes that are not text in that encoding. */
const textOf = ({ mediaType, name, url }: Message.File): string => {
  const { base64 } = dataOf(url)!
  const stated = charsetIn(url.slice(0, -base64.length || undefined)) ?? charsetIn(mediaType)
  const bytes = Either.getOrUndefined(Encoding.decodeBase64(base64))
  const charset = byteOrderMarks.get(String(bytes?.subarray(0, 2))) ??
    byteOrderMarks.get(String(bytes?.subarray(0, 3))) ?? stated ?? "utf-8"
  const text = bytes && Either.getOrUndefined(Either.try(() => new TextDecoder(charset, { fatal: true }).decode(bytes)))
  // UTF-16 with no mark passes for UTF-8, but for its zeros.
  if (text !== undefined && (stated !== undefined || !/^[^\0]?\0/.test(text))) return text
  throw new RangeError(
    `The file ${JSON.stringify(name ?? mediaType)} cannot be read as ${charset}. ` +
      "Give its encoding in mediaType, as in \"text/csv; charset=windows-1252\""
  )
}

/** Every model can read a text file, once it is text. */
export const inlineText = (part: UserPart): UserPart => {
  if (part._tag !== "File" || !isText(part)) return part
  const text = textOf(part)
  return {
    _tag: "Text",
    text: `<file${part.name === undefined ? "" : ` name=${JSON.stringify(part.name)}`}>\n${text}\n</file>`
  }
}

/** The files that need a provider which can read them. */
export const filesIn = (messages: ReadonlyArray<Message.Message>): Array<Message.File> =>
  messages.flatMap(({ content, role }) =>
    role === "user" && typeof content !== "string"
      ? content.filter((part): part is Message.File => part._tag === "File" && !isText(part))
      : []
  )

/** Each of `mediaTypes` is one such as `application/pdf`, or a family such as `audio/*`. */
export const readsTypes = (mediaTypes: ReadonlyArray<string>) => ({ mediaType }: Message.File): boolean =>
  mediaTypes.some((type) => type === mediaType || type === "*/*" || type === mediaType.replace(/\/.*/, "/*"))

/** OpenAI wants a name for a file that comes as data. */
export const nameOf = ({ mediaType, name }: Message.File): string => name ?? `file.${mediaType.split("/").at(-1)}`

export const withTextFilesInline = (messages: ReadonlyArray<Message.Message>): ReadonlyArray<Message.Message> =>
  messages.map((message) =>
    message.role === "user" && typeof message.content !== "string"
      ? { role: "user", content: message.content.map(inlineText) }
      : message
  )

/** Throws a RangeError for a text file that cannot be decoded. */
export const checkTextFiles = (messages: ReadonlyArray<Message.Message>): void => void withTextFilesInline(messages)

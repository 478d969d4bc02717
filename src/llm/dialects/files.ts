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

/** Every model can read a text file, once it is text. */
export const inlineText = (part: UserPart): UserPart => {
  if (part._tag !== "File" || !isText(part)) return part
  const text = Either.getOrElse(Encoding.decodeBase64String(dataOf(part.url)!.base64), () => "")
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

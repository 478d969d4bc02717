/** Every dialect that is known. Those defined here are only ever read, for the classifier and `createFetch`. */
import { at, isObject, list, text } from "../util/read.js"
import { chat, partsOfMessage } from "./chat.js"
import { messages } from "./messages.js"
import { chunked, type Dialect, type Json, type Part, type Reply, string } from "./reply.js"
import { responses } from "./responses.js"
import { firstUsable } from "./usable.js"

const replyOf = (parts: ReadonlyArray<Part>, stop: unknown): Reply => ({
  parts,
  stop: text(stop),
  usage: undefined,
  model: undefined
})

/** Gemini's parts and Bedrock's blocks have no type, only the one key that says what they are. */
const keyedParts = (parts: unknown): Array<Part> =>
  list(parts).filter(isObject).map((part) =>
    part.thought === true || "reasoningContent" in part || Object.keys(part).every((key) => key === "thoughtSignature")
      ? { _tag: "Reasoning", text: string(part.text) }
      : "text" in part
      ? { _tag: "Text", text: string(part.text) }
      : { _tag: "Other" }
  )

/** Gemini's generateContent. Its stream has no closing event. */
const gemini = chunked((json) => {
  const block = text(at(json.promptFeedback, "blockReason"))
  if (block !== undefined) return replyOf([], `blocked: ${block}`)
  if (!("candidates" in json) && !("usageMetadata" in json)) return undefined
  const replies = list(json.candidates).map((candidate) =>
    replyOf(keyedParts(at(candidate, "content", "parts")), at(candidate, "finishReason"))
  )
  return firstUsable(replies) ?? replyOf([], undefined)
})

/** Bedrock's Converse. Its streams are binary, so only whole replies come here. */
const converse = chunked((json) =>
  "stopReason" in json ? replyOf(keyedParts(at(json.output, "message", "content")), json.stopReason) : undefined
)

/** Ollama's own API, and Cohere's. */
const ollama = chunked((json) =>
  isObject(json.message) && ("done" in json || "finish_reason" in json)
    ? replyOf(
      partsOfMessage(json.message),
      json.finish_reason ?? json.done_reason ?? (json.done === true ? "stop" : undefined)
    )
    : undefined
)

const dialects: ReadonlyArray<Dialect> = [chat, gemini, responses, messages, converse, ollama]

/** Reads a whole reply in any dialect. Undefined for other JSON, such as embeddings. */
export const readReply = (json: Json): Reply | undefined => {
  for (const dialect of dialects) {
    const reply = dialect.read(json)
    if (reply !== undefined) return reply
  }
  return undefined
}

/** A keep-alive settles nothing, since gateways send them into streams of any dialect. */
export const isKeepAlive = ({ type }: Json): boolean => type === "ping" || type === "keepalive"

export const dialectOfEvent = (event: Json): Dialect | undefined =>
  dialects.find((dialect) => dialect.progress(event) !== undefined)

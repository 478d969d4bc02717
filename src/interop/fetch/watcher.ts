/** Follows a model's event stream as it passes, to tell its preamble from its content and its end from a cut. */
import type * as Classify from "../../failure/Classify.js"
import type { Watcher } from "../../http/relay.js"
import type { Head } from "../../http/response.js"
import { cutStream, EventReader } from "../../llm/providers/events.js"
import { at, isObject, list } from "../../util/read.js"

const preamble = [
  "ping",
  "keepalive",
  "message_start",
  "content_block_start",
  "response.created",
  "response.in_progress",
  "response.queued",
  "response.output_item.added",
  "response.content_part.added"
]
const endings = ["message_stop", "response.completed", "response.incomplete"]

const hasContent = (choice: unknown): boolean => {
  const delta = at(choice, "delta") ?? { text: at(choice, "text") }
  return isObject(delta) && Object.entries(delta).some(([key, value]) => key !== "role" && Boolean(value))
}

export const watch = (head: Head, options: Classify.Options, maxEventChars: number): Watcher => {
  let [content, isModel, finished, done] = [false, false, false, false]
  const reader = new EventReader(head, options, maxEventChars, (event) => {
    const [type, choices, candidates] = ["type", "choices", "candidates"].map((key) => at(event, key))
    isModel ||= choices !== undefined || candidates !== undefined || type === "message_start" ||
      type === "response.created"
    finished ||= list(choices).some((choice) => at(choice, "finish_reason")) ||
      list(candidates).some((candidate) => at(candidate, "finishReason"))
    done ||= endings.includes(type as string) || (event === "[DONE]" && (finished || !isModel))
    content ||= choices === undefined
      ? event !== "[DONE]" && !preamble.includes(type as string)
      : list(choices).some(hasContent)
    // Gemini's own dialect has no event after its finish reason.
    if (finished && candidates !== undefined) done = true
  })
  let heard = false
  return {
    get done() {
      return done
    },
    push: (bytes) => {
      content = false
      reader.push(bytes)
      heard ||= content
      return done ? true : reader.failure ?? content
    },
    end: () => {
      reader.end()
      return done ? undefined : reader.failure ?? (isModel || !heard ? cutStream(options, head.status) : undefined)
    }
  }
}

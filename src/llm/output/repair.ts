/** Asks again, more strictly, after a bad sample. */
import type { Message } from "../Message.js"
import type { Request } from "../providers/request.js"

const coolTemperature = 0.3
const maxQuotedChars = 4000

export interface Complaint {
  readonly feedback: string
  /** What the model wrote, if that helps it. */
  readonly written?: string | undefined
}

const demand = ({ schema, tools }: Request): string =>
  schema !== undefined
    ? `Reply with only one complete JSON value that fits this schema, with no other text: ${JSON.stringify(schema)}`
    : tools.length > 0
    ? "Answer again. Call only the tools given, with complete arguments that fit their schemas exactly."
    : "Answer again, and correct this."

/** The note goes in a user's turn, since it quotes the model, whose words must not gain a system prompt's authority. */
const withNote = (
  messages: ReadonlyArray<Message>,
  note: string,
  written: string | undefined
): ReadonlyArray<Message> => {
  const last = messages.at(-1)
  if (written?.trim()) {
    return [
      ...messages,
      { role: "assistant", content: written.slice(0, maxQuotedChars).trim() },
      { role: "user", content: note }
    ]
  }
  if (last?.role !== "user") return [...messages, { role: "user", content: note }]
  // Some servers insist that turns alternate.
  const content = typeof last.content === "string"
    ? `${last.content}\n\n${note}`
    : [...last.content, { _tag: "Text", text: note } as const]
  return [...messages.slice(0, -1), { role: "user", content }]
}

/** Each repair starts from the original request, so the prompt does not grow with the attempts. */
export const repair = (request: Request, { feedback, written }: Complaint): Request => ({
  ...request,
  messages: withNote(
    request.messages,
    `Your last reply was rejected. ${feedback.replace(/\.$/, "")}. ${demand(request)}`,
    written
  ),
  temperature: request.temperature === undefined ? undefined : Math.min(request.temperature, coolTemperature)
})

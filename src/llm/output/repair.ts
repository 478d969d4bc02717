/** Asks again, more strictly, after a bad sample. */
import { withNote } from "../dialects/history.js"
import type { Request } from "../providers/request.js"

const coolTemperature = 0.3
const maxQuotedChars = 4000

export interface Complaint {
  readonly feedback: string
  /** What the model wrote, if that helps it. */
  readonly written?: string | undefined
  /** Whether the temperature may be lowered. A model that thinks takes no other than its default. */
  readonly cools: boolean
}

const demand = ({ schema, tools }: Request): string =>
  schema !== undefined
    ? `Reply with only one complete JSON value that fits this schema, with no other text: ${JSON.stringify(schema)}`
    : tools.length > 0
    ? "Answer again. Call only the tools given, with complete arguments that fit their schemas exactly."
    : "Answer again, and correct this."

/**
 * Each repair starts from the original request, so the prompt does not grow with the attempts. The note stays out of
 * the system prompt, since it quotes the model, whose words must not gain that authority.
 */
export const repair = (request: Request, { cools, feedback, written }: Complaint): Request => {
  const { messages, temperature } = request
  const quoted = written?.trim().slice(0, maxQuotedChars).trim()
  return {
    ...request,
    messages: withNote(
      quoted && messages.at(-1)?.role !== "assistant"
        ? [...messages, { role: "assistant", content: quoted }]
        : messages,
      `Your last reply was rejected. ${feedback.replace(/\.$/, "")}. ${demand(request)}`
    ),
    temperature: temperature === undefined || !cools ? temperature : Math.min(temperature, coolTemperature)
  }
}

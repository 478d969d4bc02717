/** Decides whether a reply holds an answer, for a caller who reads the vendor's own JSON. */
import * as Either from "effect/Either"
import { parseBounded } from "./json.js"
import type { Part, Reply } from "./reply.js"
import { type Ending, endingOf } from "./stops.js"

/** Why a reply is of no use. */
export type Flaw = Exclude<Ending, "Stop" | "ToolCalls" | "Unfinished"> | "BrokenArguments" | "Empty"

/** Reasoning is not output. */
const isOutput = (part: Part): boolean => part._tag === "Text" ? part.text.trim() !== "" : part._tag !== "Reasoning"

const isBroken = (part: Part): boolean =>
  part._tag === "ToolCall" && typeof part.input === "string" && part.input.trim() !== "" &&
  Either.isLeft(parseBounded(part.input))

export const flawOf = ({ parts, stop }: Reply): Flaw | undefined => {
  const ending = endingOf(stop)
  const [output, broken] = [parts.some(isOutput), parts.some(isBroken)]
  switch (ending) {
    case "Stop":
    case "ToolCalls":
    case "Unfinished":
      // The caller continues a paused turn by sending it back, whatever it holds.
      return broken ? "BrokenArguments" : output || stop === "pause_turn" ? undefined : "Empty"
    case "Length":
    case "ContextFull":
      // An answer that ran into a limit is still an answer, unless the limit fell inside a tool call.
      return output && !broken ? undefined : ending
    default:
      return ending
  }
}

/** Chooses among the samples of one response. */
export const firstUsable = (replies: ReadonlyArray<Reply>): Reply | undefined =>
  (replies.length > 1 ? replies.find((reply) => flawOf(reply) === undefined) : undefined) ?? replies[0]

/** Puts into words what the readers in `wire` find wrong with a 200. */
import type { Reply } from "../wire/reply.js"
import { endingOf } from "../wire/stops.js"
import type { StreamFault } from "../wire/StreamReader.js"
import { type Flaw, flawOf } from "../wire/usable.js"
import { describe, type Finding, type Options } from "./describe.js"
import type { Failure, Reason } from "./Failure.js"
import { conclude, type Head, judge } from "./verdict.js"

const reasons: Readonly<Record<Flaw, Reason>> = {
  Length: "Truncated",
  ContextFull: "ContextOverflow",
  Filtered: "ContentPolicy",
  MalformedOutput: "MalformedOutput",
  BadToolCall: "BadToolCall",
  Overloaded: "Overloaded",
  Error: "ServerError",
  BrokenArguments: "BadToolCall",
  Empty: "EmptyOutput"
}

const details: Readonly<Partial<Record<Flaw, string>>> = {
  BrokenArguments: "The arguments are not valid JSON",
  Empty: "The reply has no text and no tool call"
}

const toFinding = (flaw: Flaw, stop: string | undefined): Finding => ({
  reason: reasons[flaw],
  code: stop,
  detail: details[flaw] ?? "The model stopped without a usable answer"
})

/** What a model's reason for stopping says is wrong, if anything. */
export const faultInStop = (stop: string | undefined): Finding | undefined => {
  const ending = endingOf(stop)
  return ending === "Stop" || ending === "ToolCalls" || ending === "Unfinished" ? undefined : toFinding(ending, stop)
}

/** What makes a reply useless even to a caller who reads the vendor's own JSON, if anything. */
export const faultInReply = (reply: Reply): Finding | undefined => {
  const flaw = flawOf(reply)
  return flaw && toFinding(flaw, reply.stop)
}

export const cutStream: Finding = { reason: "Network", detail: "The stream ended before its final event" }

export const tooLarge = (options: Options, status: number, limit: number, detail?: string): Failure =>
  describe({
    reason: "Unknown",
    status,
    headline: "response too large",
    detail: detail ?? `The body is longer than ${limit} bytes`,
    advice: "Check the URL, or raise the `maxBodyBytes` option."
  }, options)

/** An error in a stream is judged as it would be under its own status. */
export const streamFailure = (fault: StreamFault, head: Head, options: Options): Failure => {
  switch (fault._tag) {
    case "Error":
      return judge(fault.body, head, options)
    case "TooLarge":
      return tooLarge(options, head.status, fault.limit, `The stream takes over ${fault.limit} bytes of memory to hold`)
    case "Cut":
      return conclude(cutStream, head, options)
    case "NoEvents":
      return conclude({ ...cutStream, reason: "BadGateway" }, head, options)
    case "Damaged":
      return conclude({ reason: "BadGateway", detail: `An event of the stream ${fault.problem}` }, head, options)
    case "Runaway":
      return conclude({ reason: "MalformedOutput", detail: "The model writes white space without end" }, head, options)
  }
}

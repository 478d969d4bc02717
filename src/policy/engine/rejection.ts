/** How guards word their rejections. */
import * as Duration from "effect/Duration"
import * as Failure from "../../failure/Failure.js"
import type { Rejected, Request } from "./guard.js"

/** The failure of a request that was never sent. `millis` is the time until one could be, if that is known. */
export const notSent = ({ name }: Request, reason: Failure.Reason, why: string, millis: number = 0): Failure.Failure =>
  Failure.make(reason, {
    provider: name,
    message: `No request sent to ${name}: ${why}`,
    retryAfter: millis > 0 && millis < Infinity ? Duration.millis(millis) : undefined
  })

export const unavailable = (failure: Rejected["failure"]): Rejected => ({
  _tag: "Rejected",
  kind: "Unavailable",
  failure
})

export const refused = (failure: Rejected["failure"]): Rejected => ({ _tag: "Rejected", kind: "Refused", failure })

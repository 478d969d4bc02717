/**
 * Limits on the phases of one attempt, and messages that say which limit ended it.
 */
import type * as Duration from "effect/Duration"
import type * as Schedule from "effect/Schedule"
import * as check from "../failure/check.js"
import type { Phase } from "../failure/Failure.js"
import { seconds } from "./internal/words.js"

/** One limit for every attempt, or a Schedule whose delays are the limits in turn. Its last delay repeats. */
export type PerAttempt = Duration.DurationInput | Schedule.Schedule<unknown, void>

/** A limit for each phase. `Duration.infinity` lifts one. All but `attempt` apply to HTTP calls only. */
export interface Phases {
  /** Until a connection is ready, TLS included. Needs `NodeTransport`. Default: 10 seconds. */
  readonly connect?: Duration.DurationInput | undefined
  /** Until the response starts. Default: 10 minutes, or none when `attempt` is set. */
  readonly firstByte?: Duration.DurationInput | undefined
  /** Between bytes of the body. Default: 2 minutes. */
  readonly idle?: Duration.DurationInput | undefined
  /** Between pieces of content, however many keep-alives arrive. Default: the longer of `firstByte` and `idle`. */
  readonly content?: Duration.DurationInput | undefined
  /** The whole attempt. Default: none. */
  readonly attempt?: PerAttempt | undefined
}

/** The `timeout` option. A bare duration or Schedule limits the whole attempt. */
export type Input = PerAttempt | Phases

/** A limit that ran out. */
export interface Expiry {
  readonly phase: Phase
  readonly limit: Duration.DurationInput
  /** Who was being waited for. */
  readonly provider: string
  /** The environment variable that sets this limit, if one does. */
  readonly variable?: string | undefined
}

const wording: Record<Phase, readonly [missing: string, option: string]> = {
  connect: ["no connection to", "timeout.connect"],
  firstByte: ["no response bytes from", "timeout.firstByte"],
  idle: ["no further bytes from", "timeout.idle"],
  content: ["only keep-alives and no content from", "timeout.content"],
  attempt: ["no complete answer from", "timeout.attempt"],
  deadline: ["no complete answer from", "deadline"]
}

/** Says what did not arrive, how long it was given, and what to raise. */
export const message = ({ limit, phase, provider, variable }: Expiry): string => {
  const [missing, option] = wording[phase]
  const time = seconds(check.delay("limit", limit))
  const within = phase === "deadline" ? `within its part of the ${time} deadline` : `within ${time}`
  const advice = phase === "connect" ? "Check the URL and the network, or raise" : "To wait longer, raise"
  const setting = variable === undefined ? "" : ` or ${variable}`
  return `Timed out: ${missing} ${provider} ${within}. ${advice} the \`${option}\` option${setting}.`
}

/** The words for a limit that ran out. */
import type * as Duration from "effect/Duration"
import { type Failure, make, type Phase } from "../../failure/Failure.js"
import * as check from "../../util/check.js"
import { seconds } from "../../util/words.js"
import type { Settings } from "./settings.js"

interface Expiry {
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
export const timeoutMessage = ({ limit, phase, provider, variable }: Expiry): string => {
  const [missing, option] = wording[phase]
  const time = seconds(check.delay("limit", limit))
  const within = phase === "deadline" ? `within its part of the ${time} deadline` : `within ${time}`
  const advice = phase === "connect" ? "Check the URL and the network, or raise" : "To wait longer, raise"
  const setting = variable === undefined ? "" : ` or ${variable}`
  return `Timed out: ${missing} ${provider} ${within}. ${advice} the \`${option}\` option${setting}.`
}

export const timedOut = ({ name, variable }: Settings<never>, phase: Phase, millis: number): Failure =>
  make("Timeout", {
    provider: name,
    phase,
    message: timeoutMessage({ phase, limit: millis, provider: name, variable: variable?.(phase) })
  })

export const keyTimedOut = ({ name }: Settings<never>): Failure =>
  make("Timeout", {
    provider: name,
    message: `No request sent to ${name}: its key was not ready in time. Check the source that \`apiKey\` reads.`
  })

/** Turns the `timeout` option into milliseconds for each phase. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import { delaysOf } from "../../runtime/schedule.js"
import * as check from "../../util/check.js"
import type * as Timeout from "../Timeout.js"

export interface Timeouts {
  readonly connect: number
  readonly firstByte: number
  /**
   * The phase between the headers and the body. Servers send headers before a model starts to think, so that silence
   * counts as waiting for the first byte, unless the user chose an idle limit.
   */
  readonly afterHeaders: "firstByte" | "idle"
  readonly idle: number
  readonly content: number
  /** By attempt. The last one repeats. */
  readonly attempts: ReadonlyArray<number>
}

export const noTimeouts: Timeouts = {
  connect: Infinity,
  firstByte: Infinity,
  afterHeaders: "firstByte",
  idle: Infinity,
  content: Infinity,
  attempts: [Infinity]
}

const maxScheduledLimits = 32

export const toPhases = (input: Timeout.Input | undefined): Timeout.Phases =>
  input === undefined
    ? {}
    : Predicate.isRecord(input) && !Duration.isDuration(input) && !Schedule.isSchedule(input)
    ? input
    : { attempt: input as Timeout.PerAttempt }

const perAttempt = (input: Timeout.PerAttempt): Effect.Effect<ReadonlyArray<number>> =>
  Schedule.isSchedule(input)
    ? Effect.map(
      delaysOf(input as Schedule.Schedule<unknown, void>, undefined, maxScheduledLimits),
      (delays) =>
        delays.length === 0
          ? check.reject("timeout", "a Schedule with at least one delay", delays)
          : delays.map((delay) => check.limit("each delay of the timeout Schedule", delay))
    )
    : Effect.sync(() => [check.limit("timeout", input as Duration.DurationInput)])

export const makeTimeouts = Effect.fnUntraced(function*(input: Timeout.Input | undefined): Effect.fn.Return<Timeouts> {
  const phases = check.known("timeout", toPhases(input), ["connect", "firstByte", "idle", "content", "attempt"])
  const firstByteByDefault = phases.attempt === undefined ? "10 minutes" : Infinity
  const firstByte = check.limit("timeout.firstByte", phases.firstByte ?? firstByteByDefault)
  const idle = check.limit("timeout.idle", phases.idle ?? "2 minutes")
  return {
    connect: check.limit("timeout.connect", phases.connect ?? "10 seconds"),
    firstByte,
    afterHeaders: phases.idle === undefined ? "firstByte" : "idle",
    idle,
    content: check.limit("timeout.content", phases.content ?? Math.max(firstByte, idle)),
    attempts: yield* perAttempt(phases.attempt ?? Infinity)
  }
})

export const attemptLimit = ({ attempts }: Timeouts, number: number): number =>
  attempts[Math.min(number, attempts.length) - 1] ?? Infinity

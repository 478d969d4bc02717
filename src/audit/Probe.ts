/** Runs a program once in each failure mode, and reports what it really did. */
import * as HttpClient from "@effect/platform/HttpClient"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Option from "effect/Option"
import * as FaultServer from "../chaos/FaultServer.js"
import * as ScriptedClient from "../chaos/ScriptedClient.js"
import * as VirtualTime from "../chaos/VirtualTime.js"
import * as check from "../util/check.js"
import { mask } from "./formats/mask.js"
import { runChild } from "./probing/child.js"
import { type FailureMode, failureModes, judge, type Observed, type Result, scriptOf } from "./probing/verdicts.js"

export type { Result, Verdict } from "./probing/verdicts.js"

/**
 * The program could not be run, or does not work even when nothing fails.
 *
 * @since 0.1.0
 * @category errors
 */
export class ProbeError extends Data.TaggedError("ProbeError")<{ readonly message: string }> {}

/**
 * What to play, and for how long.
 *
 * @since 0.1.0
 * @category models
 */
export interface Options extends ScriptedClient.Options {
  /** The modes to play after `healthy`. Default: all. */
  readonly modes?: ReadonlyArray<string> | undefined
  /** A run that takes longer has hung. Default: 30 seconds for a command, and 1 hour of virtual time for an effect. */
  readonly limit?: Duration.DurationInput | undefined
  /** Hears of each result as it comes. */
  readonly onResult?: ((result: Result, index: number, total: number) => Effect.Effect<void>) | undefined
}

const each = <R>(
  { modes, onResult }: Options,
  observe: (failure: FailureMode) => Effect.Effect<Observed, ProbeError, R>
) =>
  Effect.gen(function*() {
    for (const mode of modes ?? []) check.oneOf("each mode", mode, failureModes.map((failure) => failure.mode))
    const chosen = failureModes.filter(({ mode }, index) => index === 0 || (modes?.includes(mode) ?? true))
    const healthy = yield* observe(chosen[0]!)
    if (healthy.ending !== "success" || healthy.requests.length === 0) {
      const { detail, verdicts } = judge(chosen[0]!, healthy, [])
      const advice = healthy.requests.length === 0
        ? "Check that it reads the variable that was named."
        : "It must exit with 0 when every request succeeds."
      return yield* new ProbeError({
        message: `With no fault at all, the program ${verdicts.join(" and ")} (${detail}). ${advice}`
      })
    }
    return yield* Effect.forEach(
      chosen,
      (failure, index) =>
        (index === 0 ? Effect.succeed(healthy) : observe(failure)).pipe(
          Effect.map((observed) => judge(failure, observed, healthy.requests)),
          Effect.tap((result) => onResult?.(result, index, chosen.length) ?? Effect.void)
        )
    )
  })

/**
 * Probes a command against the fault server. `env` maps each variable that should point at the server to the path that
 * is added to its URL, such as `{ OPENAI_BASE_URL: "/v1" }`. The command's own children end with it.
 *
 * @since 0.1.0
 * @category probing
 */
export const command = (
  argv: readonly [string, ...Array<string>],
  options: Options & { readonly env: Readonly<Record<string, string>> }
): Effect.Effect<ReadonlyArray<Result>, ProbeError> =>
  each(options, (failure) =>
    Effect.gen(function*() {
      const server = yield* FaultServer.make(scriptOf(failure), { reply: options.reply })
      const env = Object.fromEntries(Object.entries(options.env).map(([name, path]) => [name, server.url + path]))
      const [took, outcome] = yield* Effect.timed(
        runChild(argv, env, check.limit("limit", options.limit ?? "30 seconds"))
      )
      return { ...outcome, millis: Duration.toMillis(took), requests: yield* server.requests }
    }).pipe(Effect.scoped, Effect.mapError(({ message }) => new ProbeError({ message }))))

/** A program that never waits would never let virtual time pass. */
const maxRequests = 1000

/**
 * Probes an effect in virtual time. A failure is a clean one, and a defect is a crash.
 *
 * @since 0.1.0
 * @category probing
 */
export const effect = <R>(
  program: Effect.Effect<unknown, unknown, R>,
  options: Options = {}
): Effect.Effect<ReadonlyArray<Result>, ProbeError, Exclude<R, HttpClient.HttpClient>> =>
  each(options, (failure) =>
    VirtualTime.run(
      Effect.gen(function*() {
        const script = scriptOf(failure)
        const limit = check.limit("limit", options.limit ?? "1 hour")
        const { client, requests } = yield* ScriptedClient.make(
          (_, index) => ({ ...script[index] ?? script.at(-1)!, ...index >= maxRequests && { delayMillis: limit } }),
          { reply: options.reply }
        )
        const exit = yield* Effect.timeoutOption(
          Effect.exit(Effect.provideService(program, HttpClient.HttpClient, client)),
          limit
        )
        const cause = Option.isSome(exit) && exit.value._tag === "Failure" ? exit.value.cause : undefined
        const ending = Option.isNone(exit)
          ? "timeout"
          : cause === undefined
          ? "success"
          : Cause.isDie(cause)
          ? "crash"
          : "failure"
        return {
          ending,
          lastOutput: cause ? mask(String(Cause.squash(cause))).slice(0, 120) : "",
          millis: yield* Clock.currentTimeMillis,
          requests: yield* requests
        } satisfies Observed
      }).pipe(Logger.withMinimumLogLevel(LogLevel.None))
    ))

/** Runs a program with each of its requests faulted in each failure mode, and reports what it really did. */
import * as HttpClient from "@effect/platform/HttpClient"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Inspectable from "effect/Inspectable"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Option from "effect/Option"
import type * as Fault from "../chaos/Fault.js"
import * as FaultServer from "../chaos/FaultServer.js"
import * as ScriptedClient from "../chaos/ScriptedClient.js"
import * as VirtualTime from "../chaos/VirtualTime.js"
import * as check from "../util/check.js"
import { startChild } from "./probing/child.js"
import { serviceRunner } from "./probing/service.js"
import { play, type Runner } from "./probing/session.js"
import type { Observed, Result } from "./probing/verdicts.js"

export type { Result, Run, Verdict } from "./probing/verdicts.js"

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
  /**
   * The good reply for each route, such as `{ "GET /rates": { json: { usd: 1.1 } } }`. In a path, `*` is one segment and
   * `**` is any. A reply of `""` has no body, so the modes that break a body are not played on it.
   */
  readonly routes?: Readonly<Record<string, string | Fault.Reply>> | undefined
  /** A text by which the program says that it fell back on purpose: in what it prints, answers or returns. */
  readonly fallback?: string | undefined
  /** The routes that the program may go on without, such as `["POST /metrics"]`. */
  readonly optional?: ReadonlyArray<string> | undefined
  /** Hears of each result as it comes. */
  readonly onResult?: ((result: Result, index: number, total: number) => Effect.Effect<void>) | undefined
}

const probe = <R>(options: Options, runner: () => Runner<R>): Effect.Effect<ReadonlyArray<Result>, ProbeError, R> =>
  Effect.mapError(Effect.suspend(() => play(options, runner())), ({ message }) => new ProbeError({ message }))

const pointAt = (env: Readonly<Record<string, string>>) => (url: string): Record<string, string> =>
  Object.fromEntries(Object.entries(env).map(([name, path]) => [name, url + path]))

const adviceForProgram = ({ ending, requests }: Observed): string =>
  requests.length > 0 && ending !== "timeout"
    ? "It must exit with 0 when every request succeeds."
    : ending === "timeout"
    ? "If it is a server, it needs a request to send: give one with --request, or use Probe.service."
    : "Check that it reads the variable that was named."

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
  probe(options, () => ({
    advice: adviceForProgram,
    observe: ({ reply, script }) =>
      Effect.scoped(Effect.gen(function*() {
        const limit = check.limit("limit", options.limit ?? "30 seconds")
        const server = yield* FaultServer.make(script, { reply })
        const child = yield* startChild(argv, pointAt(options.env)(server.url))
        const [took, ending] = yield* Effect.timed(Effect.timeoutOption(child.ended, limit))
        return {
          ending: Option.getOrElse(ending, () => "timeout" as const),
          output: child.output(),
          millis: Duration.toMillis(took),
          requests: yield* server.requests
        }
      }))
  }))

/**
 * What to send to a service. `limit` applies to its start, to its reply and to its recovery, each by itself.
 *
 * @since 0.2.0
 * @category models
 */
export interface ServiceOptions extends Options {
  /** As for `command`. */
  readonly env: Readonly<Record<string, string>>
  /**
   * Such as `"GET /price"`. The service is given a free port in `PORT`, and on Linux it may listen on any other. For a
   * fixed port, give a URL on localhost in place of the path.
   */
  readonly request: string
  readonly body?: string | undefined
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** A path that answers with a success once the service is ready. Default: it is ready as soon as it listens. */
  readonly ready?: string | undefined
}

/**
 * Probes a service. Each run starts it, sends it one request while a dependency fails, and judges the reply, whether
 * the service is still alive, and whether it answers well once the fault is over.
 *
 * @since 0.2.0
 * @category probing
 */
export const service = (
  argv: readonly [string, ...Array<string>],
  options: ServiceOptions
): Effect.Effect<ReadonlyArray<Result>, ProbeError> =>
  probe(options, () => {
    const { body, env, fallback, headers, limit = "30 seconds", ready, request } = check.known(
      "Probe.service",
      options,
      [
        "env",
        "request",
        "body",
        "headers",
        "ready",
        "modes",
        "limit",
        "reply",
        "routes",
        "fallback",
        "optional",
        "onResult"
      ]
    )
    return serviceRunner({
      argv,
      env: pointAt(env),
      request: check.text("request", request),
      body,
      headers,
      ready,
      fallback,
      limitMillis: check.limit("limit", limit)
    })
  })

/** More requests than this are a storm that has been seen for long enough. One that never waits would stop virtual time. */
const mostRequests = (usual: Observed | undefined): number => usual ? 100 + 10 * usual.requests.length : 1000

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
  probe(options, () => ({
    advice: ({ ending, requests }) =>
      requests.length > 0
        ? "It must succeed when every request does."
        : ending === "success"
        ? "It must send its requests through HttpClient."
        : "It must get as far as its first request.",
    observe: ({ reply, script, usual }) =>
      VirtualTime.run(
        Effect.gen(function*() {
          const limit = check.limit("limit", options.limit ?? "1 hour")
          const { client, requests } = yield* ScriptedClient.make(script, { reply })
          const storm = yield* Deferred.make<Option.Option<never>>()
          let sent = 0
          const capped = HttpClient.tapRequest(client, () =>
            ++sent > mostRequests(usual)
              ? Effect.zipRight(Deferred.succeed(storm, Option.none()), Effect.sleep(limit))
              : Effect.void)
          const exit = yield* Effect.raceFirst(
            Effect.timeoutOption(Effect.exit(Effect.provideService(program, HttpClient.HttpClient, capped)), limit),
            Deferred.await(storm)
          )
          const outcome = Option.match(exit, {
            onNone: () => ({ ending: "timeout" as const, output: "" }),
            onSome: Exit.match({
              onSuccess: (value) => ({
                ending: "success" as const,
                output: Inspectable.toStringUnknown(value, 0) ?? ""
              }),
              onFailure: (cause) => ({
                ending: Cause.isDie(cause) ? "crash" as const : "failure" as const,
                output: String(Cause.squash(cause))
              })
            })
          })
          return { ...outcome, millis: yield* Clock.currentTimeMillis, requests: yield* requests }
        }).pipe(Logger.withMinimumLogLevel(LogLevel.None))
      )
  }))

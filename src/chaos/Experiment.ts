/**
 * Injects faults into a running program's real requests, to test a hypothesis about it. It is off unless enabled, and
 * ends at its time limit, at the kill switch, or as soon as the hypothesis breaks.
 */
import * as HttpClient from "@effect/platform/HttpClient"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as UrlParams from "@effect/platform/UrlParams"
import * as Clock from "effect/Clock"
import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import { currentProgress } from "../http/transport.js"
import { getLocal } from "../runtime/fiberLocal.js"
import * as check from "../util/check.js"
import type { Fault } from "./Fault.js"
import { fromResponse, toResponse } from "./internal/client.js"
import { play } from "./internal/play.js"
import { director } from "./internal/script.js"
import type { Source } from "./internal/source.js"
import { observe, type Request } from "./request.js"

/**
 * What to inject, and how far it may go.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options<R> {
  readonly name: string
  /**
   * Read at the start and at every check, so turning it off is a kill switch too. Default: whether the Config
   * `CHAOS_EXPERIMENT` is this experiment's name.
   */
  readonly enabled?: Effect.Effect<boolean, unknown, R> | undefined
  /** The host whose requests may get a fault, with its port if it has one, or a test of the request. */
  readonly target: string | ((request: HttpClientRequest.HttpClientRequest) => boolean)
  /** The share of those requests that get one, from 0 to 1. */
  readonly share: number
  readonly duration: Duration.DurationInput
  /** Each fault is drawn from these. */
  readonly faults: ReadonlyArray<Fault>
  /** The steady state. It is broken if it yields false, fails, or takes longer than `checkEvery`. Its own requests get no faults. */
  readonly hypothesis: Effect.Effect<boolean, unknown, R>
  /** Default: 5 seconds. */
  readonly checkEvery?: Duration.DurationInput | undefined
}

/**
 * How an experiment ended.
 *
 * @since 0.1.0
 * @category models
 */
export interface Result {
  readonly outcome: "Disabled" | "BrokenBefore" | "BrokenDuring" | "BrokenAfter" | "Stopped" | "Held"
  /** Requests to the target while it ran. */
  readonly requests: number
  readonly injected: number
}

/**
 * The controls of an experiment.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  /** The kill switch. It also ends the delays and silences that are under way. */
  readonly stop: Effect.Effect<void>
  /** Waits for the end. */
  readonly result: Effect.Effect<Result>
}

/**
 * The experiment as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class Experiment extends Context.Tag("effect-resilience/Experiment")<Experiment, Service>() {}

class Exempt
  extends Context.Reference<Exempt>()("effect-resilience/Experiment/Exempt", { defaultValue: () => false })
{}

/** A race in an uninterruptible caller would wait for its loser. */
const firstOf = <A, E>(first: Effect.Effect<A, E>, second: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.acquireUseRelease(
    Effect.forkDaemon(Effect.interruptible(Effect.raceFirst(first, second))),
    Fiber.join,
    Fiber.interrupt
  )

/** Plays a fault in such a way that nothing is left waiting on it once `over` completes. */
const playUntil = (
  over: Effect.Effect<void>,
  { delayMillis, ...fault }: Fault,
  request: Request,
  upstream: Effect.Effect<Source, unknown>
) => {
  const played = fault._tag === "Connection"
    ? getLocal(currentProgress).pipe(
      Effect.flatMap((progress) => play(fault, request, { progress })),
      (played) => firstOf<unknown, unknown>(played, over),
      Effect.zipRight(upstream)
    )
    : Effect.map(
      play(fault, request, { upstream }),
      (source) =>
        fault._tag === "KeepAlive" || (fault._tag === "Body" && fault.how === "stall")
          ? {
            ...source,
            // @effect-diagnostics-next-line globalErrorInEffectFailure:off -- this is what fetch throws
            pull: firstOf(source.pull, Effect.zipRight(over, Effect.fail(new TypeError("terminated"))))
          }
          : source
    )
  return delayMillis ? Effect.zipRight(firstOf(Effect.sleep(delayMillis), over), played) : played
}

const make = <R>(options: Options<R>) =>
  Effect.gen(function*() {
    const { faults, hypothesis, name, target } = check.known("Experiment", options, [
      "name",
      "enabled",
      "target",
      "share",
      "duration",
      "faults",
      "hypothesis",
      "checkEvery"
    ])
    check.text("name", name)
    if (typeof target !== "function") check.text("target", target)
    if (faults.length === 0) check.reject("faults", "at least one", faults)
    director(faults)
    const share = check.between("share", options.share, 0, 1)
    const durationMillis = check.limit("duration", check.delay("duration", options.duration))
    const everyMillis = check.limit("checkEvery", options.checkEvery ?? "5 seconds")
    const holds = (test: Effect.Effect<boolean, unknown, R>): Effect.Effect<boolean, never, R> =>
      test.pipe(
        Effect.provideService(Exempt, true),
        Effect.timeout(everyMillis),
        Effect.catchAllCause(() => Effect.succeed(false))
      )
    const enabled = holds(
      options.enabled ?? Effect.map(Config.string("CHAOS_EXPERIMENT"), (chosen) => chosen.trim() === name)
    )

    const over = yield* Deferred.make<void>()
    const result = yield* Deferred.make<Result>()
    const counts = { requests: 0, injected: 0 }
    let endsAt = -Infinity
    const stop = Effect.suspend(() => {
      endsAt = -Infinity
      return Effect.asVoid(Deferred.succeed(over, undefined))
    })

    const watch = Effect.gen(function*() {
      for (;;) {
        yield* Effect.sleep(everyMillis)
        if (!(yield* enabled)) return "Stopped" as const
        if (!(yield* holds(hypothesis))) return "BrokenDuring" as const
      }
    })
    const conduct: Effect.Effect<Result["outcome"], never, R> = Effect.gen(function*() {
      if (!(yield* holds(hypothesis))) return "BrokenBefore"
      if (yield* Deferred.isDone(over)) return "Stopped"
      endsAt = (yield* Clock.currentTimeMillis) + durationMillis
      yield* Effect.logWarning(`The chaos experiment ${name} has started`)
      const ending = yield* Effect.raceAll([
        watch,
        Effect.as(Deferred.await(over), "Stopped" as const),
        Effect.as(Effect.sleep(durationMillis), "Held" as const)
      ])
      yield* stop
      return ending === "Held" && !(yield* holds(hypothesis)) ? "BrokenAfter" : ending
    })
    const finish = (outcome: Result["outcome"]) =>
      Effect.zipRight(stop, Deferred.succeed(result, { outcome, ...counts }))

    const inner = yield* HttpClient.HttpClient
    const controls = Context.make(Experiment, { stop, result: Deferred.await(result) })
    if (!(yield* enabled)) {
      return yield* Effect.as(finish("Disabled"), Context.add(controls, HttpClient.HttpClient, inner))
    }
    yield* conduct.pipe(
      Effect.tap((outcome) => Effect.logWarning(`The chaos experiment ${name} has ended: ${outcome}`)),
      Effect.flatMap(finish),
      Effect.interruptible,
      Effect.onInterrupt(() => finish("Stopped")),
      Effect.forkScoped
    )

    const client = HttpClient.transform(inner, (send, request) =>
      Effect.gen(function*() {
        const now = yield* Clock.currentTimeMillis
        const url = now < endsAt && !(yield* Exempt)
          ? Either.getOrUndefined(UrlParams.makeUrl(request.url, request.urlParams, request.hash))
          : undefined
        if (url === undefined || !(typeof target === "string" ? url.host === target : target(request))) {
          return yield* send
        }
        counts.requests++
        if ((yield* Random.next) >= share) return yield* send
        counts.injected++
        const fault = faults[yield* Random.nextIntBetween(0, faults.length)]!
        return yield* toResponse(
          request,
          playUntil(Deferred.await(over), fault, observe(request, url, now), Effect.flatMap(send, fromResponse))
        )
      }))
    return Context.add(controls, HttpClient.HttpClient, client)
  })

/**
 * Wraps the `HttpClient` that it is given. Put it between your transport and your policies, so that they meet the
 * faults.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = <R = never>(
  options: Options<R>
): Layer.Layer<HttpClient.HttpClient | Experiment, never, HttpClient.HttpClient | R> =>
  Layer.scopedContext(make(options))

/**
 * The last good value stands in when a call fails, for data that is better old than missing. It always comes with its
 * age, so that old data is never taken for fresh.
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Classify from "../failure/Classify.js"
import type { Failure } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { keepRecent } from "../util/recent.js"
import { emit } from "./events/telemetry.js"
import { fresh } from "./handles.js"
import { unnamed } from "./settings.js"

/** What to keep, and for how long. */
export interface Options {
  /** An older value is not served. */
  readonly maxStaleness: Duration.DurationInput
  /** Keys kept. The one used longest ago goes first. Default: 1000. */
  readonly capacity?: number | undefined
  /** Which failures a value may hide. Default: all but the Permanent ones that mean a wrong request or key. */
  readonly when?: ((failure: Failure) => boolean) | undefined
  /** The dependency, as events name it. */
  readonly name?: string | undefined
}

/** A value and how old it is. */
export interface Served<out A> {
  readonly value: A
  /** Whether the call failed and this is an earlier result. */
  readonly stale: boolean
  readonly age: Duration.Duration
}

/** The last good values, by key. */
export interface LastGood<in out A> {
  readonly _tag: "LastGood"
  /** Never set: it ties a cache to the type of its values. */
  readonly _types?: (value: A) => A
  /** @internal */
  readonly values: Map<string, { readonly value: A; readonly at: number }>
  /** @internal */
  readonly settings: {
    readonly name: string
    readonly maxStalenessMillis: number
    readonly capacity: number
    readonly when: (failure: Failure) => boolean
    readonly classify: (error: unknown, now: number) => Failure
  }
}

const hidden = (failure: Failure): boolean =>
  failure._tag !== "Permanent" || failure.reason === "QuotaExhausted" || failure.reason === "Unknown"

/** Makes an empty cache. */
export const make = <A>(options: Options): Effect.Effect<LastGood<A>> =>
  Effect.sync(() => {
    check.known("lastGood", options, ["maxStaleness", "capacity", "when", "name"])
    const settings = {
      name: check.text("lastGood.name", options.name ?? unnamed),
      maxStalenessMillis: check.limit("lastGood.maxStaleness", options.maxStaleness),
      capacity: check.integer("lastGood.capacity", options.capacity ?? 1000),
      when: options.when ?? hidden,
      classify: (error: unknown, now: number) => Classify.error(error, { now })
    }
    return { _tag: "LastGood", values: new Map(), settings }
  })

/** Runs an effect and keeps its result under `key`. If it fails, serves the kept result while that is young enough. */
export const protect: {
  <A>(cache: LastGood<A>, key: string): <E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<Served<A>, E, R>
  <A, E, R>(self: Effect.Effect<NoInfer<A>, E, R>, cache: LastGood<A>, key: string): Effect.Effect<Served<A>, E, R>
} = dual(
  3,
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings, values }: LastGood<A>, key: string) => Effect.matchEffect(self, {
    onSuccess: (value) =>
      Effect.map(Clock.currentTimeMillis, (at): Served<A> => {
        keepRecent(values, key, { value, at }, settings.capacity)
        return fresh(value)
      }),
    onFailure: (error) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const entry = values.get(key)
        const failure = settings.classify(error, now)
        if (entry === undefined || now - entry.at > settings.maxStalenessMillis || !settings.when(failure)) {
          return Effect.fail(error)
        }
        keepRecent(values, key, entry, settings.capacity)
        const age = Duration.millis(now - entry.at)
        const served: Served<A> = { value: entry.value, stale: true, age }
        return Effect.as(emit({ _tag: "ServedStale", provider: settings.name, age, failure }), served)
      })
  })
)

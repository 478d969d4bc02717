/**
 * The last good value stands in when a call fails, for data that is better old than missing. It always comes with its
 * age, so that old data is never taken for fresh.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import { monotonicNow, withTimers } from "../runtime/Timers.js"
import { keepRecent } from "../util/recent.js"
import { emit } from "./events/publish.js"
import { fresh, type LastGood, makeCache, type Options, type Served } from "./staleness.js"

export { type LastGood, type Options, type Served, TypeId } from "./staleness.js"

/**
 * Makes an empty cache.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = <A>(options: Options): Effect.Effect<LastGood<A>> => Effect.sync(() => makeCache(options))

/**
 * Runs an effect and keeps its result under `key`. If it fails, serves the kept result while that is young enough.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  <A>(cache: LastGood<A>, key: string): <E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<Served<A>, E, R>
  <A, E, R>(self: Effect.Effect<NoInfer<A>, E, R>, cache: LastGood<A>, key: string): Effect.Effect<Served<A>, E, R>
} = dual(
  3,
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings, values }: LastGood<A>, key: string) => Effect.matchEffect(self, {
    onSuccess: (value) =>
      Effect.map(monotonicNow, (at): Served<A> => {
        keepRecent(values, key, { value, at }, settings.capacity)
        return fresh(value)
      }),
    onFailure: (error) =>
      withTimers((timers) => {
        const now = timers.now()
        const entry = values.get(key)
        const failure = settings.classify(error, timers.wallNow())
        if (entry === undefined || now - entry.at > settings.maxStalenessMillis || !settings.when(failure)) {
          return Effect.fail(error)
        }
        keepRecent(values, key, entry, settings.capacity)
        const age = Duration.millis(now - entry.at)
        const served: Served<A> = { value: entry.value, stale: true, age }
        const { log, name: provider } = settings
        return Effect.as(emit({ _tag: "ServedStale", provider, age, failure }, { log, waitUntil: Infinity }), served)
      })
  })
)

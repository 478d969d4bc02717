/**
 * * Shares open breakers, stated waits and exhausted quotas between processes, by the name of the provider, and for a
 * model by its key too. A request only reads memory: the store is written and polled in the background, and if it is
 * down each process goes on alone.
 *
 * @since 0.1.0
 */
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { currentGuards } from "../policy/engine/ambient.js"
import type { Guard } from "../policy/engine/guard.js"
import type { Event } from "../policy/Events.js"
import { currentListeners } from "../policy/events/listeners.js"
import { later } from "../policy/guards/cooldown.js"
import { openNow } from "../runtime/fiber.js"
import { register } from "../runtime/fiberLocal.js"
import { withTimers } from "../runtime/Timers.js"
import * as Records from "../store/records.js"
import { Store } from "../store/Store.js"
import * as check from "../util/check.js"
import { ends, FleetGuard, type News } from "./fleet/FleetGuard.js"
import { Notice, space } from "./fleet/notice.js"

/**
 * How quickly news travels.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Default: 500 millis. */
  readonly pollEvery?: Duration.DurationInput | undefined
}

/**
 * Joins the program that it is provided to to the others on the same store. Their clocks must agree to within a second or so.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options = {}): Layer.Layer<never, never, Store> =>
  Layer.scopedDiscard(Effect.gen(function*() {
    const pollMillis = check.limit("pollEvery", check.known("Fleet", options, ["pollEvery"]).pollEvery ?? "500 millis")
    const store = yield* Store
    const urgent = yield* Effect.makeLatch()
    const guard = yield* withTimers((timers) => Effect.succeed(new FleetGuard(timers, () => openNow(urgent))))
    const { outbox } = guard
    let connected = true

    const tell = (subject: string, news: News) =>
      Records.modify(store, Notice, { space, key: Records.keyOf(subject) }, (current) => {
        const was = Records.intact(current)
        const write = typeof news === "string"
          ? was !== undefined && ends(news, was) ? null : undefined
          : later(was, news) === was
          ? undefined
          : news
        return Effect.succeed({ result: undefined, write })
      })

    const exchange = Effect.gen(function*() {
      for (const [subject, news] of outbox) {
        yield* tell(subject, news)
        if (outbox.get(subject) === news) outbox.delete(subject)
      }
      const now = yield* Clock.currentTimeMillis
      const all = yield* Records.readAll(store, Notice, space)
      guard.hear(all.flatMap((opened) => Records.intact(opened) ?? []))
      for (const opened of all) {
        if ((Records.intact(opened)?.until ?? 0) <= now) {
          yield* store.swap({ space, key: opened.key, expected: opened.value, value: undefined })
        }
      }
      connected = true
    }).pipe(
      Effect.timeout("5 seconds"),
      Effect.interruptible,
      Effect.catchAll((error) => {
        const isNews = connected
        connected = false
        return isNews
          ? Effect.logWarning(`Breakers and waits are not shared until the store is back. ${error.message}`)
          : Effect.void
      })
    )

    yield* register<Guard>(currentGuards, guard)
    yield* register(
      currentListeners,
      (event: Event) => event._tag === "BreakerChanged" ? Effect.sync(() => guard.onBreakerChanged(event)) : Effect.void
    )
    yield* exchange
    yield* Effect.addFinalizer(() => outbox.size > 0 ? exchange : Effect.void)
    yield* Effect.suspend(() =>
      connected ? Effect.race(urgent.await, Effect.sleep(pollMillis)) : Effect.sleep(pollMillis)
    ).pipe(
      Effect.zipRight(urgent.close),
      Effect.zipRight(exchange),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped
    )
  }))

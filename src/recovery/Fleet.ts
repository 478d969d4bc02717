/**
 * Shares open breakers, stated waits and exhausted quotas between processes, by the name of the provider. A request
 * only reads memory: the store is written and polled in the background, and if it is down each process goes on alone.
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { PermanentReason, TransientReason } from "../failure/Failure.js"
import { currentGates, currentListeners, enlist } from "../policy/engine/ambient.js"
import type { Event } from "../policy/Events.js"
import { later, type Notice, noticeOf } from "../policy/guards/cooldown.js"
import * as Records from "../store/records.js"
import { Store } from "../store/Store.js"
import * as check from "../util/check.js"

/** How quickly news travels. */
export interface Options {
  /** Default: 500 millis. */
  readonly pollEvery?: Duration.DurationInput | undefined
}

const space = "holds"
const Shared = Schema.Struct({
  provider: Schema.String,
  until: Schema.Number,
  reason: Schema.Union(TransientReason, PermanentReason)
})
type Shared = typeof Shared.Type

/** A breaker that was tripped with no end must not outlive its process for ever. */
const maxBreakMillis = 60 * 60 * 1000

/** Null means that a breaker has closed. */
const newsOf = (event: Event, now: number): Notice | null | undefined => {
  if (event._tag === "Attempted") return event.failure && noticeOf(event.failure, now)
  if (event._tag !== "BreakerChanged") return undefined
  return event.state === "Closed"
    ? null
    : event.delay && { until: now + Math.min(maxBreakMillis, Duration.toMillis(event.delay)), reason: "CircuitOpen" }
}

/** Joins the program that it is provided to to the others on the same store. Their clocks must agree to within a second or so. */
export const layer = (options: Options = {}): Layer.Layer<never, never, Store> =>
  Layer.scopedDiscard(Effect.gen(function*() {
    const pollMillis = check.limit("pollEvery", check.known("Fleet", options, ["pollEvery"]).pollEvery ?? "500 millis")
    const store = yield* Store
    const urgent = yield* Effect.makeLatch()
    const outbox = new Map<string, Notice | null>()
    let heard = new Map<string, Notice>()
    let connected = true

    const tell = (provider: string, news: Notice | null) =>
      Records.modify(store, Shared, { space, key: Records.keyOf(provider) }, (current) => {
        const was = Records.intact(current)
        const write = news === null
          ? was?.reason === "CircuitOpen" ? null : undefined
          : later(was, news) === was
          ? undefined
          : { provider, ...news } as Shared
        return Effect.succeed({ result: undefined, write })
      })

    const exchange = Effect.gen(function*() {
      for (const [provider, news] of outbox) {
        yield* tell(provider, news)
        if (outbox.get(provider) === news) outbox.delete(provider)
      }
      const now = yield* Clock.currentTimeMillis
      const all = yield* Records.readAll(store, Shared, space)
      heard = new Map(
        all.flatMap((opened) => Records.intact(opened) ?? []).filter(({ provider }) => outbox.get(provider) !== null)
          .map((shared) => [shared.provider, shared])
      )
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

    yield* enlist(currentGates, (provider) => heard.get(provider))
    yield* enlist(currentListeners, (event: Event) =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        const news = newsOf(event, now)
        if (news === undefined || (outbox.size >= 1000 && !outbox.has(event.provider))) return
        if (news === null && heard.get(event.provider)?.reason === "CircuitOpen") heard.delete(event.provider)
        outbox.set(event.provider, news && later(outbox.get(event.provider) ?? undefined, news)!)
        urgent.unsafeOpen()
      }))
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

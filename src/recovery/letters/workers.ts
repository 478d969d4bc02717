/** Which workers are alive, and which tasks they must leave alone for now. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import * as Schema from "effect/Schema"
import { withTimers } from "../../runtime/Timers.js"
import { Patience } from "../../store/Patience.js"
import * as Records from "../../store/records.js"
import type { Address, Service, StoreError } from "../../store/Store.js"
import { broadcast, dueWork } from "../internal/Host.js"

const Heartbeat = Schema.Struct({ process: Schema.String, tasks: Schema.Array(Schema.String), at: Schema.Number })
export type Heartbeat = typeof Heartbeat.Type

export const workerSpace = "workers"
const beatMillis = 30_000

/** A worker that has missed three beats is taken for dead. */
const isRecent = (beat: Heartbeat | undefined, now: number): beat is Heartbeat =>
  beat !== undefined && now - beat.at < 3 * beatMillis

/** A shutdown waits this long for the store to take a worker's record away. */
const farewellMillis = 500

/** Says that this process works on the tasks, until it is interrupted. */
export const beat = (store: Service, tasks: ReadonlyArray<string>): Effect.Effect<never> =>
  withTimers((timers) =>
    Effect.gen(function*() {
      const process = store.presence.self
      const id = Records.digest(process, String(timers.wallNow()), String(yield* Random.next), ...tasks).slice(0, 32)
      const write = (over: Service, write: Heartbeat | null) =>
        Effect.ignore(
          Records.modify(
            over,
            Heartbeat,
            { space: workerSpace, key: id },
            () => Effect.succeed({ result: undefined, write })
          )
        )
      const farewell = Effect.suspend(() => {
        const patience = new Patience(store, timers, 0)
        patience.hurry(farewellMillis)
        return write(patience.store, null)
      })
      const once = Effect.suspend(() =>
        write(new Patience(store, timers, 0).store, { process, tasks, at: timers.wallNow() })
      )
      return yield* Effect.ensuring(Effect.forever(Effect.zipRight(once, timers.sleep(beatMillis))), farewell)
    })
  )

export const living = (store: Service): Effect.Effect<Array<Heartbeat>, StoreError> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    const beats = (yield* Records.readAll(store, Heartbeat, workerSpace)).map(Records.intact)
    return yield* Effect.filter(
      beats.filter((each) => isRecent(each, now)),
      ({ process }) => Effect.map(store.presence.isGone(process), (isGone) => !isGone)
    )
  })

export const forgetDead = (store: Service, now: number): Effect.Effect<unknown, StoreError> =>
  Records.forEach(
    store,
    Heartbeat,
    workerSpace,
    (opened) => isRecent(Records.intact(opened), now) ? Effect.void : Records.remove(store, opened)
  )

const Pause = Schema.Struct({ task: Schema.String, at: Schema.Number, by: Schema.String })
export type Pause = typeof Pause.Type

export const pauseSpace = "paused"

const addressOf = (task: string): Address => ({ space: pauseSpace, key: Records.keyOf(task) })

export const pauses = (store: Service): Effect.Effect<Array<Pause>, StoreError> =>
  Effect.map(Records.readAll(store, Pause, pauseSpace), (all) => all.flatMap((opened) => Records.intact(opened) ?? []))

/** Pauses a task, or with `undefined` resumes it. Yields whether that changed anything. */
export const setPause = (store: Service, task: string, pause: Pause | undefined): Effect.Effect<boolean, StoreError> =>
  Records.modify(store, Pause, addressOf(task), (current) => {
    const changes = (current === undefined) !== (pause === undefined)
    return Effect.succeed({ result: changes, write: changes ? pause ?? null : undefined })
  }).pipe(Effect.tap(() => broadcast(store, dueWork)))

/** A pass over due work reads the pause again after this long. */
const pauseMillis = 250

/** Makes the test that one pass runs before it takes each piece of work. */
export const makePauseCheck = (store: Service, task: string): Effect.Effect<boolean, StoreError> => {
  let [readAt, isPaused] = [-Infinity, false]
  return withTimers((timers) =>
    timers.now() - readAt < pauseMillis ? Effect.succeed(isPaused) : Effect.map(store.get(addressOf(task)), (found) => {
      readAt = timers.now()
      return isPaused = Option.isSome(found)
    })
  )
}

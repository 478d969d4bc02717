/** Rides out a store's outages for one piece of work, and bounds how long that work waits. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { abandonableOrElse } from "../runtime/daemon.js"
import { type Timers, withTimers } from "../runtime/Timers.js"
import { seconds } from "../util/words.js"
import { type Change, type Service, Store, StoreError } from "./Store.js"

/** Long enough for a database to fail over. */
export const defaultPatienceMillis = 30_000

const firstDelayMillis = 20

/** The first retry is at once. The rest slow down to a quarter of the time that the outage has lasted, so a short one is not made longer. */
const delayAfter = (elapsedMillis: number): number =>
  Math.min(1000, Math.max(firstDelayMillis, Math.ceil(elapsedMillis / 4)))

export class Patience {
  /** The store with retries. Once one operation has been given up, every later one fails at once. */
  readonly store: Service
  private exhausted: StoreError | undefined
  private lastError: StoreError | undefined
  private hurryMillis = Infinity
  private readonly pending = new Set<() => void>()
  private readonly timers: Timers
  private readonly limitMillis: number

  constructor(store: Service, timers: Timers, limitMillis: number = defaultPatienceMillis) {
    this.timers = timers
    this.limitMillis = limitMillis
    this.store = {
      ...store,
      presence: store.presence,
      get: (address) => this.persist(() => store.get(address)),
      list: (space, page) => this.persist(() => store.list(space, page)),
      swap: (change) => this.persist((isRetry) => isRetry ? swapAgain(store, change) : store.swap(change))
    }
  }

  /** From now on an operation that has had no answer for this long is given up, even if the store is silent. */
  hurry(millis: number): void {
    if (millis >= this.hurryMillis) return
    this.hurryMillis = millis
    for (const setAlarm of this.pending) setAlarm()
  }

  private persist<A>(operation: (isRetry: boolean) => Effect.Effect<A, StoreError>): Effect.Effect<A, StoreError> {
    const recover = (error: StoreError, failingSince?: number): Effect.Effect<A, StoreError> => {
      if (error.reason !== "Unavailable" || error.retryable === false) return Effect.fail(error)
      this.lastError = error
      const since = failingSince ?? this.timers.now()
      const retry = () => Effect.catchAll(operation(true), (next) => recover(next, since))
      if (failingSince === undefined) return retry()
      const elapsedMillis = this.timers.now() - since
      return elapsedMillis >= this.limitMillis
        ? Effect.fail(this.exhausted = error)
        : Effect.flatMap(this.timers.sleep(delayAfter(elapsedMillis)), retry)
    }
    return Effect.suspend(() =>
      this.exhausted ?? abandonableOrElse(operation(false), (error) => recover(error), (abandon) => this.watch(abandon))
    )
  }

  private watch(abandon: (error: StoreError) => void): () => void {
    let cancel: (() => void) | undefined
    const giveUp = (): void => {
      const message = `The store gave no answer in ${seconds(this.hurryMillis)}.`
      abandon(this.exhausted ??= this.lastError ?? new StoreError({ reason: "Unavailable", message }))
    }
    const setAlarm = (): void => {
      cancel?.()
      cancel = this.timers.alarm(this.hurryMillis, giveUp)
    }
    if (this.hurryMillis < Infinity) setAlarm()
    this.pending.add(setAlarm)
    return () => {
      cancel?.()
      this.pending.delete(setAlarm)
    }
  }
}

/** The try that failed may have made the change all the same, so a refusal is settled by reading back. */
const swapAgain = (store: Service, change: Change): Effect.Effect<boolean, StoreError> =>
  Effect.flatMap(store.swap(change), (swapped) =>
    swapped || change.value === change.expected
      ? Effect.succeed(swapped)
      : Effect.map(
        store.get({ space: change.space, key: change.key }),
        (value) => Option.getOrUndefined(value) === change.value
      ))

/** The program's store, with retries. */
export const patientStore: Effect.Effect<Service, never, Store> = Effect.flatMap(
  Store,
  (store) => withTimers((timers) => Effect.succeed(new Patience(store, timers).store))
)

/**
 * * An objective says how much of a dependency's traffic may fail. What is left of that is its budget: burning it fast
 * opens an incident, and emptying it freezes deploys.
 *
 * @since 0.1.0
 */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { Event } from "../policy/Events.js"
import { currentListeners } from "../policy/events/listeners.js"
import { register } from "../runtime/fiberLocal.js"
import { makeLock } from "../runtime/lock.js"
import { withTimers } from "../runtime/Timers.js"
import { Patience } from "../store/Patience.js"
import * as Records from "../store/records.js"
import { Store, type StoreError } from "../store/Store.js"
import * as check from "../util/check.js"
import { fromEither } from "../util/either.js"
import { Account, space } from "./budgets/Account.js"
import * as Windows from "./budgets/windows.js"
import { Corruption } from "./internal/errors.js"

export type { Alert, Status } from "./budgets/windows.js"

/**
 * What a dependency promises.
 *
 * @since 0.1.0
 * @category options
 */
export interface Objective {
  /** The share of requests that must succeed, from 0.5 to 0.999999. */
  readonly target: number
  /** Default: 30 days. */
  readonly window?: Duration.DurationInput | undefined
  /** Requests that a window needs before it can alert or freeze. Default: 20. */
  readonly minCalls?: number | undefined
}

/**
 * The objectives, and how often counts reach the store.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** By the name of the provider or policy. */
  readonly objectives: Readonly<Record<string, Objective>>
  /** A crash loses the counts of this long at most. Default: 10 seconds. */
  readonly flushEvery?: Duration.DurationInput | undefined
}

/**
 * The budgets of a running program.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  /** Counts a request that no policy guards. Guarded ones are counted already. */
  readonly record: (dependency: string, outcome: "Success" | "Failure") => Effect.Effect<void>
  /** Writes the counts to the store, and opens or resolves incidents. */
  readonly flush: Effect.Effect<void, StoreError>
  /** @internal */
  readonly peek: (dependency: string, now: number) => Windows.Status | undefined
}

/**
 * The budgets as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class ErrorBudget extends Context.Tag("effect-resilience/ErrorBudget")<ErrorBudget, Service>() {}

const termsOf = (name: string, objective: Objective): Windows.Terms => {
  const { minCalls = 20, target, window = "30 days" } = check.known(`The objective of ${name}`, objective, [
    "target",
    "window",
    "minCalls"
  ])
  return {
    target: check.between(`The target of ${name}`, target, 0.5, 0.999999),
    windowMillis: check.limit("window", check.delay("window", window)),
    minCalls: check.integer("minCalls", minCalls)
  }
}

/** A silent store must not hold back a page, or a shutdown. */
const storeLimitMillis = 5000

/**
 * A call that an open breaker or a stated wait turns away fails because of the dependency, though no request is sent.
 * One that our own limits shed does not.
 */
const outcomeOf = (event: Event): "Success" | "Failure" | undefined => {
  if (event._tag === "Attempted" && event.outcome === "Success") return "Success"
  const [tag, reason] = event._tag === "Attempted"
    ? [event.outcome, event.reason]
    : event._tag === "Refused"
    ? [event.failure._tag, event.failure.reason]
    : []
  // An attempt that meets an open breaker further in has been counted there, as a refusal.
  const isOurs = reason === "Shed" || (event._tag === "Attempted" && reason === "CircuitOpen")
  return tag === "Transient" && !isOurs ? "Failure" : undefined
}

/**
 * Counts the program's guarded attempts that succeed or fail in passing, and the calls that an open breaker refuses.
 * Other failures are not the dependency's fault.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options): Layer.Layer<ErrorBudget, never, Store> =>
  Layer.scoped(
    ErrorBudget,
    Effect.gen(function*() {
      check.known("ErrorBudget", options, ["objectives", "flushEvery"])
      const everyMillis = check.limit("flushEvery", options.flushEvery ?? "10 seconds")
      const context = yield* Effect.context<Store>()
      const store = Context.get(context, Store)
      const accounts = new Map(
        Object.entries(options.objectives).map((
          [name, objective]
        ) => [name, new Account(name, termsOf(name, objective))])
      )
      const count = (account: Account | undefined, failed: boolean) =>
        Effect.map(Clock.currentTimeMillis, (now) => account?.count(failed, now))
      const inTurn = makeLock()
      // The next flush is the retry, and one budget that cannot be saved does not hold back the others.
      const flushAll = withTimers((timers) => {
        const patience = new Patience(store, timers, 0)
        patience.hurry(storeLimitMillis)
        return Effect.mapError(
          Effect.validateAll(accounts.values(), (account) => account.flush(patience.store), { discard: true }),
          ([first]) => first
        )
      })
      const flushInTurn = inTurn(Effect.provide(flushAll, context))
      const flushOrLog = Effect.catchAll(
        flushInTurn,
        (error) => Effect.logWarning(`Error budgets are counted in memory for now. ${error.message}`)
      )

      yield* register(currentListeners, (event: Event) => {
        const outcome = outcomeOf(event)
        return outcome === undefined ? Effect.void : count(accounts.get(event.provider), outcome === "Failure")
      })
      yield* flushOrLog
      yield* Effect.addFinalizer(() => flushOrLog)
      yield* Effect.forkScoped(Effect.interruptible(Effect.schedule(flushOrLog, Schedule.spaced(everyMillis))))
      return {
        record: (dependency, outcome) =>
          Effect.suspend(() =>
            count(accounts.get(check.oneOf("dependency", dependency, [...accounts.keys()])), outcome === "Failure")
          ),
        flush: flushInTurn,
        peek: (dependency, now) => accounts.get(dependency)?.status(now)
      }
    })
  )

/**
 * Every budget in the store, by name. It fails on a damaged one, which must not pass for a healthy one.
 *
 * @since 0.1.0
 * @category operations
 */
export const status: Effect.Effect<ReadonlyArray<Windows.Status>, StoreError | Corruption, Store> = Effect.gen(
  function*() {
    const now = yield* Clock.currentTimeMillis
    const all = yield* Records.readWhole(yield* Store, Windows.Ledger, space)
    return yield* Effect.forEach(all, ({ key, record }) =>
      Effect.mapBoth(fromEither(record), {
        onSuccess: (ledger) => Windows.status(ledger, now),
        onFailure: (problem) =>
          new Corruption({
            reason: "DamagedRecord",
            message: `The budget ${key} is damaged: ${problem}. The program starts it afresh.`
          })
      }))
  }
)

/**
 * Whether any budget is empty, so that deploys should wait.
 *
 * @since 0.1.0
 * @category operations
 */
export const isFrozen: Effect.Effect<boolean, StoreError | Corruption, Store> = Effect.map(
  status,
  (all) => all.some(({ frozen }) => frozen)
)

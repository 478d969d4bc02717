/**
 * Tells a shutdown from a cancellation, which both interrupt a run. After SIGTERM the process knows. Otherwise a run is
 * recorded as cancelled, and handed over after all if the same interruption goes on to close the store's Layer.
 */
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import type { Timers } from "../../runtime/Timers.js"
import type { Closing } from "../../store/Closing.js"
import { Patience } from "../../store/Patience.js"
import type { Entry, Service } from "../../store/Store.js"
import { keepRecent } from "../../util/recent.js"
import * as Heads from "./heads.js"
import * as Unfinished from "./unfinished.js"

/** The default time for the steps in flight, which is half of what Docker gives a container. */
export const graceAfterSignalMillis = 5000

/** How long a stopping run waits for an answer from the store. */
export const storeLimitMillis = 3000

/** The store must close this soon after the last run has stopped. */
const windowMillis = 1000

const maxRemembered = 10_000

export interface Cancelled {
  readonly head: Heads.Head
  readonly stored: Entry
  readonly timers: Timers
  readonly interruptedAt: number
  readonly stoppedAt: number
  /** Whether it was interrupted because the Scope around it closed. */
  readonly byScope: boolean
}

/** A Scope that has closed runs a new finalizer at once. */
export const isScopeClosing: Effect.Effect<boolean> = Effect.gen(function*() {
  const scope = yield* Effect.serviceOption(Scope.Scope)
  if (Option.isNone(scope)) return false
  const child = yield* Scope.fork(scope.value, ExecutionStrategy.sequential)
  let hasRun = false
  yield* Scope.addFinalizer(child, Effect.sync(() => hasRun = true))
  const isClosing = hasRun
  yield* Scope.close(child, Exit.void)
  return isClosing
})

const handOver = (
  store: Service,
  all: ReadonlyArray<Cancelled>,
  exit: Exit.Exit<unknown, unknown>
): Effect.Effect<void> => {
  const suspects = all.filter(({ byScope }) => byScope || Exit.isInterrupted(exit))
  const last = suspects.filter(({ stoppedAt, timers }) => timers.now() - stoppedAt <= windowMillis)
  // A run with nothing in flight stops long before one that is given its grace period.
  const began = last.reduce((first, { interruptedAt }) => Math.min(first, interruptedAt), Infinity) - windowMillis / 10
  const runs = suspects.filter(({ interruptedAt }) => interruptedAt >= began)
  if (runs.length === 0 || store.presence.isStopping?.()) return Effect.void
  const patience = new Patience(store, runs[0]!.timers)
  patience.hurry(storeLimitMillis)
  const one = ({ head, stored }: Cancelled) =>
    Effect.whenEffect(
      Unfinished.add(patience.store, Unfinished.entryOf(head, head.updatedAt)),
      patience.store.swap({ ...Heads.entryOf({ ...head, handedOver: true }), expected: stored.value })
    )
  return Effect.catchAll(
    Effect.forEach(runs, one, { concurrency: 16, discard: true }),
    (error) => Effect.logError(`Some interrupted runs could not be handed over. Execute them again. ${error.message}`)
  )
}

const remembered = new WeakMap<Closing, Map<string, Cancelled>>()

export const remember = (store: Service, cancelled: Cancelled): void => {
  const { closing } = store
  if (closing === undefined) return
  const runs = remembered.get(closing) ?? new Map<string, Cancelled>()
  if (!remembered.has(closing)) {
    remembered.set(closing, runs)
    closing.add((exit) => handOver(store, [...runs.values()], exit))
  }
  keepRecent(runs, cancelled.head.runId, cancelled, maxRemembered)
}

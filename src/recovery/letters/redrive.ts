/** Delivers one leased letter to its handler, and files the result. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { startDaemon } from "../../runtime/daemon.js"
import { Flag } from "../../runtime/Flag.js"
import { withTimers } from "../../runtime/Timers.js"
import { defaultPatienceMillis, Patience } from "../../store/Patience.js"
import type { Service, StoreError } from "../../store/Store.js"
import { diagnoseCause, type Diagnosis } from "../internal/diagnosis.js"
import * as Json from "../internal/json.js"
import * as Lease from "../internal/lease.js"
import * as Telemetry from "../internal/telemetry.js"
import { storeLimitMillis } from "../runs/shutdown.js"
import { CurrentDelivery, type Delivery, type Handler } from "./delivery.js"
import type { Letter } from "./letters.js"
import * as Letters from "./letters.js"
import * as Outages from "./outages.js"
import * as Queue from "./queue.js"

/** `Returned` went back to the queue because its worker stopped. */
export type Delivered = "Succeeded" | "Failed" | "Returned"

type Attempted =
  | { readonly _tag: "Succeeded" | "Returned" }
  /** `isExcused` means that the failure says nothing about this letter, so the delivery does not count. */
  | { readonly _tag: "Failed"; readonly failure: Diagnosis; readonly isExcused: boolean }

/** Another process has the run, or only newer code can read it. */
const isForAnother = ({ reason }: Diagnosis): boolean =>
  reason === "Busy" || reason === "LostOwnership" || reason === "NewerFormat"

const settle =
  (held: Letter, attempted: Attempted, { maxDeliveries }: Queue.Terms) =>
  (letter: Letter, now: number): Letter | null => {
    const wasFiled = letter.failures > held.failures
    const rest = (next: Letter): Letter => ({
      ...next,
      state: next.deliveries >= maxDeliveries ? "Parked" : Letters.restingState(next)
    })
    const uncounted = Math.max(0, letter.deliveries - 1)
    if (attempted._tag === "Returned") return { ...Letters.due(letter, now), deliveries: uncounted }
    // What was sent during the delivery is new work, whatever became of the old.
    if (wasFiled && Json.hash(letter.payload) !== Json.hash(held.payload) && Letters.runIdOf(letter) === undefined) {
      const fresh = rest({ ...letter, deliveries: 0 })
      return (fresh.state === "Waiting" && Letters.swept(fresh, now, maxDeliveries)) || fresh
    }
    if (attempted._tag !== "Failed") return wasFiled ? rest(letter) : null
    // A run files its own failure, with its step and its checkpoint.
    const filed = wasFiled ? letter : Letters.file(letter, { id: letter.id, failure: attempted.failure })
    if (isForAnother(attempted.failure)) return { ...filed, state: "Waiting", deliveries: uncounted }
    return rest(attempted.isExcused ? { ...filed, deliveries: uncounted } : filed)
  }

const attempt = <R>(
  store: Service,
  handler: Handler<R>,
  held: Letter,
  terms: Queue.Terms
): Effect.Effect<Attempted, never, R> =>
  Effect.gen(function*() {
    const call = (delivery: Delivery) =>
      Effect.exit(Effect.provideService(Effect.suspend(() => handler.redrive(held)), CurrentDelivery, delivery))
    const exit = yield* Effect.exit(Telemetry.traceDelivery(held, Effect.flatten(call("Retry"))))
    if (Exit.isSuccess(exit)) return { _tag: "Succeeded" }
    if (Cause.isInterruptedOnly(exit.cause)) return { _tag: "Returned" }
    const isRun = Letters.runIdOf(held) !== undefined
    const letter = isRun ? yield* Effect.orElseSucceed(Queue.read(store, held.id), () => undefined) : undefined
    const failure = letter !== undefined && letter.failures > held.failures
      ? letter.failure
      : diagnoseCause(exit.cause, yield* Clock.currentTimeMillis)
    const isExcused = isForAnother(failure) || (failure.category === "Transient" &&
      (yield* Effect.orElseSucceed(Outages.noteFailure(store, held, failure), () => true)))
    if (letter !== undefined && !isExcused && letter.deliveries >= terms.maxDeliveries) yield* call("GiveUp")
    return { _tag: "Failed", failure, isExcused }
  })

/** The handler is a daemon, so that the lease lasts as long as the work does, however the worker is interrupted. */
export const deliver = <R>(
  direct: Service,
  handler: Handler<R>,
  { keeper, letter: held }: Queue.Held,
  terms: Queue.Terms
): Effect.Effect<Delivered, StoreError, R> =>
  Effect.uninterruptibleMask((restore) =>
    withTimers((timers) => {
      const patience = new Patience(direct, timers, Math.max(defaultPatienceMillis, terms.leaseMillis))
      const { store } = patience
      const over = new Flag()
      const renew = keeper.renewIfDue((expiresAt) =>
        Effect.map(
          Queue.whileHeld(store, held, (letter) => ({ ...letter, lease: { ...letter.lease!, expiresAt } })),
          ({ written }) => written
        )
      )
      const handle = Effect.gen(function*() {
        const fiber = yield* startDaemon(attempt(store, handler, held, terms), () => over.raise())
        yield* over.raised
        return Exit.getOrElse(yield* Fiber.interrupt(fiber), (): Attempted => ({ _tag: "Returned" }))
      })
      const onLoss = (): void => {
        patience.hurry(defaultPatienceMillis)
        over.raise()
      }
      const whole = Effect.gen(function*() {
        const attempted = yield* keeper.during(handle, renew, onLoss)
        yield* Queue.announce(store, yield* Queue.whileHeld(store, held, settle(held, attempted, terms)))
        if (attempted._tag === "Succeeded") yield* Effect.ignore(Outages.noteSuccess(store, held))
        return attempted._tag
      }).pipe(Effect.tapError(() => Effect.sync(() => Lease.abandon(store, held.id, held.lease!))))

      return Effect.flatMap(
        Effect.forkDaemon(whole),
        (fiber) =>
          Effect.onInterrupt(restore(Effect.flatten(Fiber.await(fiber))), () =>
            Effect.suspend(() => {
              patience.hurry(storeLimitMillis)
              over.raise()
              return Fiber.await(fiber)
            }))
      )
    })
  )

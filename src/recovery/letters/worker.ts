/** A worker's lanes for one task. They take due letters, and the runs that are due without one. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { patientStore } from "../../store/Patience.js"
import * as Records from "../../store/records.js"
import { type Entry, type Service, Store, type StoreError } from "../../store/Store.js"
import { diagnoseCause, type Diagnosis } from "../internal/diagnosis.js"
import { dueWork, hostOf } from "../internal/Host.js"
import { fileInstead } from "../runs/abandoned.js"
import * as Heads from "../runs/heads.js"
import * as Unfinished from "../runs/unfinished.js"
import { CurrentDelivery, type Handler } from "./delivery.js"
import { type Job, type Pass, runLanes, type Until } from "./lanes.js"
import * as Letters from "./letters.js"
import * as Queue from "./queue.js"
import { deliver } from "./redrive.js"
import { makePauseCheck } from "./workers.js"

export interface Settings extends Queue.Terms {
  readonly letterLanes: number
  readonly runLanes: number
  readonly pollMillis: number
}

/** A record in a newer format is passed over here, and reported by the sweep. */
const skipNewer = <A, R>(
  self: Effect.Effect<A | undefined, StoreError, R>
): Effect.Effect<A | undefined, StoreError, R> =>
  Effect.catchAll(self, (error) => error.reason === "NewerFormat" ? Effect.succeed(undefined) : error)

const markerPageSize = 512

const dueLetters = <R>(handler: Handler<R>, terms: Queue.Terms): Pass<R | Store> => (lane) =>
  Effect.gen(function*() {
    const [direct, store] = [yield* Store, yield* patientStore]
    const take = (marker: Entry) =>
      Effect.map(
        skipNewer(Queue.claim(store, marker, terms)),
        (held) => held && Effect.ensuring(deliver(direct, handler, held, terms), Effect.sync(() => held.endTurn?.()))
      )
    const isPaused = makePauseCheck(store, handler.name)
    const space = Queue.markerSpace(handler.name)
    for (let after: string | undefined;;) {
      const page = yield* store.list(space, { after, limit: markerPageSize })
      for (const marker of page) {
        if (yield* isPaused) return
        yield* lane(Effect.flatMap(isPaused, (paused) => paused ? Effect.succeed(undefined) : take(marker)))
      }
      if (page.length < markerPageSize) return
      after = page.at(-1)!.key
    }
  })

/** What the handler is shown of a run that has no letter. */
const resumption = (at: number, runId: string): Diagnosis => ({
  category: "Transient",
  reason: "Abandoned",
  message: "The run is due to resume.",
  fingerprint: "0000000000000000",
  at,
  runId
})

const resume = <R>(store: Service, handler: Handler<R>, entry: Records.Opened<Unfinished.Reminder>): Job<R> =>
  Effect.gen(function*() {
    const opened = yield* Unfinished.inspect(store, entry)
    const head = Records.intact(opened)
    if (head === undefined) return "Skipped"
    const letter = Letters.file(undefined, Heads.draftOf(head, resumption(yield* Clock.currentTimeMillis, head.runId)))
    const exit = yield* Effect.exit(
      Effect.provideService(Effect.suspend(() => handler.redrive(letter)), CurrentDelivery, "Resume")
    )
    if (Exit.isFailure(exit) && Cause.isInterruptedOnly(exit.cause)) return "Returned"
    // Whoever takes a run moves its entry, and then there is nothing left to tidy.
    if (Exit.isSuccess(exit) && Option.isNone(yield* store.get(entry))) return "Succeeded"
    const after = yield* Unfinished.inspect(store, entry)
    if (Exit.isSuccess(exit) && after?.value !== opened!.value) return "Succeeded"
    const failure = Exit.isSuccess(exit)
      ? letter.failure
      : diagnoseCause(exit.cause, yield* Clock.currentTimeMillis, { runId: head.runId })
    if (failure.reason === "Busy" || failure.reason === "NewerFormat") return "Skipped"
    // The handler did not get as far as taking the run, which would otherwise be due at every poll.
    if (after?.value === opened!.value) yield* fileInstead(store, entry, after, failure)
    return "Failed"
  })

const pageSize = 32

/** Submitted runs come in bursts, so a worker that has just had one looks again this soon. */
const minPollMillis = 100

const dueRuns = <R>(handler: Handler<R>): Pass<R | Store> => {
  const prefix = Unfinished.prefixOf(handler.name)
  const inFlight = new Set<string>()
  return (lane) =>
    Effect.gen(function*() {
      const store = yield* patientStore
      const end = Unfinished.keyAfter(handler.name, yield* Clock.currentTimeMillis)
      const isPaused = makePauseCheck(store, handler.name)
      for (let after = prefix;;) {
        const page = (yield* store.list(Unfinished.space, { after, limit: pageSize })).filter(({ key }) => key < end)
        for (const entry of page) {
          const runKey = Unfinished.runKeyOf(entry)
          if (inFlight.has(runKey)) continue
          if (yield* isPaused) return
          const job = patientStore.pipe(
            Effect.flatMap((own) =>
              Effect.flatMap(Records.open(Unfinished.Reminder, entry), (opened) => resume(own, handler, opened))
            ),
            skipNewer,
            Effect.map((delivered) => delivered ?? "Skipped" as const),
            Effect.ensuring(Effect.sync(() => inFlight.delete(runKey)))
          )
          yield* lane(Effect.map(isPaused, (paused) => paused ? undefined : inFlight.add(runKey) && job))
        }
        if (page.length < pageSize) return
        after = page.at(-1)!.key
      }
    })
}

/** Works on one task, and yields how its deliveries ended. */
export const work = <R>(
  handler: Handler<R>,
  settings: Settings,
  until: Until
): Effect.Effect<ReadonlyArray<{ readonly succeeded: number; readonly failed: number }>, StoreError, R | Store> =>
  Effect.flatMap(Store, (store) => {
    const pace = {
      until,
      pollMillis: settings.pollMillis,
      onNews: (wake: () => void) => hostOf(store).listen(dueWork, wake)
    }
    return Effect.all([
      runLanes(dueLetters(handler, settings), settings.letterLanes, pace),
      runLanes(dueRuns(handler), settings.runLanes, { ...pace, minPollMillis })
    ], { concurrency: 2 })
  })

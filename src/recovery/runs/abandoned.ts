/** The sweep's pass over the unfinished runs. It files a letter for each that nobody would otherwise resume. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { diagnose, type Diagnosis } from "../internal/diagnosis.js"
import { runError } from "../internal/errors.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import * as Heads from "./heads.js"
import * as Unfinished from "./unfinished.js"

/** Puts a letter in the place of a run's entry in the index. A letter that is there already stays as it is. */
export const fileInstead = (
  store: Service,
  entry: Records.Opened<Unfinished.Reminder>,
  opened: Records.Opened<Heads.Head>,
  failure: Diagnosis
): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const head = Records.intact(opened)!
    // Only its parent may resume a child, so the letter names no task and is parked.
    const draft = Heads.draftOf(head.parent === undefined ? head : { ...head, task: undefined }, failure)
    yield* Queue.change(
      store,
      draft.id,
      (letter) => Effect.succeed(letter ? undefined : Letters.file(undefined, draft))
    )
    yield* Records.remove(store, entry, opened)
  })

/** The time that the caller of a bare run has to come back for it, since no worker can. */
const callerMillis = 60_000

/** `tasks` are those whose runs this process resumes by itself. Yields how many records were in a newer format. */
export const fileAbandoned = (store: Service, tasks: ReadonlySet<string>): Effect.Effect<number, StoreError> =>
  Effect.zipRight(
    Unfinished.backfill(store),
    Records.forEach(store, Unfinished.Reminder, Unfinished.space, (entry) =>
      Effect.gen(function*() {
        const opened = yield* Unfinished.inspect(store, entry)
        const head = Records.intact(opened)
        if (opened === undefined || head === undefined) return
        const { parent, runId, status, task } = head
        const now = yield* Clock.currentTimeMillis
        const dueAt = Records.intact(entry)?.at ?? 0
        if (parent !== undefined) {
          const above = Records.intact(yield* Heads.read(store, parent))
          if (above !== undefined && !Heads.hasEnded(above)) return
        } else if (
          task === undefined
            ? status !== "Running" && now < dueAt + callerMillis
            : tasks.has(task) || status !== "Running"
        ) {
          // The entry of a run whose owner is known to be dead, or that missed its signal, is not due yet.
          if (dueAt <= now) return
          yield* Unfinished.add(store, Unfinished.entryOf(head, now))
          return yield* Records.remove(store, entry, opened)
        }
        const problem = head.waiting
          ? "has waited long enough, and no worker can resume it. Execute it again."
          : `was left unfinished when its process ${status === "Running" ? "died" : "shut down"}.`
        yield* fileInstead(
          store,
          entry,
          opened,
          diagnose(runError("Abandoned", runId, undefined, problem), now, { runId })
        )
      }))
  )

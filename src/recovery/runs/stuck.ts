/** Finds the runs whose owner is alive but gets nowhere. A renewed lease shows only that the process is there. */
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { count, roughly } from "../../util/words.js"
import * as Incidents from "../internal/incidents.js"
import * as Lease from "../internal/lease.js"
import * as Heads from "./heads.js"
import { readSteps } from "./steps.js"
import * as Unfinished from "./unfinished.js"

const defaultStuckMillis = 3_600_000

export interface Stuck {
  /** When a step last began or ended. */
  readonly since: number
  /** Absent if the run is between steps. */
  readonly step: string | undefined
}

/** A run that is in a child or in a wait is not stuck itself. A child is judged as a run of its own. */
export const stuckOf = (store: Service, head: Heads.Head, now: number): Effect.Effect<Stuck | undefined, StoreError> =>
  Effect.gen(function*() {
    const { lease, runId, status, stuckAfterMillis = defaultStuckMillis } = head
    if (status !== "Running" || now - lease.takenAt < stuckAfterMillis) return undefined
    if (!(yield* Lease.isLive(store, runId, lease, now))) return undefined
    const steps = yield* readSteps(store, runId)
    const since = steps.reduce(
      (last, { endedAt = 0, startedAt = 0 }) => Math.max(last, startedAt, endedAt),
      lease.takenAt
    )
    if (now - since < stuckAfterMillis) return undefined
    const open = steps.filter(({ endedAt, pinned, state }) => state !== "Done" && endedAt === undefined && !pinned)
    const outer = new Set(open.map(({ parent }) => parent))
    const [working] = open
      .filter(({ name, startedAt = Infinity, state }) =>
        state === "Started" && startedAt >= lease.takenAt && !outer.has(name)
      )
      .sort((a, b) => (b.startedAt ?? 0) - (a.startedAt ?? 0))
    return working === undefined && open.some(({ kind }) => kind !== undefined)
      ? undefined
      : { since, step: working?.name }
  })

export const describe = ({ since, step }: Stuck, now: number): string =>
  `${step === undefined ? "between steps" : `in the step ${JSON.stringify(step.slice(0, 80))}`} for ${
    roughly(now - since)
  }`

const subjectPrefix = "stuck runs"

export const isAboutStuckRuns = ({ kind, subject }: Incidents.Topic): boolean =>
  kind === "QueueAge" && subject.startsWith(subjectPrefix)

/** Keeps one incident open for each task that has stuck runs, and yields how many runs are stuck. */
export const alertStuck = (store: Service, now: number): Effect.Effect<number, StoreError> =>
  Effect.gen(function*() {
    const bySubject = new Map<string, Map<string, Stuck>>()
    yield* Records.forEach(store, Unfinished.Reminder, Unfinished.space, (entry) =>
      Effect.gen(function*() {
        const reminder = Records.intact(entry)
        // The entry of a running run is never further ahead than the longest lease.
        if (reminder === undefined || reminder.at > now + Lease.maxMillis) return
        const head = Records.intact(yield* Heads.read(store, reminder.runId))
        const stuck = head && (yield* stuckOf(store, head, now))
        if (stuck === undefined) return
        const subject = head!.task === undefined ? subjectPrefix : `${subjectPrefix} of ${head!.task}`
        bySubject.set(subject, (bySubject.get(subject) ?? new Map()).set(reminder.runId, stuck))
      }))
    let total = 0
    for (const [subject, runs] of bySubject) {
      const [runId, stuck] = [...runs].reduce((oldest, each) => each[1].since < oldest[1].since ? each : oldest)
      const message =
        `${count(runs.size, "run")}${subject.slice(subjectPrefix.length)} ${runs.size === 1 ? "is" : "are"} ` +
        `stuck. Run ${JSON.stringify(runId.slice(0, 80))} has been ${describe(stuck, now)}.`
      yield* Incidents.observe(store, { kind: "QueueAge", subject }, { severity: "Ticket", message })
      total += runs.size
    }
    for (const subject of yield* Incidents.subjects(store, "QueueAge")) {
      const topic = { kind: "QueueAge", subject } as const
      if (isAboutStuckRuns(topic) && !bySubject.has(subject)) yield* Incidents.observe(store, topic, undefined)
    }
    return total
  })

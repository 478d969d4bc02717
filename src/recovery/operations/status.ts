/** The whole store on one screen, and what in it needs a person. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Tally } from "../../store/Catalog.js"
import { partsOfRank } from "../../store/labels.js"
import * as Records from "../../store/records.js"
import { type Service, Store, type StoreError } from "../../store/Store.js"
import { count, roughly } from "../../util/words.js"
import * as ErrorBudget from "../ErrorBudget.js"
import * as Notices from "../fleet/notice.js"
import * as Incidents from "../internal/incidents.js"
import * as Workers from "../letters/workers.js"
import * as Stuck from "../runs/stuck.js"
import * as Unfinished from "../runs/unfinished.js"
import { asksForReview } from "./inbox.js"
import { groups } from "./letters.js"
import type { Hold, LetterGroup, Problem, RunRow, Status, Task } from "./models.js"
import { rowOf } from "./runs.js"
import { all, type Sources } from "./sources.js"

export const holds = (store: Service): Effect.Effect<Array<Hold>, StoreError> =>
  Effect.zipWith(
    Records.readAll(store, Notices.Notice, Notices.space),
    Clock.currentTimeMillis,
    (found, now) =>
      found.flatMap((opened) => Records.intact(opened) ?? []).filter(({ until }) => until > now)
        .map(({ provider, reason, since, until }) => ({ provider, reason, since, until }))
  )

/** Sums tallies by their first name, which is a state. */
const byState = (tallies: ReadonlyArray<Pick<Tally, "names" | "count">>): Record<string, number> => {
  const sums: Record<string, number> = {}
  for (const { count, names: [state = ""] } of tallies) sums[state] = (sums[state] ?? 0) + count
  return sums
}

const quoted = (name: string): string => JSON.stringify(name.length > 80 ? `${name.slice(0, 80)}…` : name)

const ofTask = (task: string | undefined): string => task === undefined ? "" : ` of ${quoted(task)}`

/** One problem for each task and kind, which names the oldest run. */
const runProblems = (rows: ReadonlyArray<RunRow>, now: number): Array<Problem> => {
  const found = new Map<string, { readonly row: RunRow; readonly since: number; readonly total: number }>()
  for (const row of rows.filter(({ state }) => state !== "Running")) {
    const [key, since] = [JSON.stringify([row.state, row.task]), row.stuck?.since ?? row.updatedAt]
    const was = found.get(key)
    found.set(key, { ...was !== undefined && was.since <= since ? was : { row, since }, total: (was?.total ?? 0) + 1 })
  }
  return [...found.values()].flatMap(({ row: { runId, state, stuck, task }, since, total }): Array<Problem> => {
    const subject = `Run ${quoted(runId)}${ofTask(task)}`
    const others = total > 1 ? ` The same goes for ${count(total - 1, "other run")}.` : ""
    const place = { since, task, runId }
    if (stuck) {
      return [{ kind: "Stuck", message: `${subject} has been ${Stuck.describe(stuck, now)}.${others}`, ...place }]
    }
    return state === "Abandoned"
      ? [{ kind: "Abandoned", message: `${subject} lost its process, and nothing has resumed it.${others}`, ...place }]
      : []
  })
}

const groupProblem = ({ failure, fingerprint, firstAt, parked, task }: LetterGroup): Problem => {
  const isReview = asksForReview(failure.reason)
  const [isOne, step] = [parked === 1, failure.step === undefined ? "" : ` of the step ${quoted(failure.step)}`]
  const message = isReview
    ? `${count(parked, "run")}${ofTask(task)} ${isOne ? "waits" : "wait"} for a review${step}.`
    : `${count(parked, "dead letter")}${ofTask(task)} ${isOne ? "is" : "are"} parked. ${failure.message.slice(0, 300)}`
  return { kind: isReview ? "Review" : "Parked", message, since: firstAt || undefined, task, fingerprint }
}

/** Work that has been due for this long, although its task has a worker, is a problem. */
const backlogMillis = 15 * 60_000

/** When the oldest of a task's runs that need a worker fell due, if any has. */
const dueSince = (store: Service, { name, runs }: Task, tallies: ReadonlyArray<Tally>, now: number) =>
  Effect.gen(function*() {
    const times = tallies.flatMap(({ first, names: [state, task] }) =>
      task === name && (state === "Queued" || state === "Cancelling") ? [partsOfRank(first).time] : []
    )
    if (times.length > 0) return Math.min(...times)
    if (!runs.Waiting && !runs.Sleeping) return undefined
    const entries = yield* store.list(Unfinished.space, { after: Unfinished.prefixOf(name), limit: 20 })
    for (const entry of entries.filter(({ key }) => key < Unfinished.keyAfter(name, now))) {
      const at = yield* Unfinished.waitEndedAt(store, entry, now)
      if (at !== undefined) return at
    }
    return undefined
  })

const taskProblems = (
  { letters, name, paused, runs, workers }: Task,
  since: number | undefined,
  now: number
): Array<Problem> => {
  const pending = (letters.Waiting ?? 0) + (letters.Due ?? 0) + (letters.Leased ?? 0)
  if (paused !== undefined) return []
  if (workers.length > 0) {
    if (since === undefined || now - since < backlogMillis) return []
    const message = `The workers of ${quoted(name)} are behind: its oldest run has been due for ${
      roughly(now - since)
    }.`
    return [{ kind: "Backlog", message, since, task: name }]
  }
  const work = [
    ...since === undefined ? [] : [runs.Queued ? count(runs.Queued, "queued run") : "a run that is due"],
    ...pending > 0 ? [count(pending, "dead letter")] : []
  ]
  const message = `No worker is running for ${quoted(name)}, which has ${work.join(" and ")}.`
  return work.length === 0 ? [] : [{ kind: "NoWorker", message, since, task: name }]
}

export const status = ({ letters, runs, store }: Sources): Effect.Effect<Status, StoreError> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    const read = yield* Effect.all(
      {
        runs,
        letters,
        workers: Workers.living(store),
        pauses: Workers.pauses(store),
        holds: holds(store),
        incidents: Incidents.unresolved(store),
        budgets: Effect.either(Effect.provideService(ErrorBudget.status, Store, store))
      },
      { concurrency: "unbounded" }
    )
    const running = yield* read.runs.page({ where: ([state]) => state === "Running", order: "Oldest", limit: all })
    const rows = yield* Effect.forEach(running.records, (opened) => rowOf(store, opened), { concurrency: 8 })
    const runTallies = [
      ...read.runs.tallies.filter(({ names: [state] }) => state !== "Running"),
      ...rows.map(({ state, task }) => ({ names: [state, task], count: 1 }))
    ]
    const names = new Set([
      ...[...runTallies, ...read.letters.tallies].flatMap(({ names: [, task] }) => task ?? []),
      ...read.workers.flatMap(({ tasks }) => tasks),
      ...read.pauses.map(({ task }) => task)
    ])
    const tasks = [...names].sort().map((name): Task => {
      const pause = read.pauses.find(({ task }) => task === name)
      return {
        name,
        workers: read.workers.flatMap(({ process, tasks }) => tasks.includes(name) ? [process] : []),
        paused: pause && { at: pause.at, by: pause.by },
        runs: byState(runTallies.filter(({ names }) => names[1] === name)),
        letters: byState(read.letters.tallies.filter(({ names }) => names[1] === name))
      }
    })
    const budgets = Either.getOrElse(read.budgets, () => [])
    const damaged = byState(runTallies).Damaged
    const problems: Array<Problem> = [
      ...runProblems(rows, now),
      ...(yield* Effect.forEach(
        tasks,
        (task) => Effect.map(dueSince(store, task, read.runs.tallies, now), (since) => taskProblems(task, since, now)),
        { concurrency: 8 }
      )).flat(),
      ...(yield* groups(store, read.letters, ([state]) => state === "Parked")).map(groupProblem),
      ...damaged
        ? [{ kind: "Damaged", message: `The store holds ${count(damaged, "damaged run")}.`, since: undefined } as const]
        : [],
      ...Either.isLeft(read.budgets)
        ? [{ kind: "Damaged", message: read.budgets.left.message, since: undefined } as const]
        : [],
      ...budgets.filter(({ frozen }) => frozen).map(({ dependency }): Problem => ({
        kind: "Budget",
        message: `${quoted(dependency)} has no error budget left, so deploys are frozen.`,
        since: read.incidents.find(({ kind, subject }) => kind === "BudgetEmpty" && subject === dependency)?.openedAt
      })),
      // The other incidents repeat what is found above, and stay open until the next sweep.
      ...read.incidents
        .filter((each) => each.kind !== "LettersParked" && each.kind !== "BudgetEmpty" && !Stuck.isAboutStuckRuns(each))
        .map(({ message, openedAt }): Problem => ({ kind: "Incident", message, since: openedAt }))
    ]
    return {
      at: now,
      healthy: problems.length === 0,
      problems: problems.sort((a, b) => (a.since ?? now) - (b.since ?? now)),
      runs: byState(runTallies),
      letters: byState(read.letters.tallies),
      reviews: byState(read.letters.tallies.filter(({ names }) => asksForReview(names[3]))).Parked ?? 0,
      tasks,
      holds: read.holds,
      budgets,
      incidents: read.incidents
    }
  })

/** Lists of runs, and one run with its timeline. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Labels from "../../store/labels.js"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import * as Heads from "../runs/heads.js"
import * as Inputs from "../runs/inputs.js"
import { childIdOf, readSteps, type StepRecord } from "../runs/steps.js"
import { stuckOf } from "../runs/stuck.js"
import { detail, summarize } from "../runs/summary.js"
import * as Damaged from "./damaged.js"
import { approvalsOf, reviewOf } from "./inbox.js"
import { type Page, type RunDetails, type RunFilter, type RunRow, type State, states, type Step } from "./models.js"
import { all, fits, pagingOf, preview, type Sources } from "./sources.js"

export const rowOf = (store: Service, opened: Records.Opened<Heads.Head>): Effect.Effect<RunRow, StoreError> =>
  Effect.gen(function*() {
    const [summary, head] = [yield* summarize(store, opened), Records.intact(opened)]
    if (head === undefined) return { ...summary, state: "Damaged" }
    if (head.status !== "Running") return { ...summary, state: Heads.stateOf(head) }
    const { expiresAt, process, takenAt } = head.lease
    const stuck = yield* stuckOf(store, head, yield* Clock.currentTimeMillis)
    const state = summary.status === "Abandoned" ? "Abandoned" : stuck ? "Stuck" : "Running"
    return { ...summary, state, owner: { process, since: takenAt, until: expiresAt }, ...stuck && { stuck } }
  })

/** These are all stored as Running, and told apart by the lease and the steps. */
const whileRunning: ReadonlyArray<State> = ["Running", "Stuck", "Abandoned"]

export const list = ({ runs, store }: Sources, filter: RunFilter): Effect.Effect<Page<RunRow>, StoreError> =>
  Effect.gen(function*() {
    const { state, task } = check.known("The filter", filter, ["state", "task", "limit", "after"])
    const { after, limit } = pagingOf(filter)
    if (state !== undefined) check.oneOf("state", state, states)
    const isDerived = state !== undefined && whileRunning.includes(state)
    const stored = isDerived ? "Running" : state
    const { next, records } = yield* (yield* runs).page({
      where: (names) => fits<string>(stored, names[0]) && fits(task, names[1]),
      order: "Newest",
      after,
      limit: isDerived ? all : limit
    })
    const rows = yield* Effect.forEach(records, (opened) => rowOf(store, opened), { concurrency: 8 })
    if (!isDerived) return { items: rows, next }
    const kept = rows.flatMap((row, index) =>
      row.state === state || (state === "Running" && row.state === "Stuck") ? [{ row, key: records[index]!.key }] : []
    )
    const last = kept.length > limit ? kept[limit - 1]! : undefined
    return {
      items: kept.slice(0, limit).map(({ row }) => row),
      next: last && Labels.stamp(last.row.updatedAt) + last.key
    }
  })

const stateOfStep = (record: StepRecord, run: RunRow): Step["state"] => {
  const { endedAt, kind, name, pinned, startedAt = Infinity, state, unsafe } = record
  const isAtWork = run.owner !== undefined && run.state !== "Abandoned"
  if (state === "Done") return "Done"
  if (pinned !== undefined) return "Failed"
  if (kind === "Wait") return isAtWork || run.waiting ? "Waiting" : "NoEffect"
  if (state === "Started" && isAtWork && startedAt >= run.owner!.since && endedAt === undefined) return "Running"
  if (run.failure?.step === name && !(unsafe && state === "Started")) return "Failed"
  return state === "Started" ? "Unknown" : "NoEffect"
}

const stateOfChild = (head: Heads.Head | undefined, run: RunRow): Step["state"] => {
  const state = head && Heads.stateOf(head)
  if (state === "Finished") return "Done"
  if (state === "Running" || state === "Failed") return state
  return run.waiting ? "Waiting" : "Unknown"
}

const stepOf = (store: Service, record: StepRecord, run: RunRow): Effect.Effect<Step, StoreError> =>
  Effect.gen(function*() {
    const runId = childIdOf(record)
    const child = runId === undefined ? undefined : Records.intact(yield* Heads.read(store, runId))
    const state = runId === undefined ? stateOfStep(record, run) : stateOfChild(child, run)
    return {
      name: record.name ?? "(damaged)",
      kind: record.kind ?? "Step",
      state,
      startedAt: record.startedAt,
      endedAt: state === "Waiting" || state === "Running"
        ? undefined
        : record.endedAt ?? (state === "Failed" && run.failure?.step === record.name ? run.failure?.at : undefined),
      parent: record.parent,
      runId,
      idempotencyKey: record.key,
      result: record.state === "Done" ? preview(record.result) : undefined
    }
  })

const orderOf = (record: StepRecord): number => record.state === "Done" ? record.index : all

export const get = ({ store }: Sources, runId: string): Effect.Effect<Option.Option<RunDetails>, StoreError> =>
  Effect.gen(function*() {
    const opened = (yield* Heads.read(store, runId)) ?? (yield* Damaged.find(store, runId))
    if (opened === undefined) return Option.none()
    const [head, row] = [Records.intact(opened), yield* rowOf(store, opened)]
    const records = (yield* readSteps(store, runId))
      .sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0) || orderOf(a) - orderOf(b))
    return Option.some({
      ...row,
      ...yield* detail(store, opened, runId, records),
      input: head && preview(yield* Inputs.read(store, head)),
      timeline: yield* Effect.forEach(records, (record) => stepOf(store, record, row), { concurrency: 8 }),
      approvals: head ? yield* approvalsOf(store, head) : [],
      review: row.letter !== undefined || row.parent !== undefined ? reviewOf(row.failure, row.task) : undefined
    })
  })

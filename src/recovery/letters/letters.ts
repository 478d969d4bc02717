/** A dead letter and the pure rules of its life: Waiting, Due, Leased, and Parked when only a person can help. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Label } from "../../store/labels.js"
import * as Records from "../../store/records.js"
import { at } from "../../util/read.js"
import { diagnose, Diagnosis, inGroup } from "../internal/diagnosis.js"
import { Corruption } from "../internal/errors.js"
import { Lease } from "../internal/lease.js"

export const space = "letters"

export const idOf = (...names: ReadonlyArray<string>): string => Records.digest(...names).slice(0, 20)

export const runLetterId = (runId: string): string => idOf("run", runId)

export const State = Schema.Literal("Waiting", "Due", "Leased", "Parked")

/** How far a run had come. */
export const Progress = Schema.Struct({
  /** The number of saved steps, which is also the index of the next one. */
  steps: Schema.Number,
  /** The names of the last 100 saved steps. */
  recent: Schema.Array(Schema.String),
  /** `sha256:…` over the name and result of every saved step, in order. */
  stateHash: Schema.String
})

export type Progress = typeof Progress.Type

/**
 * A task that failed, with what it takes to understand it and to do it again.
 *
 * @since 0.1.0
 * @category models
 */
export const Letter = Schema.Struct({
  id: Schema.String,
  /** The handler that can do the task again. A letter with none can only be parked. */
  task: Schema.optional(Schema.String),
  payload: Schema.optional(Schema.Unknown),
  state: State,
  /** The latest failure. Its fingerprint is the letter's group. */
  failure: Diagnosis,
  /** Up to 9 failures before that, oldest first. */
  earlier: Schema.Array(Diagnosis),
  /** Every failure, kept or not. */
  failures: Schema.Number,
  checkpoint: Schema.optional(Progress),
  /** Times that a worker took it, since it was filed, its run last advanced or a person retried it. An outage's do not count. */
  deliveries: Schema.Number,
  createdAt: Schema.Number,
  dueAt: Schema.optional(Schema.Number),
  /** The present lease, or the last one. */
  lease: Schema.optional(Lease)
})

/**
 * A task that failed, with what it takes to understand it and to do it again.
 *
 * @since 0.1.0
 * @category models
 */
export type Letter = typeof Letter.Type

export type Draft = Pick<Letter, "id" | "task" | "payload" | "failure" | "checkpoint">

/** The id of the run that filed a letter, if one did. */
export const runIdOf = ({ id, payload }: Letter): string | undefined => {
  const runId = at(payload, "runId")
  return typeof runId === "string" && runLetterId(runId) === id ? runId : undefined
}

/** A damaged letter stands in the queue as a parked one that holds the remains, so it is seen and not dropped. */
export const from = (opened: Records.Opened<Letter>, now: number): Letter =>
  Either.getOrElse(opened.record, (problem) => {
    const message = `The dead letter is damaged: ${problem}. Its payload here is the text that was found.`
    const failure = diagnose(new Corruption({ reason: "DamagedRecord", message }), now)
    return file(undefined, { id: opened.key, payload: opened.value, failure })
  })

/** Where a letter waits after a failure: for the sweep if the same task can succeed later, else for a person. */
export const restingState = ({ failure, task }: Pick<Letter, "failure" | "task">): "Waiting" | "Parked" =>
  task === undefined || failure.category === "Permanent" ? "Parked" : "Waiting"

/** Adds a failure to a letter, or starts one. A worker's lease is left for that worker to end. */
export const file = (was: Letter | undefined, draft: Draft): Letter => ({
  ...(was ?? { deliveries: 0, createdAt: draft.failure.at }),
  ...draft,
  failure: inGroup(draft.failure, draft.task ?? was?.task),
  ...(draft.checkpoint?.steps ?? 0) > (was?.checkpoint?.steps ?? 0) && { deliveries: 0 },
  state: was?.state === "Leased" ? "Leased" : restingState(draft),
  earlier: was === undefined ? [] : [...was.earlier, was.failure].slice(-9),
  failures: (was?.failures ?? 0) + 1
})

export const due = (letter: Letter, now: number): Letter => ({ ...letter, state: "Due", dueAt: now })

/** Makes a letter due, with its deliveries counted afresh. Undefined if it has no task, or a worker has it. */
export const retried = (letter: Letter, now: number): Letter | undefined =>
  letter.task === undefined || letter.state === "Leased" ? undefined : { ...due(letter, now), deliveries: 0 }

export const labelOf = ({ createdAt, failure, state, task }: Letter): Label => ({
  time: createdAt,
  names: [state, task, failure.fingerprint, failure.reason]
})

export const isQueued = (letter: Letter): boolean => letter.state === "Due" || letter.state === "Leased"

/** What a sweep does with a waiting letter. A stated wait is kept, however many sweeps it spans. */
export const swept = (letter: Letter, now: number, maxDeliveries: number): Letter | undefined =>
  letter.deliveries >= maxDeliveries
    ? { ...letter, state: "Parked" }
    : now >= letter.failure.at + (letter.failure.retryAfterMillis ?? 0)
    ? due(letter, now)
    : undefined

/**
 * The letters of one task that share a fingerprint.
 *
 * @since 0.1.0
 * @category models
 */
export interface Group {
  readonly task?: string | undefined
  readonly fingerprint: string
  readonly count: number
  readonly parked: number
  readonly firstAt: number
  readonly lastAt: number
  /** The most recent failure. */
  readonly failure: Diagnosis
  /** Up to 20 letter ids. */
  readonly examples: ReadonlyArray<string>
}

export const addToGroup = (groups: Map<string, Group>, { createdAt, failure, id, state, task }: Letter): void => {
  // Release 0.1.0 gave the letters of different tasks the same fingerprint.
  const key = `${failure.fingerprint} ${task ?? ""}`
  const was = groups.get(key)
  groups.set(key, {
    task,
    fingerprint: failure.fingerprint,
    count: (was?.count ?? 0) + 1,
    parked: (was?.parked ?? 0) + (state === "Parked" ? 1 : 0),
    firstAt: Math.min(was?.firstAt ?? Infinity, createdAt),
    lastAt: Math.max(was?.lastAt ?? 0, failure.at),
    failure: was !== undefined && was.lastAt > failure.at ? was.failure : failure,
    examples: [...was?.examples ?? [], id].slice(0, 20)
  })
}

/** Puts right what a provider rejects, one thing after another, and remembers it for that model. */
import type { Failure } from "../../failure/Failure.js"
import type { Correction as Outcome } from "../../policy/engine/target.js"
import { shortDigest } from "../../util/digest.js"
import { keepRecent } from "../../util/recent.js"
import type { Correction, Prepared } from "./correction.js"
import { diagnose } from "./diagnose.js"

const maxModels = 1000
const maxLessons = 64

/** A vendor may lift a restriction, so a correction is put to the test again after this long. */
const rememberMillis = 60 * 60_000

interface Lesson {
  readonly correction: Correction
  readonly until: number
}

/** What one provider's models have rejected. */
export type Lessons = Map<string, ReadonlyArray<Lesson>>

export const digestOf = (schema: unknown): string => shortDigest([JSON.stringify(schema) ?? ""])

export interface Rejected {
  /** With no echo of the prompt in its message. */
  readonly failure: Failure
  readonly schema: unknown
  /** Prepares the same request with other corrections. */
  readonly prepare: (corrections: ReadonlyArray<Correction>) => Prepared<unknown>
  readonly now: number
}

/** One call's corrections on one provider. */
export class Corrector {
  private own: ReadonlyArray<Correction> = []
  private sent: ReadonlyArray<Correction> = []
  private last: { readonly correction: Correction; readonly message: string } | undefined
  private readonly lessons: Lessons
  private readonly model: string

  /** `model` must tell apart whatever else a call chooses that can change what is accepted. */
  constructor(lessons: Lessons, model: string) {
    this.lessons = lessons
    this.model = model
  }

  /** Whether this call has had a rejection put right. */
  get hasCorrected(): boolean {
    return this.own.length > 0
  }

  /** The corrections for an attempt that starts now. */
  begin(now: number): ReadonlyArray<Correction> {
    const known = this.recall(now).map(({ correction }) => correction)
    return this.sent = known.length === 0 ? this.own : [...new Set([...known, ...this.own])]
  }

  /** Takes the first proposal that changes what was sent. */
  correct({ failure, now, prepare, schema }: Rejected): Outcome {
    // The same rejection again shows that the last correction was not what the model wanted.
    if (this.last?.message === failure.message) {
      const { correction: useless } = this.last
      this.remember(this.recall(now).filter(({ correction }) => correction !== useless))
    }
    const { isOurs, proposals } = diagnose(failure, digestOf(schema))
    const payloadWith = (...more: Array<Correction>): string => JSON.stringify(prepare([...this.sent, ...more]).payload)
    const before = proposals.length === 0 ? undefined : payloadWith()
    const chosen = proposals.find(({ correction }) => payloadWith(correction) !== before)
    if (chosen === undefined) return isOurs ? "MoveOn" : "Uncorrected"
    const { correction, lasts } = chosen
    this.own = [...this.own, correction]
    this.last = { correction, message: failure.message }
    if (lasts) {
      const others = this.recall(now).filter((known) => JSON.stringify(known.correction) !== JSON.stringify(correction))
      this.remember([...others, { correction, until: now + rememberMillis }].slice(-maxLessons))
    }
    return "Corrected"
  }

  private recall(now: number): ReadonlyArray<Lesson> {
    return this.lessons.get(this.model)?.filter(({ until }) => until > now) ?? []
  }

  private remember(lessons: ReadonlyArray<Lesson>): void {
    keepRecent(this.lessons, this.model, lessons, maxModels)
  }
}

/** Whether the corrections ask for this schema in words. */
export const asksInWords = (corrections: ReadonlyArray<Correction>, schema: unknown): boolean => {
  let own: string | undefined
  return corrections.some((correction) =>
    correction._tag === "SchemaInWords" &&
    (correction.digest === undefined || correction.digest === (own ??= digestOf(schema)))
  )
}

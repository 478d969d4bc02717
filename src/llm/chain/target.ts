/** One provider's part in one model call: its requests, and the checks, repairs and corrections between them. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Target } from "../../policy/engine/target.js"
import { type Answer, type Flaw, judge, textOf } from "../output/judge.js"
import { type Complaint, repair } from "../output/repair.js"
import type { Delta, Sample } from "../providers/backend.js"
import type { Request } from "../providers/request.js"
import { Access } from "./Access.js"
import type { Chosen } from "./callOptions.js"
import type { Job } from "./job.js"
import type { Member } from "./members.js"
import type { Options } from "./options.js"
import { textsOf, withoutPrompt } from "./privacy.js"

/** Where a stream's content goes. */
export interface Outlet {
  /** Opens the way for one attempt's content. */
  open(attempt: AttemptContext, provider: string): (deltas: ReadonlyArray<Delta>) => Effect.Effect<void>
  /** The text that the reader holds. */
  partial(): string | undefined
}

export interface Judged {
  readonly model: string
  readonly answer: Answer
  readonly sample: Sample
  readonly repaired: boolean
}

/** Four characters to a token is the usual rule of thumb. The booking is settled once the usage is known. */
const estimateTokens = ({ maxTokens = 0, messages }: Request): number =>
  Math.ceil(textsOf(messages).reduce((sum, text) => sum + text.length, 0) / 4) + maxTokens

/** What all the targets of one call share. */
export interface CallContext<R> {
  readonly options: Options
  readonly job: Job<R>
  readonly tenant: string | undefined
  readonly outlet: Outlet | undefined
}

export const makeTarget = <R>(
  member: Member,
  overrides: Chosen,
  { job, options, outlet, tenant }: CallContext<R>
): Target<Judged, Failure, R> => {
  const { provider: { backend }, settings, trace } = member
  const { name } = settings
  const access = new Access(member, tenant, overrides)
  const { findPartition, model, partition } = access
  let wasCorrected = false
  let base = job.request
  let rejected: string | undefined
  let complaint: Complaint | undefined

  const reject = (sample: Sample, { advice, feedback, reason, summary }: Flaw): Failure => {
    complaint = {
      feedback,
      written: reason === "MalformedOutput" || reason === "FailedCheck" ? textOf(sample) : undefined
    }
    const detail = options.exposeContent && reason !== "Truncated" ? feedback : summary
    return describe({ reason, detail, advice, requestId: sample.requestId }, { provider: name })
  }

  /** A provider can find a sample bad before we do. */
  const noted = (failure: Failure): Failure => {
    if (failure._tag === "Stochastic") complaint = { feedback: failure.message }
    return failure
  }

  const fail = (failure: Failure): Effect.Effect<never, Failure> =>
    Effect.fail(options.exposeContent ? failure : withoutPrompt(failure, base.messages))

  const run = (attempt: AttemptContext): Effect.Effect<Judged, Failure, R> => {
    const request = complaint === undefined ? base : repair(base, complaint)
    const repaired = request !== job.request || rejected !== undefined
    const deliver = outlet?.open(attempt, name)
    const sampled = access.withKey(
      attempt,
      (key) => backend.send({ request, attempt, name, key, secrets: access.secrets, overrides, rejected, deliver })
    )
    const judged = Effect.matchEffect(sampled, {
      onFailure: (failure) => fail(noted(failure)),
      onSuccess: (sample) => {
        attempt.pauseTimeouts()
        attempt.usage = sample.usage ?? attempt.usage
        return Effect.matchEffect(judge(job, sample, request.maxTokens ?? backend.maxTokens), {
          onFailure: (flaw) => fail(reject(sample, flaw)),
          onSuccess: (answer) => {
            const passed: Judged = { model, answer, sample, repaired }
            // A reply that was not streamed goes out whole, once it has passed.
            return deliver !== undefined && attempt.committedAt === undefined
              ? Effect.as(deliver([{ _tag: "Text", text: answer.text, source: answer.text }]), passed)
              : Effect.succeed(passed)
          }
        })
      }
    })
    return trace(judged, { model, request, attempt })
  }

  const correctRequest = (failure: Failure): Effect.Effect<boolean> =>
    wasCorrected ?
      Effect.succeed(false) :
      Effect.map(options.correct?.(failure, base) ?? Effect.succeedNone, (changed) => {
        wasCorrected = true
        base = Option.getOrElse(changed, () => base)
        rejected = Option.isSome(changed)
          ? undefined
          : backend.rejects?.(failure, { request: base, overrides }, outlet !== undefined)
        return Option.isSome(changed) || rejected !== undefined
      })

  const correct: Target<Judged, Failure, R>["correct"] = (failure, { canRetry }) =>
    Effect.map(
      Effect.flatMap(
        access.renew(failure, { canRetry }),
        (renewed) => renewed || !canRetry ? Effect.succeed(renewed) : correctRequest(failure)
      ),
      (changed) => changed ? "Corrected" : "Uncorrected"
    )

  return { settings, partition, findPartition, run, correct, phased: true, tokens: () => estimateTokens(base) }
}

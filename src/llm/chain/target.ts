/** One provider's part in one model call: its requests, and the checks, repairs and corrections between them. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { describe, type Finding } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Correction as Outcome, Target } from "../../policy/engine/target.js"
import { monotonicNow } from "../../runtime/Timers.js"
import type { Delta } from "../../wire/Held.js"
import type { Correction, Prepared } from "../corrections/correction.js"
import { Corrector, digestOf } from "../corrections/Corrector.js"
import { reportChanges } from "../corrections/report.js"
import { withoutBoundThinking } from "../dialects/history.js"
import { type Answer, type Flaw, judge, textOf } from "../output/judge.js"
import { type Complaint, repair } from "../output/repair.js"
import type { Sample } from "../providers/backend.js"
import type { Request } from "../providers/request.js"
import type { Meter } from "../spend/Meter.js"
import { Access } from "./Access.js"
import type { Chosen } from "./callOptions.js"
import { estimateInput, unseenInput } from "./estimate.js"
import { isFitted } from "./fitContext.js"
import type { Job } from "./job.js"
import type { Member } from "./members.js"
import type { Options } from "./options.js"
import { withoutPrompt } from "./privacy.js"
import { sample as takeSample } from "./sampling.js"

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
  /** How the request differed from what the caller asked for. */
  readonly changes: ReadonlyArray<string>
  readonly trimmed: boolean
  readonly tier: number
}

/** What all the targets of one call share. */
export interface CallContext<R> {
  readonly options: Options
  readonly job: Job<R>
  readonly tenant: string | undefined
  readonly outlet: Outlet | undefined
  readonly meter: Meter
}

const lostPiece: Finding = { reason: "BadGateway", detail: "A piece of the text is missing from the stream" }

const hasThought = ({ parts, usage }: Sample): boolean =>
  Boolean(usage?.reasoningTokens) || parts.some(({ _tag }) => _tag === "Reasoning")

export const makeTarget = <R>(
  member: Member,
  overrides: Chosen,
  { job, meter, options, outlet, tenant }: CallContext<R>
): Target<Judged, Failure, R> => {
  const { lessons, provider: { backend }, settings, tier, trace } = member
  const { name } = settings
  const access = new Access(member, tenant, overrides)
  const { findPartition, model, partition } = access
  const corrector = new Corrector(
    lessons,
    overrides.body === undefined ? model : `${model} ${digestOf(overrides.body)}`
  )
  /** The caller's request, or what the caller's own `correct` made of it. */
  let base = job.request
  let trimmed = false
  let complaint: Complaint | undefined
  /** How much of a repair the provider takes. It accepted the request without one, so a rejection is the repair's. */
  let repairs: "Whole" | "NoteOnly" | "None" = "Whole"
  let estimate: number | undefined
  const tokensOf = (request: Request): number => estimateInput(request) + (backend.addedTokens?.(overrides) ?? 0)
  const inputTokens = (): number => estimate ??= tokensOf(base)

  const prepare = (request: Request, corrections: ReadonlyArray<Correction>): Prepared<unknown> =>
    backend.prepare?.({ request, overrides, corrections, streaming: outlet !== undefined }) ??
      { payload: undefined, changes: [], maxTokens: request.maxTokens }

  const fail = (failure: Failure): Effect.Effect<never, Failure> =>
    Effect.fail(options.exposeContent ? failure : withoutPrompt(failure, base.messages))

  const nextRequest = (): Request =>
    complaint === undefined || repairs === "None"
      ? base
      : repair(base, { ...complaint, cools: complaint.cools && repairs === "Whole" })

  const cache = base.cache && (base.cache.retention ?? "short")
  const reserve = meter.add(
    { provider: name, model, system: backend.system, host: backend.url?.hostname, cache },
    () => {
      const request = nextRequest()
      return {
        inputTokens: tokensOf(request),
        unseenTokens: unseenInput(request),
        maxTokens: prepare(request, []).maxTokens
      }
    }
  )

  const run = (attempt: AttemptContext): Effect.Effect<Judged, Failure, R> => {
    const { reservation } = attempt
    const asked = nextRequest()
    const request = reservation?.maxTokens === undefined ? asked : { ...asked, maxTokens: reservation.maxTokens }
    const { changes, isReworded, maxTokens, payload, thinks } = prepare(request, corrector.begin(attempt.startedAt))
    const repaired = asked !== job.request || corrector.hasCorrected || changes.length > 0
    const deliver = outlet?.open(attempt, name)

    /** A provider can find a sample bad before we do. */
    const onFailure = (failure: Failure): Effect.Effect<never, Failure> => {
      if (failure._tag === "Stochastic") complaint = { feedback: failure.message, cools: !thinks }
      return fail(failure)
    }

    const onFlaw = (sample: Sample, { advice, feedback, reason, summary }: Flaw): Effect.Effect<never, Failure> => {
      const written = reason === "MalformedOutput" || reason === "FailedCheck" ? textOf(sample) : undefined
      complaint = { feedback, written, cools: !thinks && !hasThought(sample) }
      const detail = options.exposeContent && reason !== "Truncated" ? feedback : summary
      return fail(describe({ reason, detail, advice, requestId: sample.requestId }, { provider: name }))
    }

    const onAnswer = (sample: Sample, judged: Answer): Effect.Effect<Judged, Failure> => {
      // The caller goes on from its own messages, and not from those that the thinking was signed over.
      const answer = isReworded || request.messages !== job.request.messages
        ? { ...judged, content: judged.content.map(withoutBoundThinking) }
        : judged
      const all = sample.changed === undefined ? changes : [...changes, ...sample.changed.changes]
      const passed: Judged = {
        model,
        answer,
        sample,
        repaired: repaired || all !== changes,
        changes: all,
        trimmed,
        tier
      }
      if (deliver === undefined) return Effect.succeed(passed)
      // A reply that was not streamed goes out whole once it has passed, and so does an end that came in no piece.
      const shown = attempt.committedAt === undefined ? "" : outlet!.partial() ?? ""
      if (attempt.committedAt !== undefined && shown.length >= answer.text.length) return Effect.succeed(passed)
      if (!answer.text.startsWith(shown)) return Effect.fail(describe(lostPiece, { provider: name }))
      const rest = answer.text.slice(shown.length)
      return Effect.as(deliver([{ _tag: "Text", text: rest, source: rest }]), passed)
    }

    const sampled = access.withKey(attempt, (key) => {
      const { secrets } = access
      return takeSample(backend, { request, payload, attempt, name, key, secrets, overrides, inputTokens, deliver })
    })
    const judged = Effect.matchEffect(reportChanges(sampled, changes, { settings, tenant, attempt }), {
      onFailure,
      onSuccess: (sample) => {
        attempt.pauseTimeouts()
        attempt.usage = sample.usage ?? attempt.usage
        reservation?.settle(attempt.usage)
        // A limit that the caller did not choose must not make a cut answer pass.
        const chosenLimit = request === asked && !sample.changed?.isLimitLowered ? maxTokens : undefined
        const verdict = Effect.matchEffect(judge(job, sample, chosenLimit), {
          onFailure: (flaw) => onFlaw(sample, flaw),
          onSuccess: (answer) => onAnswer(sample, answer)
        })
        return reportChanges(verdict, sample.changed?.changes ?? [], { settings, tenant, attempt })
      }
    })
    return trace(judged, { model, request, attempt })
  }

  const undoRepair = ({ message, reason }: Failure): Outcome => {
    if (repairs === "None" || complaint === undefined) return "Uncorrected"
    if (reason !== "InvalidRequest" && reason !== "ContextOverflow" && reason !== "RequestTooLarge") {
      return "Uncorrected"
    }
    repairs = repairs === "Whole" && /temperature/i.test(message) ? "NoteOnly" : "None"
    return "Corrected"
  }

  const correctRequest: NonNullable<Target<Judged, Failure, R>["correct"]> = (failure, { canRetry }) =>
    Effect.gen(function*() {
      if (undoRepair(failure) === "Corrected") return canRetry ? "Corrected" : "MoveOn"
      if (canRetry && (base === job.request || isFitted(base)) && options.correct !== undefined) {
        const changed = yield* options.correct(failure, base)
        if (Option.isSome(changed)) {
          ;[base, estimate] = [{ ...changed.value }, undefined]
          trimmed ||= failure.reason === "ContextOverflow" && inputTokens() < tokensOf(job.request)
          return "Corrected"
        }
      }
      if (backend.prepare === undefined) return "Uncorrected"
      const outcome = corrector.correct({
        failure: withoutPrompt(failure, base.messages),
        schema: base.schema,
        prepare: (corrections) => prepare(base, corrections),
        now: yield* monotonicNow
      })
      return outcome === "Corrected" && !canRetry ? "MoveOn" : outcome
    })

  const correct: Target<Judged, Failure, R>["correct"] = (failure, chance) =>
    Effect.flatMap(
      access.renew(failure, chance),
      (renewed) => renewed ? Effect.succeed("Corrected" as const) : correctRequest(failure, chance)
    )

  // The booking is settled once the usage is known.
  const tokens = (): number => inputTokens() + (base.maxTokens ?? 0)
  return { settings, partition, findPartition, reserve, run, correct, phased: true, tokens }
}

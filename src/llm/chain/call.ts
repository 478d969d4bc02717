/** One model call through a chain. Plain calls, objects and streams all come this way. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { amend } from "../../failure/amend.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import type { Try } from "../../policy/engine/AttemptContext.js"
import type { Leg } from "../../policy/engine/call.js"
import { giveUp, summarize, totalUsage } from "../../policy/engine/ending.js"
import { chain } from "../../policy/engine/fallbackLoop.js"
import { type Answer, type Flaw, judge, textOf } from "../output/judge.js"
import { type Complaint, repair } from "../output/repair.js"
import type { Delta, Sample } from "../providers/backend.js"
import type { Request } from "../providers/request.js"
import type { Job } from "./job.js"
import type { Chain, Member } from "./members.js"
import { textsOf, withoutPrompt } from "./privacy.js"
import type { TextResult } from "./results.js"

/** Where a stream's content goes. */
export interface Outlet {
  /** Opens the way for one attempt's content. */
  open(attempt: Try, provider: string): (deltas: ReadonlyArray<Delta>) => Effect.Effect<void>
  /** The text that the reader holds. */
  partial(): string | undefined
}

interface Judged {
  readonly answer: Answer
  readonly sample: Sample
  readonly repaired: boolean
}

/** Four characters to a token is the usual rule of thumb. The booking is settled once the usage is known. */
const estimateTokens = ({ maxTokens = 0, messages }: Request): number =>
  Math.ceil(textsOf(messages).reduce((sum, text) => sum + text.length, 0) / 4) + maxTokens

const makeLeg = <R>(
  { guards, provider, trace }: Member,
  { options }: Chain,
  job: Job<R>,
  outlet?: Outlet
): Leg<Judged, Failure, R> => {
  const { backend } = provider
  const { name } = guards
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

  const run = (attempt: Try): Effect.Effect<Judged, Failure, R> => {
    const request = complaint === undefined ? base : repair(base, complaint)
    const repaired = request !== job.request || rejected !== undefined
    const deliver = outlet?.open(attempt, name)
    const sampled = backend.send({ request, attempt, name, rejected, deliver })
    const judged = Effect.matchEffect(sampled, {
      onFailure: (failure) => fail(noted(failure)),
      onSuccess: (sample) => {
        attempt.rest()
        attempt.usage = sample.usage ?? attempt.usage
        return Effect.matchEffect(judge(job, sample, request.maxTokens ?? backend.maxTokens), {
          onFailure: (flaw) => fail(reject(sample, flaw)),
          onSuccess: (answer) => {
            const passed: Judged = { answer, sample, repaired }
            // A reply that was not streamed goes out whole, once it has passed.
            return deliver !== undefined && attempt.committedAt === undefined
              ? Effect.as(deliver([{ _tag: "Text", text: answer.text, source: answer.text }]), passed)
              : Effect.succeed(passed)
          }
        })
      }
    })
    return trace(judged, request, attempt)
  }

  const correct = (failure: Failure): Effect.Effect<boolean> =>
    Effect.map(options.correct?.(failure, base) ?? Effect.succeedNone, (changed) => {
      base = Option.getOrElse(changed, () => base)
      rejected = Option.isSome(changed) ? undefined : backend.rejects?.(failure, base, outlet !== undefined)
      return Option.isSome(changed) || rejected !== undefined
    })

  return { guards, run, correct, phased: true, tokens: guards.rateLimit && estimateTokens(base) }
}

export const call = <R>(
  self: Chain,
  job: Job<R>,
  outlet?: Outlet
): Effect.Effect<TextResult<any> & { readonly value: unknown }, Failure, R> =>
  Effect.suspend(() => chain(Arr.map(self.members, (member) => makeLeg(member, self, job, outlet)), self.route)).pipe(
    Effect.flatMap((result) => {
      if (result._tag === "Lost") {
        return giveUp(result, Cause.fail(amend(summarize(result), { partial: outlet?.partial() })))
      }
      const { attempts, index, value: { answer: { content, text, toolCalls, value }, repaired, sample } } = result
      const { guards, provider } = self.members[index]!
      return Effect.succeed({
        text,
        value,
        toolCalls,
        message: { role: "assistant", content } as const,
        finishReason: toolCalls.length > 0 ? "toolCalls" : sample.finishReason,
        provider: guards.name,
        model: provider.model,
        requestId: sample.requestId,
        usage: totalUsage(attempts),
        attempts,
        degraded: index > 0,
        repaired
      })
    })
  )

/** One model call through a chain. Plain calls, objects and streams all come this way. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { amend } from "../../failure/amend.js"
import type { Failure } from "../../failure/Failure.js"
import { totalUsage } from "../../failure/usage.js"
import { currentTenant } from "../../policy/engine/ambient.js"
import { takingOverDeadline } from "../../policy/engine/DeadlineScope.js"
import { giveUp, summarize } from "../../policy/engine/ending.js"
import { type CallResult, fallbackLoop } from "../../policy/engine/fallbackLoop.js"
import { withFiber } from "../../runtime/fiber.js"
import { readLocal } from "../../runtime/fiberLocal.js"
import { filesIn } from "../dialects/files.js"
import { Meter } from "../spend/Meter.js"
import { type CallOptions, checkCallOptions, type Chosen, chosenFor, currentCallOptions } from "./callOptions.js"
import { invalidRequest, type Job } from "./job.js"
import type { Chain, Member } from "./members.js"
import type { TextResult } from "./results.js"
import { type CallContext, type Judged, makeTarget, type Outlet } from "./target.js"

type Answered = TextResult<any> & { readonly value: unknown }

/** Each member with what the caller chose for it. Throws a RangeError for a choice that cannot be followed. */
const withChoices = ({ tiers }: Chain, all: ReadonlyArray<CallOptions>): Array<Array<readonly [Member, Chosen]>> => {
  if (all.length > 0) checkCallOptions(all, tiers.flat().map(({ settings }) => settings.name))
  return tiers.map((members) =>
    members.map((member) => {
      const chosen = chosenFor(all, member.settings.name)
      if (member.credential === undefined && (chosen.model !== undefined || chosen.body !== undefined)) {
        throw new RangeError(
          `${member.settings.name} is a provider of your own, and takes no model or body for one call`
        )
      }
      return [member, chosen] as const
    })
  )
}

/** Passes over the providers that cannot read one of the files. Throws a RangeError if that leaves none. */
const readersOf = <A extends readonly [Member, Chosen]>(
  tiers: Array<Array<A>>,
  { request }: Job<unknown>
): Array<Array<A>> => {
  const files = filesIn(request.messages)
  if (files.length === 0) return tiers
  const able = tiers.map((members) => members.filter(([{ provider }]) => files.every(provider.backend.reads)))
    .filter((members) => members.length > 0)
  if (able.length > 0) return able
  const kinds = files.map(({ mediaType, url }) => url.startsWith("data:") ? mediaType : `${mediaType} by URL`)
  throw new RangeError(`No provider of this chain can read ${[...new Set(kinds)].join(" and ").slice(0, 200)}`)
}

const conclude = (
  result: CallResult<Judged, Failure>,
  { meter, outlet }: CallContext<unknown>
): Effect.Effect<Answered, Failure> => {
  if (result._tag === "Failed") {
    return giveUp(
      result,
      Cause.fail(amend(summarize(result), { partial: outlet?.partial() ?? result.chosen.failure.partial }))
    )
  }
  const {
    attempts,
    name,
    value: { answer: { content, text, toolCalls, value }, changes, model, repaired, sample, tier, trimmed }
  } = result
  return Effect.succeed({
    text,
    value,
    toolCalls,
    message: { role: "assistant", content } as const,
    finishReason: toolCalls.length > 0 ? "toolCalls" : sample.finishReason,
    provider: name,
    model,
    requestId: sample.requestId,
    usage: totalUsage(attempts),
    attempts,
    degraded: tier > 0,
    repaired,
    ...meter.costOf(attempts),
    ...trimmed && { trimmed },
    ...changes.length > 0 && { corrections: changes }
  })
}

export const call = <R>(self: Chain, job: Job<R>, outlet?: Outlet): Effect.Effect<Answered, Failure, R> =>
  withFiber((fiber) => {
    const choices = Either.try({
      try: () => readersOf(withChoices(self, readLocal(fiber, currentCallOptions)), job),
      catch: invalidRequest
    })
    if (Either.isLeft(choices)) return Effect.fail(choices.left)
    const context = {
      options: self.options,
      job,
      tenant: readLocal(fiber, currentTenant),
      outlet,
      meter: new Meter(fiber)
    }
    const tiers = choices.right.map((members) => members.map(([member, chosen]) => makeTarget(member, chosen, context)))
    return takingOverDeadline(Effect.flatMap(fallbackLoop(tiers, self.route), (result) => conclude(result, context)))
  })

/** Embeds texts through a chain. Each batch is one call of the engine, with retries and fallbacks of its own. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { amend } from "../../failure/amend.js"
import { describe } from "../../failure/describe.js"
import type { Attempt, Failure, Usage } from "../../failure/Failure.js"
import { totalUsage } from "../../failure/usage.js"
import { currentTenant } from "../../policy/engine/ambient.js"
import { takingOverDeadline } from "../../policy/engine/DeadlineScope.js"
import { giveUp, summarize } from "../../policy/engine/ending.js"
import { fallbackLoop } from "../../policy/engine/fallbackLoop.js"
import type { Target } from "../../policy/engine/target.js"
import { withFiber } from "../../runtime/fiber.js"
import { readLocal } from "../../runtime/fiberLocal.js"
import * as check from "../../util/check.js"
import { Access } from "../chain/Access.js"
import { beginOptions, checkCallOptions, type Chosen, chosenFor, currentCallOptions } from "../chain/callOptions.js"
import { invalidRequest } from "../chain/job.js"
import type { Chain, Member } from "../chain/members.js"
import { withoutPrompt } from "../chain/privacy.js"
import type { Embedding } from "../providers/backend.js"
import { tokensIn } from "../providers/sample.js"
import { Meter } from "../spend/Meter.js"

/**
 * The vectors of some texts, and what it took to get them.
 *
 * @since 0.2.0
 * @category models
 */
export interface Result {
  /** One for each text, in the order of the texts. */
  readonly vectors: ReadonlyArray<ReadonlyArray<number>>
  /** If the batches went to several providers, the one that stands last in the chain. */
  readonly provider: string
  readonly model: string
  /** Added up over every attempt of every batch. */
  readonly usage: Usage
  /** What `usage` comes to in dollars. Absent if a price is not known. */
  readonly cost?: number | undefined
  readonly attempts: ReadonlyArray<Attempt>
  /** Whether any batch went to a fallback. */
  readonly degraded: boolean
}

interface Batch {
  readonly vectors: Result["vectors"]
  readonly member: Member
}

/** What all the batches of one call share. */
interface CallContext {
  readonly overrides: Chosen
  readonly tenant: string | undefined
  readonly meter: Meter
}

const embeddingOf = ({ provider }: Member): Embedding => provider.backend.embedding!

/** Code and rare words take fewer characters to a token than prose does, and other scripts than Latin far fewer. */
const mostTokensIn = (text: string): number => Math.ceil(text.length / 3) + text.replace(/[ -~\s]+/g, "").length

const batchesOf = (texts: ReadonlyArray<string>, models: ReadonlyArray<Embedding>): Array<Array<string>> => {
  // A batch must suit every provider that it may fall back to.
  const maxInputs = Math.min(...models.map((model) => model.maxInputs))
  const maxTokens = Math.min(...models.map((model) => model.maxTokens))
  const batches: Array<Array<string>> = []
  let room = 0
  for (const text of texts) {
    const tokens = mostTokensIn(text)
    if (tokens > room || batches.at(-1)!.length === maxInputs) {
      batches.push([])
      room = maxTokens
    }
    batches.at(-1)!.push(text)
    room -= tokens
  }
  return batches
}

/** Throws a RangeError unless all the providers' vectors can be compared. */
const checkModels = (models: ReadonlyArray<Embedding>): void => {
  // A gateway puts the vendor's name before the model's, so every name must be an ending of the longest.
  const usual = models.reduce((longest, model) => model.space.length > longest.space.length ? model : longest)
  for (const own of models) {
    if (`/${usual.space}`.endsWith(`/${own.space}`) && own.dimensions === usual.dimensions) continue
    const label = ({ dimensions, space }: Embedding): string =>
      `${space}${dimensions ? ` at ${dimensions} dimensions` : ""}`
    throw new RangeError(
      `Vectors of ${label(own)} cannot be compared with those of ${
        label(usual)
      }, so one cannot stand in for the other. ` +
        "If they are one model under two names, set `sameAs`"
    )
  }
}

const blamesBatch =
  /batch|(?:too many|number of|(?:at most|more than|maximum(?: of)?) \d+) (?:inputs|texts|items|instances|elements)|(?:array|list) (?:length|too long)|(?:tokens|inputs) (?:overall|in total|per request)|total (?:number of )?tokens/i

/** A host can call a batch an overflow, as it would one text that is too long. */
const isTooBig = ({ message, reason }: Failure): boolean =>
  reason === "RequestTooLarge" ||
  ((reason === "InvalidRequest" || reason === "ContextOverflow") && blamesBatch.test(message))

export const embedderOf = (
  { options, route, tiers }: Chain,
  concurrency: number
): (texts: ReadonlyArray<string>) => Effect.Effect<Result, Failure> => {
  const members = tiers.flat()
  const models = members.map(embeddingOf)
  checkModels(models)
  /** Without `dimensions`, the first answer sets the length that all later ones must have. */
  let length = models[0]!.dimensions

  const targetOf = (
    member: Member,
    { meter, overrides, tenant }: CallContext,
    texts: ReadonlyArray<string>
  ): Target<Batch, Failure, never> => {
    const { provider: { backend }, settings } = member
    const { name } = settings
    const access = new Access(member, tenant, overrides)
    const checked = ({ vectors }: Pick<Batch, "vectors">): Effect.Effect<Batch, Failure> => {
      const found = vectors[0]!.length
      if (found === (length ??= found)) return Effect.succeed({ vectors, member })
      const detail = `Its vectors have ${found} dimensions, not ${length}`
      const advice = "Check that it serves the same model, and that it takes `dimensions`."
      return Effect.fail(describe({ reason: "BadGateway", detail, advice, shouldRetry: false }, { provider: name }))
    }
    const hide = (failure: Failure): Failure =>
      options.exposeContent ? failure : withoutPrompt(failure, texts.map((content) => ({ role: "user", content })))
    const tokens = (): number => texts.reduce((sum, text) => sum + tokensIn(text.length), 0)
    const payee = { provider: name, model: access.model, system: backend.system, host: backend.url?.hostname }
    return {
      settings,
      partition: access.partition,
      findPartition: access.findPartition,
      phased: true,
      tokens,
      reserve: meter.add(payee, () => ({ inputTokens: tokens(), unseenTokens: 0, maxTokens: 0 })),
      run: (attempt) => {
        const embedded = access.withKey(
          attempt,
          (key) => embeddingOf(member).embed(texts, { attempt, name, key, secrets: access.secrets, overrides })
        )
        return member.trace(Effect.flatMap(Effect.mapError(embedded, hide), checked), { model: access.model, attempt })
      },
      correct: (failure, chance) =>
        Effect.map(access.renew(failure, chance), (renewed) =>
          // The size of a batch, and its encoding, were our choice.
          renewed ? "Corrected" : /encoding_format|dimensions/.test(failure.message) ? "MoveOn" : "Uncorrected")
    }
  }

  return (texts) =>
    withFiber((fiber) => {
      const tenant = readLocal(fiber, currentTenant)
      // Another model or body would change the vectors, so only the headers of `withOptions` apply.
      const all = readLocal(fiber, currentCallOptions).map(({ headers, tenant }) => ({ headers, tenant }))
      const chosen = Either.try({
        try: () => {
          if (!Array.isArray(texts)) check.reject("texts", "an array of strings", typeof texts)
          const bad = texts.findIndex((text) => typeof text !== "string" || text === "")
          if (bad !== -1) throw new RangeError(`texts[${bad}] must be a string that is not empty`)
          checkCallOptions(all, [])
          return chosenFor(all, "")
        },
        catch: invalidRequest
      })
      if (Either.isLeft(chosen)) return Effect.fail(chosen.left)
      const context = { overrides: chosen.right, tenant, meter: new Meter(fiber) }
      const attempts: Array<Attempt> = []
      const send = (batch: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Batch>, Failure> =>
        Effect.flatMap(
          Effect.suspend(() =>
            fallbackLoop(
              tiers.map((tier) => tier.map((member) => targetOf(member, context, batch))),
              route
            )
          ),
          (result) => {
            attempts.push(...result._tag === "Failed" ? result.call.attempts : result.attempts)
            if (result._tag !== "Failed") return Effect.succeed([result.value])
            if (batch.length === 1 || !result.endings.some(({ failure }) => isTooBig(failure))) {
              return giveUp(
                result,
                Cause.fail(amend(summarize(result), { attempts: [...attempts], usage: totalUsage(attempts) }))
              )
            }
            // The provider's limit is lower than we thought.
            const half = batch.length >> 1
            return Effect.zipWith(send(batch.slice(0, half)), send(batch.slice(half)), (a, b) => [...a, ...b])
          }
        )
      const whole = Effect.map(Effect.forEach(batchesOf(texts, models), send, { concurrency }), (answers): Result => {
        const batches = answers.flat()
        const { model, settings, tier } =
          members.findLast((member) => batches.some((batch) => batch.member === member)) ?? members[0]!
        const vectors = batches.flatMap((batch) => batch.vectors)
        return {
          vectors,
          provider: settings.name,
          model,
          usage: totalUsage(attempts),
          ...context.meter.costOf(attempts),
          attempts,
          degraded: tier > 0
        }
      })
      // One deadline covers all the batches.
      return takingOverDeadline(
        Effect.flatMap(beginOptions({ deadline: route.deadlineMillis }), (apply) => apply(whole))
      )
    })
}

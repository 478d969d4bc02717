/**
 * A chain of AI SDK models as one such model. Calls and parts pass through in the SDK's own form, so provider options,
 * vendors' tools and sources are all kept.
 */
import type {
  LanguageModelV3,
  LanguageModelV3CallOptions as CallOptions,
  LanguageModelV3GenerateResult as Result,
  LanguageModelV3StreamPart as StreamPart,
  LanguageModelV3StreamResult as StreamResult
} from "@ai-sdk/provider"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { amend } from "../../failure/amend.js"
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { routeOf, settingsOf, uniqueNames } from "../../llm/chain/members.js"
import type * as Chain from "../../llm/chain/options.js"
import { Meter } from "../../llm/spend/Meter.js"
import { giveUp, summarize } from "../../policy/engine/ending.js"
import { type CallSucceeded, fallbackLoop } from "../../policy/engine/fallbackLoop.js"
import * as Events from "../../policy/Events.js"
import { type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { Pipe } from "../../runtime/Pipe.js"
import * as check from "../../util/check.js"
import { checkModel, type Model } from "./callModel.js"
import type { Finish } from "./reading.js"
import { type Outlet, sampleOf, streamOf, type Take } from "./take.js"
import { type Answer, type Member, targetOf } from "./target.js"

/**
 * The options of `Llm.fallback`, with its defaults. A duration may be milliseconds.
 *
 * @since 0.2.0
 * @category options
 */
export interface ModelOptions extends Omit<Chain.Options, "correct"> {
  readonly onEvent?: ((event: Events.Event) => void) | undefined
  /** Your own rules for classifying the models' errors. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
}

/** A model's socket is paused while this many parts wait for the reader. */
const capacity = 16

/** It only prices the attempts. A call from a promise has no ceiling around it. */
const meterOf = (fiber: RunningFiber, members: ReadonlyArray<Member>): Meter => {
  const meter = new Meter(fiber)
  for (const { model, settings } of members) {
    meter.note({
      provider: settings.name,
      model: model.modelId,
      system: model.provider.split(".")[0]!,
      host: undefined
    })
  }
  return meter
}

/** Says which model answered, in the `providerMetadata` of the result. */
const annotated = <A extends Pick<Result, "providerMetadata">>(
  { attempts, name, tier, value }: CallSucceeded<Answer<A>>,
  meter: Meter
): A => {
  const { changes, model, result } = value
  const resilience = {
    provider: name,
    model,
    degraded: tier > 0,
    attempts: attempts.length,
    corrections: [...changes],
    ...meter.costOf(attempts)
  }
  return { ...result, providerMetadata: { ...result.providerMetadata, resilience } }
}

/** The SDK downloads a file unless every model can take its URL. */
const sharedUrls = async (models: ReadonlyArray<Model>): Promise<Record<string, Array<RegExp>>> => {
  const [first = {}, ...others] = await Promise.all(models.map(async (model) => await model.supportedUrls))
  return Object.fromEntries(
    Object.entries(first).map(([type, patterns]) => [
      type,
      patterns.filter((pattern) => others.every((urls) => urls[type]?.map(String).includes(String(pattern))))
    ])
  )
}

export const makeModel = Effect.fnUntraced(function*(
  given: ReadonlyArray<Model | ReadonlyArray<Model>>,
  { onEvent, rules, ...options }: ModelOptions
): Effect.fn.Return<LanguageModelV3> {
  const route = routeOf(options)
  if (!Array.isArray(given as unknown) || given.length === 0) {
    check.reject("models", "an array of at least one model", typeof given)
  }
  const pools = given.map((entry, index) => {
    const models: ReadonlyArray<Model> = [entry].flat()
    if (models.length === 0) check.reject(`models[${index}]`, "a model, or a pool of at least one", [])
    return models.map((model) => checkModel(`models[${index}]`, model))
  })
  const models = pools.flat()
  const names = uniqueNames(models.map(({ provider }) => provider.split(".")[0]!))
  const tiers = yield* Effect.forEach(
    pools,
    Effect.forEach((model) =>
      Effect.map(settingsOf(names.shift()!, options, {}), (settings): Member => ({
        model,
        settings,
        lessons: new Map()
      }))
    )
  )

  const call = <A extends Pick<Result, "providerMetadata">>(
    asked: CallOptions,
    take: Take<A>,
    partial?: () => string | undefined
  ) => {
    const context = { asked, take, rules, exposeContent: options.exposeContent }
    const answered = Effect.flatMap(
      fallbackLoop(tiers.map((members) => members.map((member) => targetOf(member, context))), route),
      (result): Effect.Effect<A, Failure> =>
        result._tag === "Failed"
          ? giveUp(
            result,
            Cause.fail(amend(summarize(result), { partial: partial?.() ?? result.chosen.failure.partial }))
          )
          : withFiber((fiber) => Effect.succeed(annotated(result, meterOf(fiber, tiers.flat()))))
    ).pipe(Logger.withMinimumLogLevel(LogLevel.Error))
    return onEvent ? Events.subscribe(answered, (event) => Effect.sync(() => onEvent(event))) : answered
  }

  /** The SDK retries only its own kind of error, so a Failure ends its retries. */
  const run = async <A>(effect: Effect.Effect<A, Failure>, signal: AbortSignal | undefined): Promise<A> => {
    signal?.throwIfAborted()
    const exit = await Effect.runPromiseExit(effect, signal && { signal })
    if (Exit.isSuccess(exit)) return exit.value
    signal?.throwIfAborted()
    throw Cause.squash(exit.cause)
  }

  const doStream = (asked: CallOptions): Promise<StreamResult> =>
    new Promise((resolve, reject) => {
      const parts = new Pipe<StreamPart, never>(capacity)
      const left = new AbortController()
      const signal = asked.abortSignal ? AbortSignal.any([asked.abortSignal, left.signal]) : left.signal
      const stream = new ReadableStream<StreamPart>(
        {
          pull: async (controller) => {
            const taken = await Effect.runPromise(parts.take)
            for (const part of taken ?? [await ending]) controller.enqueue(part)
            if (taken === undefined) controller.close()
          },
          cancel: () => left.abort()
        },
        { highWaterMark: 0 }
      )
      const outlet: Outlet = {
        open: (rest) => resolve({ ...rest, stream }),
        write: (some) => parts.write(some),
        text: undefined
      }
      const ending: Promise<StreamPart> = run(
        call<Finish>(asked, streamOf(outlet), () => outlet.text?.toString()),
        signal
      )
        .catch((error): StreamPart => {
          // Before the first content this rejects the call. After it, the error is the stream's last part.
          reject(error)
          if (signal.aborted) throw error
          return { type: "error", error }
        })
        .finally(() => parts.end(Exit.void))
      ending.catch(() => {})
    })

  let urls: ReturnType<typeof sharedUrls> | undefined
  return {
    specificationVersion: "v3",
    provider: models[0]!.provider,
    modelId: models[0]!.modelId,
    get supportedUrls() {
      return urls ??= sharedUrls(models)
    },
    doGenerate: (asked) => run(call(asked, sampleOf), asked.abortSignal),
    doStream
  }
})

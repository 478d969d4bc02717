/** A chain as a model of the AI SDK. It takes no Effect to use. */
import type { LanguageModelV3 } from "@ai-sdk/provider"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Model } from "./aiSdk/callModel.js"
import { makeModel, type ModelOptions } from "./aiSdk/chainModel.js"

/**
 * Makes one model of several, which are retried and fallen back on in order. An inner array is a pool of equally good
 * ones. It fails with a `Failure`, which the SDK does not retry. Throws a RangeError for a bad option.
 *
 * @example
 * generateText({ model: createModel([openai("gpt-5"), anthropic("claude-opus-5-5")]), prompt })
 *
 * @since 0.2.0
 * @category constructors
 */
export const createModel = (
  models: ReadonlyArray<Model | ReadonlyArray<Model>>,
  options: ModelOptions = {}
): LanguageModelV3 =>
  Exit.getOrElse(Effect.runSyncExit(makeModel(models, options)), (cause) => {
    throw Cause.squash(cause)
  })

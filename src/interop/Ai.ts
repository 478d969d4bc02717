/** Both ways between `@effect/ai` and a chain. */
import { LanguageModel } from "@effect/ai/LanguageModel"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Llm } from "../llm/Llm.js"
import * as Provider from "../llm/Provider.js"
import { modelOf } from "./effectAi/chainModel.js"
import { requestsOf } from "./effectAi/modelProvider.js"

/**
 * Any `LanguageModel` as a provider in a chain. It has no options for sampling, so set those on its own Layer.
 *
 * @example
 * Ai.provider(OpenAiLanguageModel.layer({ model: "gpt-5" }), { name: "openai" })
 *
 * @since 0.1.0
 * @category constructors
 */
export const provider = <E, R>(
  model: Layer.Layer<LanguageModel, E, R>,
  options: Omit<Provider.Options<never>, "generate" | "stream">
): Layer.Layer<Provider.Provider, E, R> =>
  Layer.unwrapScoped(
    Effect.map(
      Layer.build(model),
      (context) => Provider.layer({ ...options, ...requestsOf(Context.get(context, LanguageModel), options.name) })
    )
  )

/**
 * A chain as the `LanguageModel`. An error's `cause` is the Failure, and the finish part's `metadata.resilience` says
 * which `provider` answered and whether that was `degraded` or `repaired`.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer: Layer.Layer<LanguageModel, never, Llm> = Layer.effect(LanguageModel, Effect.flatMap(Llm, modelOf))

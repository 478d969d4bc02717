/** An AI SDK model as a provider of a chain. */
import type { LanguageModelV3CallOptions, SharedV3ProviderOptions } from "@ai-sdk/provider"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { defaultMaxBodyBytes } from "../../http/exchange.js"
import type * as ApiKey from "../../llm/ApiKey.js"
import { invalidRequest } from "../../llm/chain/job.js"
import { has } from "../../llm/corrections/correction.js"
import { readsTypes } from "../../llm/dialects/files.js"
import { credentialOf } from "../../llm/providers/apiKey.js"
import type { Backend, Deliver, Overrides, Sample, Sending } from "../../llm/providers/backend.js"
import { estimateUsage, stopFailure, toSample, writtenIn } from "../../llm/providers/sample.js"
import type { Service } from "../../llm/providers/service.js"
import { guardOptions } from "../../policy/options.js"
import type * as Policy from "../../policy/Policy.js"
import * as check from "../../util/check.js"
import { keepRecent } from "../../util/recent.js"
import type { Reply } from "../../wire/reply.js"
import { type Calling, checkModel, type Ended, generate, type Model, stream } from "./callModel.js"
import { prepareCall } from "./prepare.js"
import { usageOf } from "./reading.js"
import { routedFetch } from "./Session.js"
import { Blocks, fromContent, toCallOptions } from "./translate.js"
import { vendorOf } from "./vendor.js"

/**
 * An AI SDK model in a chain. Its guards override the chain's.
 *
 * @since 0.2.0
 * @category options
 */
export interface Options extends Policy.Guarding {
  /** Names the provider in results, errors and events. Default: the model's own name for its provider. */
  readonly name?: string | undefined
  /**
   * Makes the model. Pass `fetch` on to it: that runs on the chain's HttpClient. `call` has what the option `apiKey`
   * gave for the attempt, and the model that `Llm.withOptions` chose, if it chose one.
   */
  readonly model: (
    fetch: typeof globalThis.fetch,
    call: { readonly apiKey: string; readonly model: string | undefined }
  ) => Model
  /** For a key that varies or expires. A fixed one can go straight to the model. */
  readonly apiKey?: ApiKey.Source | undefined
  /** Sent with every call. The `body` of `Llm.withOptions` is merged over it. */
  readonly providerOptions?: SharedV3ProviderOptions | undefined
  /** The output limit for requests that set none. */
  readonly maxTokens?: number | undefined
  /** The media types of the files that it reads. Default: all, and the chain moves on if the model refuses one. */
  readonly files?: ReadonlyArray<string> | undefined
  /** The longest reply. Default: 32 MiB. */
  readonly maxBodyBytes?: number | undefined
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
}

const ownOptions = [
  "name",
  "model",
  "apiKey",
  "providerOptions",
  "maxTokens",
  "files",
  "maxBodyBytes",
  "rules"
] as const

/** A model is kept for each key and name, since it may cache a token. */
const maxModels = 256

const whole = (calling: Calling): Effect.Effect<Ended<Reply>, Failure> =>
  Effect.map(generate(calling), (ended) => {
    const { result, stop } = ended
    const { content, response } = result
    const parts = content.flatMap(fromContent)
    return { ...ended, result: { parts, stop, usage: usageOf(result), model: response?.modelId, id: response?.id } }
  })

const streamed = (calling: Calling, deliver: Deliver): Effect.Effect<Ended<Reply>, Failure> => {
  const blocks = new Blocks()
  let model: string | undefined
  let id: string | undefined
  return Effect.map(
    stream(calling, (part) => {
      if (part.type === "response-metadata") {
        model ??= part.modelId
        id ??= part.id
      }
      const deltas = blocks.push(part)
      return deltas.length === 0 ? Effect.void : deliver(deltas)
    }),
    (ended) => ({
      ...ended,
      result: { parts: blocks.parts(), stop: ended.stop, usage: usageOf(ended.result), model, id }
    })
  )
}

export const makeProvider = (options: Options): Effect.Effect<Service, never, HttpClient.HttpClient> =>
  Effect.map(HttpClient.HttpClient, (client) => {
    check.known("AiSdk.provider", options, [...ownOptions, ...guardOptions])
    const {
      apiKey,
      files = ["*/*"],
      maxBodyBytes = defaultMaxBodyBytes,
      maxTokens,
      model: make,
      name: given,
      providerOptions,
      rules,
      ...guarding
    } = options
    if (typeof make !== "function") check.reject("model", "a function from `fetch` to a model", typeof make)
    if (maxTokens !== undefined) check.integer("maxTokens", maxTokens)
    const http = { client, maxBodyBytes: check.integer("maxBodyBytes", maxBodyBytes) }
    const credential = apiKey === undefined ? { _tag: "Fixed", key: undefined } as const : credentialOf(apiKey)
    const fixedKey = credential._tag === "Fixed" ? credential.key : undefined
    const models = new Map<string, Model>()
    const modelFor = (key: string | undefined, chosen: string | undefined): Model => {
      const id = JSON.stringify([key, chosen])
      const model = models.get(id) ??
        checkModel("What `model` returns", make(routedFetch, { apiKey: key ?? fixedKey ?? "", model: chosen }))
      return keepRecent(models, id, model, maxModels)
    }
    const { modelId, provider: system } = modelFor(undefined, undefined)
    const name = check.text("name", given ?? system.split(".")[0]!)
    const originOf = ({ model }: Overrides): string => `${name} ${system} ${model ?? modelId}`

    const send = (sending: Sending): Effect.Effect<Sample, Failure> =>
      Effect.suspend(() => {
        const { attempt, deliver, inputTokens, key, overrides, secrets } = sending
        const classifying = { provider: sending.name, rules, secrets: [fixedKey ?? "", ...secrets] }
        const model = modelFor(key, overrides.model)
        if (overrides.model !== undefined && model.modelId === modelId && overrides.model !== modelId) {
          return Effect.fail(invalidRequest(`The \`model\` function of ${name} ignores the model that the call chose`))
        }
        const call = {
          ...sending.payload as LanguageModelV3CallOptions,
          ...overrides.headers && { headers: overrides.headers }
        }
        const calling = { model, options: call, attempt, classifying, inputTokens, http }
        return Effect.flatMap(deliver === undefined ? whole(calling) : streamed(calling, deliver), (ended) => {
          const { changed, requestId, result: reply } = ended
          const usage = attempt.usage = reply.usage ?? estimateUsage(undefined, inputTokens, writtenIn(reply))
          const known = { origin: originOf(overrides), usage, requestId }
          const failure = stopFailure(reply, { requestId }, ended.classifying)
          return failure
            ? Effect.fail(failure)
            : Effect.succeed({ ...toSample(reply, known, ended.classifying), changed })
        })
      })

    const backend: Backend = {
      system,
      guarding,
      credential,
      reads: readsTypes(files),
      prepare: ({ corrections, overrides, request }) => {
        const limited = {
          ...request,
          maxTokens: request.maxTokens ?? maxTokens,
          cache: has(corrections, "NoCache") ? undefined : request.cache
        }
        const own = { ...providerOptions, ...overrides.body as SharedV3ProviderOptions }
        const vendor = vendorOf({ provider: system, modelId: overrides.model ?? modelId })
        return prepareCall(toCallOptions(limited, originOf(overrides), own), corrections, vendor)
      },
      send
    }
    return { name, model: modelId, backend }
  })

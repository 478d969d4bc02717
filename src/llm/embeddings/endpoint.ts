/** An embedding model behind OpenAI's endpoint. */
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Encoding from "effect/Encoding"
import { describe } from "../../failure/describe.js"
import { guardOptions } from "../../policy/options.js"
import * as check from "../../util/check.js"
import { at, list } from "../../util/read.js"
import { amount, type Json, tokens } from "../../wire/reply.js"
import type { Embedding } from "../providers/backend.js"
import { type Address, connect } from "../providers/connection.js"
import type { EndpointOptions } from "../providers/endpoint.js"
import { readJson } from "../providers/receive.js"
import { estimateUsage, tokensIn } from "../providers/sample.js"
import type { Service } from "../providers/service.js"

/**
 * What an embedding model takes. Its guards override the chain's.
 *
 * @since 0.2.0
 * @category options
 */
export interface EmbeddingOptions extends Omit<EndpointOptions, "maxTokens" | "structuredOutput" | "files"> {
  /** The length of the vectors, for a model that can shorten them. It is checked in every reply. */
  readonly dimensions?: number | undefined
  /** The model's usual name, where `model` is a deployment's or a gateway's name for it. */
  readonly sameAs?: string | undefined
  /** The most texts and tokens in one request. Default: 2,048 (100 for Gemini) and 300,000. */
  readonly batch?: { readonly maxInputs?: number | undefined; readonly maxTokens?: number | undefined } | undefined
}

const ownOptions = [
  "model",
  "baseUrl",
  "name",
  "headers",
  "body",
  "maxBodyBytes",
  "rules",
  "dimensions",
  "sameAs",
  "batch"
] as const

/** A full batch of the longest vectors takes 34 MB in base64. */
const defaultMaxBodyBytes = 64 * 1024 * 1024

/** Undefined for anything but finite numbers, as a list or as base64 of 32-bit floats. */
const vectorOf = (embedding: unknown): ReadonlyArray<number> | undefined => {
  const bytes = typeof embedding === "string" ? Either.getOrUndefined(Encoding.decodeBase64(embedding)) : undefined
  const numbers = bytes !== undefined && bytes.length % 4 === 0
    ? Array.from(new Float32Array(bytes.slice().buffer))
    : list(embedding)
  return numbers.length > 0 && numbers.every(Number.isFinite) ? numbers as ReadonlyArray<number> : undefined
}

/** The vectors in the order of the texts, or what is wrong with them. */
const vectorsOf = (
  data: ReadonlyArray<unknown>,
  texts: ReadonlyArray<string>
): Either.Either<Array<ReadonlyArray<number>>, string> => {
  const count = texts.length
  if (data.length !== count) return Either.left(`It has ${data.length} vectors for ${count} texts`)
  // Gemini leaves out an index of 0, and some servers give none at all, or 0 for every vector.
  const isNumbered = data.some((item) => at(item, "index"))
  const byIndex = new Map(data.map((item, place) => [isNumbered ? at(item, "index") ?? 0 : place, item]))
  const vectors = data.flatMap((_, index) => {
    const vector = vectorOf(at(byIndex.get(index), "embedding"))
    return vector === undefined ? [] : [vector]
  })
  if (vectors.length < count) return Either.left("A vector is missing, or is not made of numbers")
  // Some servers answer with zeros when the model fails. Such a vector has no direction to compare.
  if (vectors.some((vector, index) => !vector.some(Boolean) && texts[index]!.trim() !== "")) {
    return Either.left("A vector is all zeros")
  }
  return vectors.every(({ length }) => length === vectors[0]!.length)
    ? Either.right(vectors)
    : Either.left("Its vectors differ in length")
}

export const makeEmbedder = (
  address: Address,
  options: EmbeddingOptions
): Effect.Effect<Service, never, HttpClient.HttpClient> =>
  Effect.map(HttpClient.HttpClient, (transport) => {
    check.known("embedder", options, [...ownOptions, ...guardOptions])
    const {
      baseUrl,
      batch = {},
      body,
      dimensions = body?.dimensions as number | undefined,
      headers,
      maxBodyBytes = defaultMaxBodyBytes,
      model,
      name = address.name,
      rules,
      sameAs,
      ...guarding
    } = options
    const { post, url } = connect(address, { baseUrl, headers, maxBodyBytes, rules }, transport)
    const isGemini = url.hostname === "generativelanguage.googleapis.com"
    // Base64 is a quarter of the size, but not every compatible server has it.
    const hasBase64 = /(?:^|\.)api\.openai\.com$|\.azure\.(?:com|us|cn)$/.test(url.hostname)
    const { maxInputs = isGemini ? 100 : 2048, maxTokens = 300_000 } = check.known("batch", batch, [
      "maxInputs",
      "maxTokens"
    ])
    const embedding: Embedding = {
      // Gemini takes a name with this prefix or without it.
      space: check.text("model", sameAs ?? model).toLowerCase().replace(/^models\//, ""),
      dimensions: dimensions === undefined ? undefined : check.integer("dimensions", dimensions),
      maxInputs: check.integer("batch.maxInputs", maxInputs),
      maxTokens: check.integer("batch.maxTokens", maxTokens),
      embed: (texts, dispatch) =>
        post(
          {
            ...hasBase64 && { encoding_format: "base64" },
            ...body,
            model,
            input: texts,
            ...dimensions && { dimensions }
          },
          dispatch,
          (incoming) =>
            Effect.flatMap(
              readJson(incoming, (json): Json | undefined => Array.isArray(json.data) ? json : undefined),
              (json) => {
                const usage = dispatch.attempt.usage = tokens({
                  input: amount(at(json.usage, "prompt_tokens") ?? at(json.usage, "total_tokens")),
                  output: 0
                }) ??
                  estimateUsage(undefined, () => tokensIn(texts.join("").length), 0)
                const { status } = incoming.sent.response
                return Either.match(vectorsOf(list(json.data), texts), {
                  onLeft: (detail) => Effect.fail(describe({ reason: "BadGateway", status, detail }, incoming.options)),
                  onRight: (vectors) => Effect.succeed({ vectors, usage })
                })
              }
            )
        )
    }
    const send = () => Effect.dieMessage("An embedding model writes no text")
    const { credential } = address
    return {
      name: check.text("name", name),
      model,
      backend: { system: address.name, url, guarding, credential, embedding, send, reads: () => false }
    }
  })

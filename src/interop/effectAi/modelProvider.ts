/** Single requests through a `LanguageModel`. */
import * as AiError from "@effect/ai/AiError"
import type * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Response from "@effect/ai/Response"
import * as Tool from "@effect/ai/Tool"
import * as Effect from "effect/Effect"
import { isParseError } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { describe } from "../../failure/describe.js"
import { type Failure, make, type Usage } from "../../failure/Failure.js"
import { wellFormed } from "../../llm/dialects/dialect.js"
import { adapt } from "../../llm/dialects/history.js"
import type { JsonSchema, Options, Reply, Request } from "../../llm/Provider.js"
import { stopFailure } from "../../llm/providers/sample.js"
import { at } from "../../util/read.js"
import { amount, tokens } from "../../wire/reply.js"
import { toPrompt } from "./prompt.js"

/** Describes itself as the caller's schema and accepts anything, since the chain does the checking. */
const describedAs = (jsonSchema: JsonSchema): Schema.Schema<any> => Schema.Unknown.annotations({ jsonSchema })

const optionsOf = ({ messages, toolChoice, tools }: Request) => ({
  prompt: toPrompt(wellFormed(adapt(messages, ""))),
  ...tools.length > 0 && {
    toolkit: {
      tools: Object.fromEntries(
        tools.map((
          { description, name, parameters }
        ) => [name, Tool.make(name, { description }).setParameters(describedAs(parameters) as never)])
      ),
      handle: () => Effect.dieMessage("Tool calls go back to the chain's caller")
    },
    toolChoice: typeof toolChoice === "object" ? { tool: toolChoice.name } : toolChoice,
    disableToolCallResolution: true
  }
})

type Parts = ReadonlyArray<Response.AnyPart>

/** `@effect/ai` passes on each vendor's own counts. Claude's input leaves out the cache, and Gemini's output its thinking. */
const usageOf = ({ metadata, usage }: Response.FinishPart): Usage | undefined => {
  const own = at(metadata, "anthropic", "usage") ?? at(metadata, "bedrock", "usage")
  const cacheRead = amount(usage.cachedInputTokens)
  const cacheWrite = amount(at(own, "cache_creation_input_tokens") ?? at(own, "cacheWriteInputTokens"))
  const isCacheApart = own !== undefined || cacheRead > amount(usage.inputTokens)
  const input = amount(usage.inputTokens) + (isCacheApart ? cacheRead + cacheWrite : 0)
  const output = Math.max(amount(usage.outputTokens), input === 0 ? 0 : amount(usage.totalTokens) - input)
  return tokens({ input, output, cacheRead, cacheWrite, reasoning: amount(usage.reasoningTokens) })
}

const replyOf = (parts: Parts, provider: string): Effect.Effect<Reply, Failure> => {
  const finish = parts.find((part) => part.type === "finish")
  const reason = finish?.reason
  // Claude always gives a reason, so one that is unknown is a new kind of early stop.
  if (reason === "pause" || reason === "other" || (reason === "unknown" && at(finish?.metadata, "anthropic"))) {
    return Effect.fail(stopFailure({ parts: [], stop: reason }, {}, { provider })!)
  }
  if (reason === "content-filter") {
    return Effect.fail(
      make("ContentPolicy", { provider, message: `${provider}: blocked by a content policy. Change the prompt.` })
    )
  }
  if (reason === "error") {
    return Effect.fail(
      make("ServerError", { provider, message: `${provider}: generation ended in an error. Retry later.` })
    )
  }
  return Effect.succeed({
    toolCalls: parts.flatMap((part) =>
      part.type === "tool-call" && !part.providerExecuted ? [{ id: part.id, name: part.name, input: part.params }] : []
    ),
    finishReason: reason === "length" ? reason : undefined,
    usage: finish && usageOf(finish)
  })
}

/**
 * `MalformedOutput` is also what a response that cannot be decoded comes as, such as a gateway's own error. Outside an
 * object or a tool call it is no bad sample, so it must be backed off from and count for the breaker.
 */
const blame = ({ tools }: Request, provider: string) => (error: unknown): unknown =>
  AiError.isAiError(error) && error._tag === "MalformedOutput" && isParseError(error.cause) &&
    error.method !== "generateObject" &&
    tools.length === 0
    ? describe({ reason: "BadGateway", detail: "The response is not in the provider's format" }, { provider })
    : error

export const requestsOf = (
  model: LanguageModel.Service,
  provider: string
): Pick<Options<never>, "generate" | "stream"> => ({
  generate: (request) => {
    const options = optionsOf(request) as LanguageModel.GenerateTextOptions<{}>
    const answered = request.schema === undefined
      ? Effect.map(model.generateText(options), ({ content, text }) => ({ content, text }))
      : Effect.map(model.generateObject({ ...options, schema: describedAs(request.schema) }), ({ content, value }) => ({
        content,
        text: JSON.stringify(value)
      }))
    return Effect.flatMap(
      Effect.mapError(answered, blame(request, provider)),
      ({ content, text }) => Effect.map(replyOf(content, provider), (reply) => ({ ...reply, text }))
    )
  },
  stream: (request) =>
    Stream.suspend(() => {
      const calls: Array<Response.AnyPart> = []
      const parts: Stream.Stream<Response.AnyPart, unknown> = model.streamText(
        optionsOf(request) as LanguageModel.GenerateTextOptions<{}>
      )
      // An empty piece shows that the model is still at work.
      return Stream.mapEffect(
        Stream.mapError(parts, blame(request, provider)),
        (part): Effect.Effect<string | Reply, unknown> => {
          if (part.type === "error") return Effect.fail(part.error)
          if (part.type === "tool-call") calls.push(part)
          return part.type === "finish"
            ? replyOf([...calls, part], provider)
            : Effect.succeed(part.type === "text-delta" ? part.delta : "")
        }
      )
    })
})

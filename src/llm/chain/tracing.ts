/** A span and metrics for each request, named as OpenTelemetry's GenAI conventions name them. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import type * as Tracer from "effect/Tracer"
import type { Failure, Usage } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { lasting, type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { histogram, type Labels, secondsBuckets } from "../../runtime/metrics.js"
import { setParentSpan, spanTime } from "../../runtime/observability.js"
import { Timers } from "../../runtime/Timers.js"
import type { Sample } from "../providers/backend.js"
import type { Request } from "../providers/request.js"
import type { Service } from "../providers/service.js"

const durations = histogram("gen_ai.client.operation.duration", "GenAI operation duration", secondsBuckets)
const firstChunks = histogram(
  "gen_ai.client.operation.time_to_first_chunk",
  "Time until a stream's first content",
  secondsBuckets
)
const tokens = histogram("gen_ai.client.token.usage", "Number of input and output tokens used", {
  start: 1,
  factor: 4,
  count: 15
})

const finishReasons = { stop: "stop", length: "length", toolCalls: "tool_calls", other: "other" }

/** A call can choose its model. Those past this many for one provider are measured as "other". */
const maxModels = 100

/** An id comes from the server, which could send any amount. */
const maxIdLength = 200

/** Takes the whole of an attempt's effect, whose exit ends the span. An embedding has no `request` and no `sample`. */
export type Trace = <A extends object, R>(
  effect: Effect.Effect<A & { readonly sample?: Sample }, Failure, R>,
  sending: { readonly model: string; readonly request?: Request; readonly attempt: AttemptContext }
) => Effect.Effect<A, Failure, R>

/** Tagging a metric hashes every label. Effect keeps each metric for good in any case. */
const remember = <K, A>(make: (key: K) => A): (key: K) => A => {
  const made = new Map<K, A>()
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key)!
}

interface Measured {
  readonly seconds: number
  readonly secondsToContent: number | undefined
  readonly usage: Usage | undefined
  readonly error: string | undefined
}

type Measure = (measured: Measured, fiber: RunningFiber) => void

const makeMeasure = (common: Labels): Measure => {
  const input = tokens({ ...common, unit: "{token}", "gen_ai.token.type": "input" })
  const output = tokens({ ...common, unit: "{token}", "gen_ai.token.type": "output" })
  const durationOf = remember((error: string | undefined) =>
    durations({ ...common, unit: "s", ...error !== undefined && { "error.type": error } })
  )
  const firstChunk = firstChunks({ ...common, unit: "s" })
  const writes = common["gen_ai.operation.name"] === "chat"
  return ({ error, seconds, secondsToContent, usage }, fiber) => {
    durationOf(error)(seconds, fiber)
    if (secondsToContent !== undefined) firstChunk(secondsToContent, fiber)
    if (usage === undefined) return
    input(usage.inputTokens, fiber)
    if (writes) output(usage.outputTokens, fiber)
  }
}

/** Takes the labels as JSON. */
const measureOf = remember((labels: string) => makeMeasure(JSON.parse(labels)))

const errorType = (cause: Cause.Cause<Failure>, attempt: AttemptContext): string =>
  Option.match(Cause.failureOption(cause), {
    onSome: ({ reason }) => reason,
    onNone: () => attempt.watchdog.caused(cause) ? "Timeout" : Cause.isDie(cause) ? "_OTHER" : "Cancelled"
  })

export const makeTrace = (name: string, provider: Service): Trace => {
  const { backend } = provider
  const { embedding, url } = backend
  const operation = embedding === undefined ? "chat" : "embeddings"
  const server = url && {
    "server.address": url.hostname,
    "server.port": Number(url.port || (url.protocol === "http:" ? 80 : 443))
  }
  const attributesOf = (model: string): Record<string, string | number> => ({
    "gen_ai.operation.name": operation,
    "gen_ai.provider.name": backend.system,
    "gen_ai.request.model": model,
    ...server
  })
  const labelsOf = (model: string): Labels => Record.map(attributesOf(model), String)
  const measures = new Map<string, Measure>()
  const measureFor = (given: string): Measure => {
    const model = measures.has(given) || measures.size < maxModels ? given : "other"
    return measures.get(model) ?? measures.set(model, measureOf(JSON.stringify(labelsOf(model)))).get(model)!
  }

  return (effect, { attempt, model, request }) =>
    withFiber((running) => {
      const fiber = lasting(running)
      const end = (span: Tracer.Span, exit: Exit.Exit<{ readonly sample?: Sample }, Failure>): void => {
        const { committedAt, startedAt, usage } = attempt
        const secondsToContent = committedAt === undefined ? undefined : (committedAt - startedAt) / 1000
        const sample = Exit.isSuccess(exit) ? exit.value.sample : undefined
        const error = Exit.isFailure(exit) ? errorType(exit.cause, attempt) : undefined
        const note = (key: string, value: unknown): void => value === undefined ? undefined : span.attribute(key, value)
        note("resilience.provider", name)
        note("resilience.attempt", attempt.number)
        note("gen_ai.output.type", request && (request.schema === undefined ? "text" : "json"))
        note("gen_ai.request.max_tokens", request?.maxTokens)
        note("gen_ai.request.temperature", request?.temperature)
        note("gen_ai.request.top_p", request?.topP)
        note("gen_ai.request.top_k", request?.topK)
        note("gen_ai.request.seed", request?.seed)
        note("gen_ai.response.id", sample?.responseId?.slice(0, maxIdLength))
        note("gen_ai.response.time_to_first_chunk", secondsToContent)
        note("gen_ai.response.model", sample?.model)
        note("gen_ai.response.finish_reasons", sample && [finishReasons[sample.finishReason]])
        note("gen_ai.usage.input_tokens", usage?.inputTokens)
        if (request !== undefined) {
          note("gen_ai.usage.output_tokens", usage?.outputTokens)
          note("gen_ai.usage.cache_read.input_tokens", usage?.cachedInputTokens)
          note("gen_ai.usage.cache_creation.input_tokens", usage?.cacheWriteTokens)
          note("gen_ai.usage.reasoning.output_tokens", usage?.reasoningTokens)
        }
        note("error.type", error)
        const seconds = (new Timers(fiber).now() - startedAt) / 1000
        measureFor(model)({ seconds, secondsToContent, usage, error }, fiber)
        span.end(spanTime(fiber), exit)
      }
      const start = Effect.makeSpan(`${operation} ${model}`, {
        kind: "client",
        captureStackTrace: false,
        attributes: attributesOf(model)
      })
      return Effect.flatMap(start, (span) => {
        attempt.onEnd((exit) => end(span, exit as Parameters<typeof end>[1]))
        return Effect.zipRight(setParentSpan(running, span), effect)
      })
    })
}

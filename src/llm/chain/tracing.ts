/** A span and metrics for each request, named as OpenTelemetry's GenAI conventions name them. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type * as Tracer from "effect/Tracer"
import type { Failure, Usage } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { histogram, type Labels, secondsBuckets } from "../../runtime/metrics.js"
import { setParentSpan, spanTime } from "../../runtime/observability.js"
import { Timers } from "../../runtime/Timers.js"
import type { Sample } from "../providers/backend.js"
import type { Request } from "../providers/request.js"
import type { Service } from "../providers/service.js"

const durations = histogram("gen_ai.client.operation.duration", "GenAI operation duration", secondsBuckets)
const tokens = histogram("gen_ai.client.token.usage", "Number of input and output tokens used", {
  start: 1,
  factor: 4,
  count: 15
})

const finishReasons = { stop: "stop", length: "length", toolCalls: "tool_calls", other: "other" }

/** A call can choose its model. Those past this many for one provider are measured as "other". */
const maxModels = 100

/** Takes the whole of an attempt's effect, whose exit ends the span. */
export type Trace = <A extends { readonly sample: Sample }, R>(
  effect: Effect.Effect<A, Failure, R>,
  sending: { readonly model: string; readonly request: Request; readonly attempt: AttemptContext }
) => Effect.Effect<A, Failure, R>

/** Tagging a metric hashes every label. Effect keeps each metric for good in any case. */
const remember = <K, A>(make: (key: K) => A): (key: K) => A => {
  const made = new Map<K, A>()
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key)!
}

type Measure = (fiber: RunningFiber, seconds: number, usage: Usage | undefined, error: string | undefined) => void

const makeMeasure = (common: Labels): Measure => {
  const input = tokens({ ...common, unit: "{token}", "gen_ai.token.type": "input" })
  const output = tokens({ ...common, unit: "{token}", "gen_ai.token.type": "output" })
  const durationOf = remember((error: string | undefined) =>
    durations({ ...common, unit: "s", ...error !== undefined && { "error.type": error } })
  )
  return (fiber, seconds, usage, error) => {
    durationOf(error)(seconds, fiber)
    if (usage === undefined) return
    input(usage.inputTokens, fiber)
    output(usage.outputTokens, fiber)
  }
}

/** Takes the labels as JSON. */
const measureOf = remember((labels: string) => makeMeasure(JSON.parse(labels)))

const errorType = (cause: Cause.Cause<Failure>, attempt: AttemptContext): string =>
  Option.match(Cause.failureOption(cause), {
    onSome: ({ reason }) => reason,
    onNone: () => attempt.watchdog.caused(cause) ? "Timeout" : Cause.isDie(cause) ? "_OTHER" : "Cancelled"
  })

export const makeTrace = (name: string, { backend }: Service): Trace => {
  const labelsOf = (model: string): Labels => ({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": backend.system,
    "gen_ai.request.model": model,
    ...backend.host && { "server.address": backend.host }
  })
  const measures = new Map<string, Measure>()
  const measureFor = (given: string): Measure => {
    const model = measures.has(given) || measures.size < maxModels ? given : "other"
    return measures.get(model) ?? measures.set(model, measureOf(JSON.stringify(labelsOf(model)))).get(model)!
  }

  return (effect, { attempt, model, request }) =>
    withFiber((fiber) => {
      const end = (span: Tracer.Span, exit: Exit.Exit<{ readonly sample: Sample }, Failure>): void => {
        const { usage } = attempt
        const sample = Exit.isSuccess(exit) ? exit.value.sample : undefined
        const error = Exit.isFailure(exit) ? errorType(exit.cause, attempt) : undefined
        const note = (key: string, value: unknown): void => value === undefined ? undefined : span.attribute(key, value)
        note("resilience.provider", name)
        note("resilience.attempt", attempt.number)
        note("gen_ai.output.type", request.schema === undefined ? "text" : "json")
        note("gen_ai.request.max_tokens", request.maxTokens)
        note("gen_ai.request.temperature", request.temperature)
        note("gen_ai.request.top_p", request.topP)
        note("gen_ai.request.top_k", request.topK)
        note("gen_ai.request.seed", request.seed)
        note("gen_ai.response.model", sample?.model)
        note("gen_ai.response.finish_reasons", sample && [finishReasons[sample.finishReason]])
        note("gen_ai.usage.input_tokens", usage?.inputTokens)
        note("gen_ai.usage.output_tokens", usage?.outputTokens)
        note("error.type", error)
        measureFor(model)(fiber, (new Timers(fiber).now() - attempt.startedAt) / 1000, usage, error)
        span.end(spanTime(fiber), exit)
      }
      const start = Effect.makeSpan(`chat ${model}`, {
        kind: "client",
        captureStackTrace: false,
        attributes: labelsOf(model)
      })
      return Effect.flatMap(start, (span) => {
        attempt.onEnd((exit) => end(span, exit as Parameters<typeof end>[1]))
        return Effect.zipRight(setParentSpan(fiber, span), effect)
      })
    })
}

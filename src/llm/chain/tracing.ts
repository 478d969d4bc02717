/** A span and metrics for each request, named as OpenTelemetry's GenAI conventions name them. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import * as Option from "effect/Option"
import * as Tracer from "effect/Tracer"
import type { Failure, Usage } from "../../failure/Failure.js"
import type { Try } from "../../policy/engine/AttemptContext.js"
import { secondsBoundaries } from "../../policy/events/telemetry.js"
import type { Sample } from "../providers/backend.js"
import type { Request } from "../providers/request.js"
import type { Service } from "../providers/service.js"

const durationKey = MetricKey.histogram(
  "gen_ai.client.operation.duration",
  secondsBoundaries,
  "GenAI operation duration"
)
const tokensKey = MetricKey.histogram(
  "gen_ai.client.token.usage",
  MetricBoundaries.exponential({ start: 1, factor: 4, count: 15 }),
  "Number of input and output tokens used"
)

const finishReasons = { stop: "stop", length: "length", toolCalls: "tool_calls", other: "other" }

/** Takes the whole of an attempt's effect, whose exit ends the span. */
export type Trace = <A extends { readonly sample: Sample }, R>(
  effect: Effect.Effect<A, Failure, R>,
  request: Request,
  attempt: Try
) => Effect.Effect<A, Failure, R>

/** Tagging a metric hashes every label. Effect keeps each metric for good in any case. */
const remember = <K, A>(make: (key: K) => A): (key: K) => A => {
  const made = new Map<K, A>()
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key)!
}

type Labels = Readonly<Record<string, string>>
type Measure = (seconds: number, usage: Usage | undefined, error: string | undefined) => void

const makeMeasure = (common: Labels): Measure => {
  const histogram = (key: MetricKey.MetricKey.Histogram, own: Labels): Metric.Metric.Histogram<number> => {
    const labels = Object.entries({ ...common, ...own }).map(([label, value]) => MetricLabel.make(label, value))
    return Metric.fromMetricKey(MetricKey.taggedWithLabels(key, labels))
  }
  const input = histogram(tokensKey, { unit: "{token}", "gen_ai.token.type": "input" })
  const output = histogram(tokensKey, { unit: "{token}", "gen_ai.token.type": "output" })
  const durationOf = remember((error: string | undefined) =>
    histogram(durationKey, error === undefined ? { unit: "s" } : { unit: "s", "error.type": error })
  )
  return (seconds, usage, error) => {
    durationOf(error).unsafeUpdate(seconds, [])
    if (usage === undefined) return
    input.unsafeUpdate(usage.inputTokens, [])
    output.unsafeUpdate(usage.outputTokens, [])
  }
}

/** Takes the labels as JSON. */
const measureOf = remember((labels: string) => makeMeasure(JSON.parse(labels)))

const errorType = (cause: Cause.Cause<Failure>, attempt: Try): string =>
  Option.match(Cause.failureOption(cause), {
    onSome: ({ reason }) => reason,
    onNone: () => attempt.watchdog.caused(cause) ? "Timeout" : Cause.isDie(cause) ? "_OTHER" : "Cancelled"
  })

export const makeTrace = (name: string, { backend, model }: Service): Trace => {
  const common = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": backend.system,
    "gen_ai.request.model": model,
    ...backend.host && { "server.address": backend.host }
  }
  const measure = measureOf(JSON.stringify(common))

  return (effect, request, attempt) =>
    Effect.withFiberRuntime((fiber) => {
      const clock = Context.get(fiber.currentDefaultServices, Clock.Clock)
      const timed = fiber.getFiberRef(FiberRef.currentTracerTimingEnabled)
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
        measure((clock.unsafeCurrentTimeMillis() - attempt.startedAt) / 1000, usage, error)
        span.end(timed ? clock.unsafeCurrentTimeNanos() : 0n, exit)
      }
      const start = Effect.makeSpan(`chat ${model}`, { kind: "client", captureStackTrace: false, attributes: common })
      return Effect.flatMap(start, (span) => {
        attempt.onEnd((exit) => end(span, exit as Parameters<typeof end>[1]))
        // The attempt's context ends with its fiber, so it need not be put back.
        const context = Context.add(fiber.currentContext, Tracer.ParentSpan, span)
        return Effect.zipRight(FiberRef.set(FiberRef.currentContext, context), effect)
      })
    })
}

import { expect, it } from "@effect/vitest"
import { Effect, Metric, Tracer } from "effect"
import { Llm } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { groq, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const traced = (effect) =>
  Effect.gen(function*() {
    const spans = []
    const base = yield* Effect.tracer
    const tracer = Tracer.make({ ...base, span: (...args) => (spans.push(base.span(...args)), spans.at(-1)) })
    yield* Effect.withTracer(effect, tracer)
    return spans
  })

it.effect(
  "each request has a span under its call's, which ends however the request does",
  virtually(function*() {
    const request = { prompt: "Hi", maxTokens: 9, check: () => Effect.withSpan(Effect.void, "check") }
    const program = Effect.zipRight(Llm.generateText(request), Effect.withSpan(Effect.void, "later"))
    const spans = yield* traced(
      scenario([groq()], [Fault.status(503), Fault.silence, Fault.ok], program, { timeout: "5 seconds" })
    )
    expect(spans.map(({ attributes, name, parent, status }) => [
      name,
      parent.value?.name,
      attributes.get("error.type"),
      Number(status.endTime - status.startTime) / 1e6
    ])).toEqual([
      ["Llm.generateText", undefined, undefined, 5600],
      ["chat llama", "Llm.generateText", "Overloaded", 0],
      ["chat llama", "Llm.generateText", "Timeout", 5000],
      ["chat llama", "Llm.generateText", undefined, 0],
      ["check", "chat llama", undefined, 0],
      ["later", undefined, undefined, 0]
    ])
    expect(Object.fromEntries(spans[3].attributes)).toMatchObject({
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "groq",
      "gen_ai.request.model": "llama",
      "gen_ai.request.max_tokens": 9,
      "gen_ai.response.finish_reasons": ["stop"],
      "gen_ai.usage.input_tokens": 10,
      "server.address": "api.groq.com"
    })
  })
)

it.effect(
  "durations and tokens are measured under the conventions' names",
  virtually(function*() {
    yield* scenario([groq({ model: "measured" })], [Fault.status(503), Fault.delay("2 seconds")])
    const measured = (yield* Metric.snapshot).flatMap(({ metricKey: { name, tags }, metricState: { count, sum } }) => {
      const labels = Object.fromEntries(tags.map(({ key, value }) => [key, value]))
      return labels["gen_ai.request.model"] === "measured"
        ? [[`${name} ${labels["error.type"] ?? labels["gen_ai.token.type"] ?? "ok"}`, [count, sum]]]
        : []
    })
    expect(Object.fromEntries(measured)).toEqual({
      "gen_ai.client.operation.duration Overloaded": [1, 0],
      "gen_ai.client.operation.duration ok": [1, 2],
      "gen_ai.client.token.usage input": [1, 10],
      "gen_ai.client.token.usage output": [1, 5]
    })
  })
)

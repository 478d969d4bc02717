import { Effect, Metric, Tracer } from "effect"

/** Yields the spans that an effect began, in order. */
export const traced = (effect) =>
  Effect.gen(function*() {
    const spans = []
    const base = yield* Effect.tracer
    const tracer = Tracer.make({ ...base, span: (...args) => (spans.push(base.span(...args)), spans.at(-1)) })
    yield* Effect.withTracer(effect, tracer)
    return spans
  })

/** The series that have a label. Metrics are global, so each test gives its own a value that no other uses. */
export const seriesWith = (label, wanted) =>
  Effect.map(Metric.snapshot, (all) =>
    all.flatMap(({ metricKey: { name, tags }, metricState }) => {
      const labels = Object.fromEntries(tags.map(({ key, value }) => [key, value]))
      return labels[label] === wanted ? [{ name, labels, state: metricState }] : []
    }))

/** Metrics that are looked up once and then updated between effects. A look-up costs more than the rest of an attempt. */
import * as Metric from "effect/Metric"
import type { RunningFiber } from "./fiber.js"

export type Labels = Readonly<Record<string, string>>

/** Records a value in one series, with the labels that `Metric.CurrentMetricAttributes` gave the fiber. */
export type Series = (value: number, fiber: RunningFiber) => void

/** Buckets that grow by a factor. */
export interface Buckets {
  readonly start: number
  readonly factor: number
  readonly count: number
}

/** The buckets that OpenTelemetry advises for model calls: 10 ms, doubling to 82 s. */
export const secondsBuckets: Buckets = { start: 0.01, factor: 2, count: 15 }

const seriesOf = (metric: Metric.Metric<number, unknown>): Series => (value, fiber) =>
  metric.updateUnsafe(value, fiber.context)

export const counter = (name: string, description: string): (labels: Labels) => Series => (attributes) =>
  seriesOf(Metric.counter(name, { description, attributes, incremental: true }))

export const gauge = (name: string, description: string): (labels: Labels) => Series => (attributes) =>
  seriesOf(Metric.gauge(name, { description, attributes }))

export const histogram = (name: string, description: string, buckets: Buckets): (labels: Labels) => Series => {
  const boundaries = Metric.exponentialBoundaries(buckets)
  return (attributes) => seriesOf(Metric.histogram(name, { description, attributes, boundaries }))
}

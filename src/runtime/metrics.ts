/** Metrics that are looked up once and then updated between effects. A look-up costs more than the rest of an attempt. */
import * as FiberRef from "effect/FiberRef"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import type { RunningFiber } from "./fiber.js"

export type Labels = Readonly<Record<string, string>>

/** Records a value in one series, with the labels that `Effect.tagMetrics` gave the fiber. */
export type Series = (value: number, fiber: RunningFiber) => void

/** Buckets that grow by a factor. */
export interface Buckets {
  readonly start: number
  readonly factor: number
  readonly count: number
}

/** The buckets that OpenTelemetry advises for model calls: 10 ms, doubling to 82 s. */
export const secondsBuckets: Buckets = { start: 0.01, factor: 2, count: 15 }

const seriesOf =
  (key: MetricKey.MetricKey.Counter<number> | MetricKey.MetricKey.Gauge<number> | MetricKey.MetricKey.Histogram) =>
  (labels: Labels): Series => {
    const tags = Object.entries(labels).map(([label, value]) => MetricLabel.make(label, value))
    const metric = Metric.fromMetricKey(MetricKey.taggedWithLabels(key as MetricKey.MetricKey.Histogram, tags))
    return (value, fiber) => metric.unsafeUpdate(value, fiber.getFiberRef(FiberRef.currentMetricLabels))
  }

export const counter = (name: string, description: string): (labels: Labels) => Series =>
  seriesOf(MetricKey.counter(name, { description, incremental: true }))

export const gauge = (name: string, description: string): (labels: Labels) => Series =>
  seriesOf(MetricKey.gauge(name, { description }))

export const histogram = (name: string, description: string, buckets: Buckets): (labels: Labels) => Series =>
  seriesOf(MetricKey.histogram(name, MetricBoundaries.exponential(buckets), description))

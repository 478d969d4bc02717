/** Sends each event to the metrics, the current span, the log and the subscribers. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as LogLevel from "effect/LogLevel"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import { Timers } from "../../runtime/Timers.js"
import { currentListeners } from "../engine/ambient.js"
import type { Event } from "../Events.js"
import { summary } from "./summary.js"

/** The buckets that OpenTelemetry advises for model calls: 10 ms, doubling to 82 s. */
export const secondsBoundaries = MetricBoundaries.exponential({ start: 0.01, factor: 2, count: 15 })

const eventsKey = MetricKey.counter("resilience.events", { description: "Events of the guards", incremental: true })
const durationKey = MetricKey.histogram("resilience.attempt.duration", secondsBoundaries, "Seconds per attempt")

const detailOf = (event: Event): string => {
  switch (event._tag) {
    case "Attempted":
      return event.reason ?? event.outcome
    case "Waiting":
      return event.why
    case "TimedOut":
      return event.phase
    case "BreakerChanged":
      return event.state
    case "Hedged":
      return event.to === event.provider ? "same" : "next"
    default:
      return event.failure.reason
  }
}

const makeMeters = (provider: string, kind: string, detail: string) => {
  const labels = [MetricLabel.make("provider", provider), MetricLabel.make("detail", detail)]
  return {
    events: Metric.fromMetricKey(MetricKey.taggedWithLabels(eventsKey, [...labels, MetricLabel.make("event", kind)])),
    duration: Metric.fromMetricKey(MetricKey.taggedWithLabels(durationKey, labels))
  }
}

/** Names can come from URLs, and Effect keeps a metric for good. Those past this many are counted as "other". */
const maxProviders = 1000

/** Looking a tagged metric up costs more than the rest of an attempt. */
const meters = new Map<string, Map<string, ReturnType<typeof makeMeters>>>()

const metersOf = (name: string, kind: string, detail: string): ReturnType<typeof makeMeters> => {
  const provider = meters.size < maxProviders || meters.has(name) ? name : "other"
  let own = meters.get(provider)
  if (own === undefined) meters.set(provider, own = new Map())
  const key = kind === "Attempted" ? detail : `${kind} ${detail}`
  let found = own.get(key)
  if (found === undefined) own.set(key, found = makeMeters(provider, kind, detail))
  return found
}

const isNews = (event: Event): boolean =>
  event._tag === "FellBack" || event._tag === "ServedStale" ||
  (event._tag === "BreakerChanged" && event.state === "Open")

/** Does at once what needs no effect, and returns the rest, if there is any. */
export const publish = (fiber: Fiber.RuntimeFiber<unknown, unknown>, event: Event): Effect.Effect<void> | undefined => {
  const detail = detailOf(event)
  const labels = fiber.getFiberRef(FiberRef.currentMetricLabels)
  const { duration, events } = metersOf(event.provider, event._tag, detail)
  events.unsafeUpdate(1, labels)
  if (event._tag === "Attempted") duration.unsafeUpdate(Duration.toMillis(event.duration) / 1000, labels)
  if (fiber.currentSpan?._tag === "Span") {
    const attributes = { provider: event.provider, detail, message: summary(event) }
    fiber.currentSpan.event(
      `resilience.${event._tag}`,
      BigInt(Math.round(new Timers(fiber).now() * 1000)) * 1000n,
      attributes
    )
  }
  const level = isNews(event) ? LogLevel.Warning : LogLevel.Debug
  const logged = level.ordinal >= fiber.getFiberRef(FiberRef.currentMinimumLogLevel).ordinal
  const listeners = fiber.getFiberRef(currentListeners)
  if (!logged && listeners.length === 0) return undefined
  const heard = Effect.forEach(listeners, (listener) => listener(event), { discard: true })
  return logged
    ? Effect.logWithLevel(level, `${event.provider}: ${summary(event)}`).pipe(
      Effect.annotateLogs({ event: event._tag, provider: event.provider }),
      Effect.zipRight(heard)
    )
    : heard
}

export const emit = (event: Event | undefined): Effect.Effect<void> =>
  event === undefined ? Effect.void : Effect.withFiberRuntime((fiber) => publish(fiber, event) ?? Effect.void)

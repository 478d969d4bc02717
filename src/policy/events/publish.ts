/** Sends each event to the metrics, the current span, the log and the handlers. */
import * as Effect from "effect/Effect"
import * as LogLevel from "effect/LogLevel"
import { type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { readLocal } from "../../runtime/fiberLocal.js"
import { currentSpan, isLogged, spanTime } from "../../runtime/observability.js"
import { Timers } from "../../runtime/Timers.js"
import type { ChangeLog } from "./ChangeLog.js"
import { currentListeners, handle, startHandlers } from "./listeners.js"
import { detailOf, measure } from "./meters.js"
import { summary } from "./summary.js"
import type { Event } from "./types.js"

const levels = { Debug: LogLevel.Debug, Info: LogLevel.Info, Warning: LogLevel.Warning } as const

/** Where an event comes from. */
export interface Source {
  readonly log: ChangeLog
  readonly tenant?: string | undefined
  /** When its call stops waiting for handlers, by `Timers.now`. */
  readonly waitUntil: number
}

/** Does at once what needs no effect, and returns the rest, if there is any. */
const record = (fiber: RunningFiber, plain: Event, { log, tenant }: Source): Effect.Effect<void> | undefined => {
  const event = tenant === undefined ? plain : { ...plain, tenant }
  const { _tag, provider } = event
  measure(fiber, event)
  currentSpan(fiber)?.event(`resilience.${_tag}`, spanTime(fiber), {
    provider,
    detail: detailOf(event),
    message: summary(event)
  })
  const news = log.newsOf(event, () => new Timers(fiber).now())
  const level = levels[news?.level ?? "Debug"]
  const listeners = readLocal(fiber, currentListeners)
  const handled = listeners.length === 0 ? undefined : handle(listeners, event)
  if (!isLogged(fiber, level)) return handled
  return Effect.logWithLevel(level, `${provider}: ${news?.message ?? summary(event)}`).pipe(
    Effect.annotateLogs({ event: _tag, provider, ...tenant !== undefined && { tenant } }),
    Effect.zipRight(handled ?? Effect.void)
  )
}

/** Publishes events now. Returns the wait for their handlers, or undefined if they have all finished. */
export const publish = (
  fiber: RunningFiber,
  events: ReadonlyArray<Event>,
  source: Source
): Effect.Effect<unknown> | undefined => {
  let work: Effect.Effect<void> | undefined
  for (const event of events) {
    const rest = record(fiber, event, source)
    if (rest !== undefined) work = work === undefined ? rest : Effect.zipRight(work, rest)
  }
  return work && startHandlers(fiber, work, source.waitUntil)
}

export const emit = (event: Event | undefined, source: Source): Effect.Effect<void> =>
  event === undefined ? Effect.void : withFiber((fiber) => publish(fiber, [event], source) ?? Effect.void)

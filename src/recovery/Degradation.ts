/**
 * * Does less while a dependency is down, and more again when it is back. A dependency is down while its breaker is open
 * or its quota is exhausted, or when you mark it so.
 *
 * @since 0.1.0
 */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as PubSub from "effect/PubSub"
import * as Stream from "effect/Stream"
import type { Event } from "../policy/Events.js"
import { currentListeners } from "../policy/events/listeners.js"
import { holdMillis } from "../policy/guards/cooldown.js"
import { register } from "../runtime/fiberLocal.js"
import * as check from "../util/check.js"

/**
 * The names of policies or providers that must all be up. An inner list needs only one of its members.
 *
 * @since 0.1.0
 * @category models
 */
export type Needs = ReadonlyArray<string | ReadonlyArray<string>>

/**
 * What the program can do, and what each part of that needs.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** From the most capable down. The level is the first whose needs are met, or else the last. */
  readonly levels?: ReadonlyArray<{ readonly name: string; readonly needs?: Needs | undefined }> | undefined
  readonly features?: Readonly<Record<string, Needs>> | undefined
}

/**
 * What the program can do now.
 *
 * @since 0.1.0
 * @category models
 */
export interface State {
  readonly level: string
  /** The dependencies that are down. */
  readonly down: ReadonlyArray<string>
  /** The features that are off. */
  readonly disabled: ReadonlyArray<string>
}

/**
 * The program's capabilities.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  /** A dependency whose break is over counts as up, since only a call can show that it is. */
  readonly state: Effect.Effect<State>
  readonly isEnabled: (feature: string) => Effect.Effect<boolean>
  /** The state when a dependency goes down or has proved to be back. A slow reader gets the last 64. */
  readonly notices: Stream.Stream<State>
  /** Holds until `markUp`, whatever its breaker does. */
  readonly markDown: (dependency: string) => Effect.Effect<void>
  readonly markUp: (dependency: string) => Effect.Effect<void>
  /** @internal */
  readonly suspendAll: (millis: number | undefined) => Effect.Effect<void>
}

/**
 * The capabilities as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class Degradation extends Context.Tag("effect-resilience/Degradation")<Degradation, Service>() {}

/** How long an event says that its provider is down for: 0 if it is up, and undefined if it says nothing. */
const downFor = (event: Event): number | undefined => {
  // One key's throttling, or one tenant's empty quota, leaves the provider up for the others.
  if (event._tag === "BreakerChanged") {
    if (event.partition !== undefined) return undefined
    return event.state === "Closed" ? 0 : event.delay && Duration.toMillis(event.delay)
  }
  return event._tag === "Attempted" && event.failure?.reason === "QuotaExhausted" && event.tenant === undefined
    ? holdMillis(event.failure)
    : undefined
}

const make = (options: Options) =>
  Effect.gen(function*() {
    const { features = {}, levels = [{ name: "full" }] } = check.known("Degradation", options, ["levels", "features"])
    const last = levels.at(-1) ?? check.reject("levels", "at least one", levels)
    const known = [...new Set([...levels.map(({ needs = [] }) => needs), ...Object.values(features)].flat(2))]
    const notices = yield* PubSub.sliding<State>(64)
    const marked = new Set<string>()
    const outages = new Map<string, number>()
    let suspendedUntil = -Infinity

    const stateAt = (now: number): State => {
      const down = known.filter((name) =>
        marked.has(name) || now < Math.max(suspendedUntil, outages.get(name) ?? -Infinity)
      )
      const isMet = (needs: Needs = []): boolean =>
        needs.every((need) => [need].flat().some((name) => !down.includes(name)))
      return {
        level: (levels.find(({ needs }) => isMet(needs)) ?? last).name,
        down,
        disabled: Object.keys(features).filter((name) => !isMet(features[name]))
      }
    }
    // As of the beginning of time no break is over, so this is the state that has been proved.
    const proved = (): State => stateAt(-Number.MAX_VALUE)
    const change = (apply: (now: number) => unknown): Effect.Effect<void> =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const before = proved()
        apply(now)
        const after = proved()
        return before.down.join() === after.down.join() ? Effect.void : Effect.zipRight(
          Effect.logWarning(
            `Running at level ${after.level}. Down: ${after.down.join(", ") || "nothing"}. Off: ${
              after.disabled.join(", ") || "nothing"
            }.`
          ),
          Effect.asVoid(PubSub.publish(notices, after))
        )
      })

    yield* register(currentListeners, (event: Event) => {
      const { provider } = event
      const recovered = event._tag === "Attempted" && event.outcome === "Success" &&
        event.startedAt >= (outages.get(provider) ?? Infinity)
      const millis = recovered ? 0 : downFor(event)
      if (millis === undefined || !known.includes(provider)) return Effect.void
      return change((now) => millis === 0 ? outages.delete(provider) : outages.set(provider, now + millis))
    })

    const state = Effect.map(Clock.currentTimeMillis, stateAt)
    return {
      state,
      isEnabled: (feature) =>
        Effect.map(state, ({ disabled }) => !disabled.includes(check.oneOf("feature", feature, Object.keys(features)))),
      notices: Stream.fromPubSub(notices),
      markDown: (dependency) => change(() => marked.add(check.oneOf("dependency", dependency, known))),
      markUp: (dependency) =>
        change(() => [marked.delete(check.oneOf("dependency", dependency, known)), outages.delete(dependency)]),
      suspendAll: (millis) => change((now) => suspendedUntil = millis === undefined ? -Infinity : now + millis)
    } satisfies Service
  })

/**
 * Follows the breakers of the program that it is provided to.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options): Layer.Layer<Degradation> => Layer.scoped(Degradation, make(options))

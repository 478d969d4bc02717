/** Members of Effect 3's `Effect` that Effect 4 lacks, or runs differently. */
import * as Clock from "effect/Clock"
import type * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dual } from "effect/Function"
import type { Severity } from "effect/LogLevel"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import type { Scope } from "effect/Scope"
import type { ParentSpan, Span, SpanOptions } from "effect/Tracer"
import { servicesIn } from "../context.js"
import { later, nextTask } from "../later.js"

type Any = Effect.Effect<any, any, any>

/**
 * `Effect.callback` runs the waiting fiber inside the call of `resume`. Here it runs afterwards, so the code that wakes
 * a fiber finishes changing its own state first.
 */
export const async = <A, E = never, R = never>(
  register: (
    resume: (effect: Effect.Effect<A, E, R>) => void,
    signal: AbortSignal
  ) => void | Effect.Effect<void, never, R>
): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    const start = (resume: (effect: Effect.Effect<A, E, R>) => void, signal: AbortSignal) => {
      let isWaiting = false
      const cancel = register((effect) => isWaiting ? later(fiber, () => resume(effect)) : resume(effect), signal)
      isWaiting = true
      return cancel
    }
    // Effect makes an AbortController only for a function with two parameters.
    return Effect.callback<A, E, R>(register.length > 1 ? start : (resume) => start(resume, undefined as never))
  })

/**
 * A fork of Effect 4 is interruptible unless it is told to be as its parent is. It also waits for a turn of the event
 * loop, by when TestClock has moved on, so these start at once and wait for `nextTask`.
 */
const asParent = { uninterruptible: "inherit", startImmediately: true } as const

export const fork = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<Fiber.Fiber<A, E>, never, R> =>
  Effect.forkChild(Effect.andThen(nextTask, self), asParent)

export const forkDaemon = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<Fiber.Fiber<A, E>, never, R> =>
  Effect.forkDetach(Effect.andThen(nextTask, self), asParent)

export const forkScoped = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<Fiber.Fiber<A, E>, never, R | Scope> =>
  Effect.forkScoped(Effect.andThen(nextTask, self), asParent)

/** An interruption does not wait for the effect to end. */
export const disconnect = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    forkDaemon(Effect.interruptible(self)),
    Fiber.join,
    (fiber) => Effect.sync(() => fiber.interruptUnsafe())
  )

export const context = <R>(): Effect.Effect<Context.Context<R>, never, R> => Effect.map(Effect.context<R>(), servicesIn)

export const dieMessage = (message: string): Effect.Effect<never> =>
  Effect.suspend(() => Effect.die(new Error(message)))

export const exists = <A, E, R>(
  items: Iterable<A>,
  test: (item: A, index: number) => Effect.Effect<boolean, E, R>
): Effect.Effect<boolean, E, R> => Effect.map(Effect.findFirst(items, test), Option.isSome)

export const negate = <E, R>(self: Effect.Effect<boolean, E, R>): Effect.Effect<boolean, E, R> =>
  Effect.map(self, (value) => !value)

export const repeatN = <A, E, R>(self: Effect.Effect<A, E, R>, times: number): Effect.Effect<A, E, R> =>
  times <= 0 ? self : Effect.flatMap(self, () => repeatN(self, times - 1))

export const whenEffect = Effect.when

type Tapped<A, E, R, X> = [X] extends [Effect.Effect<any, infer E2, infer R2>] ? Effect.Effect<A, E | E2, R | R2>
  : Effect.Effect<A, E, R>

/** Effect 4's takes no function that returns a plain value. */
export const tap: {
  <A, X>(f: (value: NoInfer<A>) => X): <E, R>(self: Effect.Effect<A, E, R>) => Tapped<A, E, R, X>
  <A, E, R, B, E2, R2>(
    self: Effect.Effect<A, E, R>,
    f: Effect.Effect<B, E2, R2> | ((value: NoInfer<A>) => Effect.Effect<B, E2, R2>)
  ): Effect.Effect<A, E | E2, R | R2>
  <A, E, R, X>(self: Effect.Effect<A, E, R>, f: (value: NoInfer<A>) => X): Tapped<A, E, R, X>
} = dual(2, (self: Any, f: (value: unknown) => unknown) =>
  Effect.flatMap(self, (value) => {
    const result = Effect.isEffect(f) ? f : f(value)
    return Effect.isEffect(result) ? Effect.as(result as Any, value) : Effect.succeed(value)
  }))

/** Effect 4 takes `captureStackTrace` apart from the other options, and only where it records a stack. */
export const makeSpan: (name: string, options?: SpanOptions) => Effect.Effect<Span> = Effect.makeSpan

export const withSpan: {
  (
    name: string,
    options?: SpanOptions
  ): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, Exclude<R, ParentSpan>>
  <A, E, R>(
    self: Effect.Effect<A, E, R>,
    name: string,
    options?: SpanOptions
  ): Effect.Effect<A, E, Exclude<R, ParentSpan>>
} = dual(
  (args) => Effect.isEffect(args[0]),
  (self: Any, name: string, options?: SpanOptions) => Effect.withSpan(self, name, options)
)

export const logWithLevel = (level: Severity, ...message: ReadonlyArray<unknown>): Effect.Effect<void> =>
  Effect.logWithLevel(level)(...message)

export const tapBoth = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  taps: { onFailure: (error: E) => Effect.Effect<unknown>; onSuccess: (value: A) => Effect.Effect<unknown> }
): Effect.Effect<A, E, R> => Effect.tap(Effect.tapError(self, taps.onFailure), taps.onSuccess)

interface Timeout<E> {
  readonly duration: Duration.Input
  readonly onTimeout: () => E
}

export const timeoutFail: {
  <E2>(options: Timeout<E2>): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | E2, R>
  <A, E, R, E2>(self: Effect.Effect<A, E, R>, options: Timeout<E2>): Effect.Effect<A, E | E2, R>
} = dual(
  2,
  (self: Any, { duration, onTimeout }: Timeout<unknown>) =>
    Effect.timeoutOrElse(self, { duration, orElse: () => Effect.failSync(onTimeout) })
)

export const tryMap = <A, E, R, B, E2>(
  self: Effect.Effect<A, E, R>,
  options: { readonly try: (value: A) => B; readonly catch: (error: unknown) => E2 }
): Effect.Effect<B, E | E2, R> =>
  Effect.flatMap(self, (value) => Effect.try({ try: () => options.try(value), catch: options.catch }))

export const tryMapPromise = <A, E, R, B, E2>(
  self: Effect.Effect<A, E, R>,
  options: { readonly try: (value: A) => PromiseLike<B>; readonly catch: (error: unknown) => E2 }
): Effect.Effect<B, E | E2, R> =>
  Effect.flatMap(self, (value) => Effect.tryPromise({ try: () => options.try(value), catch: options.catch }))

interface With<S> {
  (service: S): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, service: S): Effect.Effect<A, E, R>
}

export const withClock: With<Clock.Clock> = dual(
  2,
  (self: Any, clock: Clock.Clock) => Effect.provideService(self, Clock.Clock, clock)
)

export const withRandom: With<Random.Random> = dual(
  2,
  (self: Any, random: Random.Random) => Effect.provideService(self, Random.Random, random)
)

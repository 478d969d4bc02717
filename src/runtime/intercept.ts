/** Wraps a service at the point where it is read, however deep inside an effect it was provided. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import { identity } from "effect/Function"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as RuntimeFlagsPatch from "effect/RuntimeFlagsPatch"
import * as Supervisor from "effect/Supervisor"

interface FiberInternals {
  setFiberRef<A>(ref: FiberRef.FiberRef<A>, value: A): void
}

/**
 * Before each step of a fiber, swaps a new context for a copy whose lookup of one key is wrapped. Only the lookup
 * changes: merging contexts goes by their entries, so each service keeps the precedence that it had.
 */
class Interceptor extends Supervisor.AbstractSupervisor<void> {
  readonly value: Effect.Effect<void> = Effect.void
  private readonly copies = new WeakSet<Context.Context<never>>()
  private readonly key: string
  private readonly wrap: (service: any) => unknown

  constructor(key: string, wrap: (service: any) => unknown) {
    super()
    this.key = key
    this.wrap = wrap
  }

  override onEffect<A, E>(fiber: Fiber.RuntimeFiber<A, E>): void {
    if (this.copies.has(fiber.currentContext)) return
    // A fiber ignores a new context that equals its old one, so each copy gets an entry that is its alone.
    const services = new Map(fiber.currentContext.unsafeMap).set("effect-resilience/intercepted", {})
    const get = (key: string): unknown => key === this.key ? this.wrap(services.get(key)) : services.get(key)
    const copy = Context.unsafeMake<never>(Object.assign(new Map(services), { get }))
    this.copies.add(copy)
    ;(fiber as typeof fiber & FiberInternals).setFiberRef(FiberRef.currentContext, copy)
  }
}

const everyStep = RuntimeFlagsPatch.enable(RuntimeFlags.OpSupervision)

/**
 * Runs `self` so that every lookup of `tag` gives `wrap` of the service in force there, or of `undefined` where there
 * is none. Providing the service instead would hide one that a layer captured, and be hidden by one provided inside.
 */
export const interceptService = <A, E, R, I, S>(
  self: Effect.Effect<A, E, R>,
  tag: Context.Tag<I, S>,
  wrap: (service: S | undefined) => S
): Effect.Effect<A, E, R> =>
  self.pipe(
    Effect.withRuntimeFlagsPatch(everyStep),
    Effect.supervised(new Interceptor(tag.key, wrap)),
    // This puts the caller's own context back afterwards.
    Effect.mapInputContext(identity<Context.Context<R>>)
  )

/** Wraps a service at the point where it is read, however deep inside an effect it was provided. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scheduler from "effect/Scheduler"

/**
 * Runs `self` so that every lookup of `tag` gives `wrap` of the service in force there, or of `undefined` where there
 * is none. Providing the service instead would hide one that a layer captured, and be hidden by one provided inside.
 *
 * A scheduler is asked before each step of a fiber and of its children. This one then swaps a new context for a copy
 * whose lookup of one key is wrapped. Merging contexts goes by their entries, so each service keeps its precedence.
 */
export const interceptService = <A, E, R, I, S>(
  self: Effect.Effect<A, E, R>,
  tag: Context.Key<I, S>,
  wrap: (service: S | undefined) => S
): Effect.Effect<A, E, R> =>
  Effect.updateContext(self, (context: Context.Context<R>) => {
    const outer = Context.get(context, Scheduler.Scheduler)
    const mayYield = !Context.get(context, Scheduler.PreventSchedulerYield)
    const copies = new WeakSet<Context.Context<never>>()
    const scheduler: Scheduler.Scheduler = {
      executionMode: outer.executionMode,
      makeDispatcher: () => outer.makeDispatcher(),
      shouldYield: (fiber) => {
        // The outer scheduler goes first, since it may be an interceptor too.
        const yields = outer.shouldYield(fiber)
        if (!copies.has(fiber.context)) {
          const services = new Map(fiber.context.mapUnsafe)
          const get = (key: string): unknown => key === tag.key ? wrap(services.get(key)) : services.get(key)
          fiber.setContext(Context.makeUnsafe(Object.assign(new Map(services), { get })))
          copies.add(fiber.context)
        }
        return yields && mayYield
      }
    }
    return Context.add(Context.add(context, Scheduler.Scheduler, scheduler), Scheduler.PreventSchedulerYield, false)
  })

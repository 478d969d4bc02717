/** Effect 4 keeps a fiber's own state in its Context, beside its services. This tells the two apart. */
import * as Context from "effect/Context"

/** What the keys of the toolkit's fiber-locals start with. */
export const localPrefix = "effect-resilience/local/"

const effectState =
  /^effect\/(?:(?:Clock|ConfigProvider|Console|Random|Supervisor|Tracer)$|(?:Logger|References|Scheduler)\b|Metric\/Current)/

/** The services alone. Providing them later leaves the clock, logging, deadline and subscribers of that time in force. */
export const servicesIn = <R>(context: Context.Context<R>): Context.Context<R> => {
  const services = new Map(context.mapUnsafe)
  for (const key of services.keys()) if (key.startsWith(localPrefix) || effectState.test(key)) services.delete(key)
  return Context.makeUnsafe(services)
}

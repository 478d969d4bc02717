/**
 * A callback for `Effect.async` or `Effect.uninterruptibleMask`, in an effect that runs once. It lets go of `use` when it
 * is called. V8 makes those effects' own closures in the old generation, where they would keep all that `use` leads to
 * alive until a major collection. That costs a fifth of a model call.
 */
export const once = <F extends (argument: any) => unknown>(use: F): F => {
  // Not an array, which V8 would come to make in the old generation too, along with `use`.
  let held: F | undefined = use
  return ((argument) => {
    const taken = held!
    held = undefined
    return taken(argument)
  }) as F
}

/** Values that a fiber inherits from the code around it. Every installed copy of the package shares them by name. */
import * as Differ from "effect/Differ"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { globalValue } from "effect/GlobalValue"
import type { Scope } from "effect/Scope"
import { refsOf, type RunningFiber } from "./fiber.js"

export type FiberLocal<A> = FiberRef.FiberRef<A>

const ours = globalValue("effect-resilience/fiberLocals", () => new WeakSet<object>())

/** A value that passes from a fiber to its children, and never back. */
export const fiberLocal = <A>(name: string, initial: A): FiberLocal<A> => {
  const local = globalValue(`effect-resilience/${name}`, () => FiberRef.unsafeMake(initial, { join: (own) => own }))
  ours.add(local)
  return local
}

type Patch<A> = (members: ReadonlyArray<A>) => ReadonlyArray<A>

/** A list that is merged like a set, so that two Layers built side by side both keep their member. */
export const fiberLocalSet = <A>(name: string): FiberLocal<ReadonlyArray<A>> =>
  globalValue(`effect-resilience/${name}`, () => {
    const empty: Patch<A> = (members) => members
    const differ = Differ.make<ReadonlyArray<A>, Patch<A>>({
      empty,
      diff: (before, after) =>
        before === after ? empty : (members) => [
          ...members.filter((member) => after.includes(member) || !before.includes(member)),
          ...after.filter((member) => !before.includes(member) && !members.includes(member))
        ],
      combine: (first, second) => (members) => second(first(members)),
      patch: (patch, members) => patch(members)
    })
    return FiberRef.unsafeMakePatch<ReadonlyArray<A>, Patch<A>>([], { differ, fork: empty })
  })

/** Adds a member for the life of a scope. Done in a Layer, it reaches the program that the Layer is provided to. */
export const register = <A>(set: FiberLocal<ReadonlyArray<A>>, member: A): Effect.Effect<void, never, Scope> =>
  Effect.locallyScopedWith(set, (members) => [...members, member])

export const readLocal = <A>(fiber: RunningFiber, local: FiberLocal<A>): A => fiber.getFiberRef(local)

export const getLocal = <A>(local: FiberLocal<A>): Effect.Effect<A> => FiberRef.get(local)

/** Runs an effect with the local set to `value`. */
export const withLocal = <A, E, R, V>(
  effect: Effect.Effect<A, E, R>,
  local: FiberLocal<V>,
  value: V
): Effect.Effect<A, E, R> => Effect.locally(effect, local, value)

/** Sets the local for the life of a fiber, in place. Call it only among the fiber's first steps, before it shares its FiberRefs. */
export const initLocal = <A>(fiber: RunningFiber, local: FiberLocal<A>, value: A): void =>
  void refsOf(fiber).locals.set(local, [[fiber.id(), value]])

/** Whether a fiber set any FiberRef that its parent would inherit. Inheriting costs a fifth of an attempt. */
const changedFiberRefs = (fiber: RunningFiber): boolean => {
  for (const [ref, stack] of refsOf(fiber).locals) {
    const isChanged = stack[0][0] === fiber.id() && (stack.length === 1 || stack[0][1] !== stack[1]![1])
    if (isChanged && ref !== FiberRef.currentRuntimeFlags && !ours.has(ref)) return true
  }
  return false
}

/** Takes over the FiberRefs that an ended child set. Undefined if it set none. */
export const inheritanceFrom = (child: RunningFiber): Effect.Effect<void> | undefined =>
  changedFiberRefs(child) ? child.inheritAll : undefined

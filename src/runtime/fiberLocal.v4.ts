/** Values that a fiber inherits from the code around it. Every installed copy of the package shares them by name. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { localPrefix } from "./context.js"
import type { RunningFiber } from "./fiber.js"
import { globalValue } from "./standIns/GlobalValue.js"

/** A local that is not one Reference, and so reads and writes the Context itself. */
interface Composite<A> {
  readonly key: string
  read(context: Context.Context<never>): A
  write<R>(context: Context.Context<R>, value: A): Context.Context<R>
}

export type FiberLocal<A> = Context.Reference<A> | Composite<A>

const isComposite = <A>(local: FiberLocal<A>): local is Composite<A> => typeof local === "object"

/** A value that passes from a fiber to its children, and never back. */
export const fiberLocal = <A>(name: string, initial: A): FiberLocal<A> =>
  Context.Reference(localPrefix + name, { defaultValue: () => initial })

/** Merging Layers keeps one value for a key, so each registered member has a key of its own, under its set's. */
interface Registration<A> {
  readonly member: A
  isOpen: boolean
}

/** A list that was set by hand, and the registrations that it replaced. */
interface Assigned<A> {
  readonly members: ReadonlyArray<A>
  readonly replaced: ReadonlyArray<Registration<A>>
}

const memberPrefix = `${localPrefix}members/`

/** Present when a set has a registration, so that a program with none never searches its Context. */
const markOf = (key: string): Context.Reference<boolean> =>
  Context.Reference(`${memberPrefix}marks/${key}`, { defaultValue: () => false })

const counter = globalValue("effect-resilience/registrations", () => ({ next: 0 }))

/** A list that is merged like a set, so that two Layers built side by side both keep their member. */
export const fiberLocalSet = <A>(name: string): FiberLocal<ReadonlyArray<A>> => {
  const key = `${memberPrefix}${name}/`
  const mark = markOf(key)
  const assigned = Context.Reference<Assigned<A>>(localPrefix + name, {
    defaultValue: () => ({ members: [], replaced: [] })
  })
  const found = new WeakMap<object, ReadonlyArray<Registration<A>>>()
  const registrationsIn = (context: Context.Context<never>): ReadonlyArray<Registration<A>> => {
    let registrations = found.get(context)
    if (registrations === undefined) {
      const list: Array<Registration<A>> = []
      context.mapUnsafe.forEach((value, entry) => entry.startsWith(key) && list.push(value))
      found.set(context, registrations = list)
    }
    return registrations
  }
  return {
    key,
    read: (context) => {
      const { members, replaced } = Context.get(context, assigned)
      if (!Context.get(context, mark)) return members
      const added = registrationsIn(context).filter((one) => one.isOpen && !replaced.includes(one))
      return added.length === 0 ? members : [...members, ...added.map((one) => one.member)]
    },
    write: (context, members) =>
      Context.add(context, assigned, { members, replaced: Context.get(context, mark) ? registrationsIn(context) : [] })
  }
}

/** Adds a member for the life of a scope. Done in a Layer, it reaches the program that the Layer is provided to. */
export const register = <A>(set: FiberLocal<ReadonlyArray<A>>, member: A): Effect.Effect<void, never, Scope> =>
  Effect.withFiber((fiber) => {
    const registration: Registration<A> = { member, isOpen: true }
    const own = Context.Service<never, Registration<A>>(`${set.key}${counter.next++}`)
    fiber.setContext(Context.add(Context.add(fiber.context, markOf(set.key), true), own, registration))
    return Effect.addFinalizer(() => Effect.sync(() => registration.isOpen = false))
  })

/** Adds what an effect registers to the Context that it builds, since a Layer passes on nothing else. */
export const keepingRegistrations = <A, E, R>(
  build: Effect.Effect<Context.Context<A>, E, R>
): Effect.Effect<Context.Context<A>, E, R> =>
  Effect.withFiber((fiber) => {
    const before = fiber.context.mapUnsafe
    return Effect.map(build, (built) => {
      const added = [...fiber.context.mapUnsafe].filter(([key, value]) =>
        key.startsWith(memberPrefix) && (value === true || !before.has(key))
      )
      return Context.merge(built, Context.makeUnsafe<never>(new Map(added)))
    })
  })

export const readLocal = <A>(fiber: RunningFiber, local: FiberLocal<A>): A =>
  isComposite(local) ? local.read(fiber.context) : fiber.getRef(local)

export const getLocal = <A>(local: FiberLocal<A>): Effect.Effect<A> =>
  Effect.withFiber((fiber) => Effect.succeed(readLocal(fiber, local)))

export const assign = <R, A>(context: Context.Context<R>, local: FiberLocal<A>, value: A): Context.Context<R> =>
  isComposite(local) ? local.write(context, value) : Context.add(context, local, value)

/** Runs an effect with the local set to `value`. */
export const withLocal = <A, E, R, V>(
  effect: Effect.Effect<A, E, R>,
  local: FiberLocal<V>,
  value: V
): Effect.Effect<A, E, R> =>
  Effect.updateContext(effect, (context: Context.Context<R>) => assign(context, local, value))

/** Sets the local for the life of a fiber. Call it as the fiber's first step. */
export const initLocal = <A>(fiber: RunningFiber, local: FiberLocal<A>, value: A): void =>
  fiber.setContext(assign(fiber.context, local, value))

/** A fiber of Effect 4 hands nothing back to its parent. */
export const inheritanceFrom: (child: RunningFiber) => Effect.Effect<void> | undefined = () => undefined

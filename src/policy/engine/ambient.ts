/** What a program tells every guard inside it, wherever those guards were built. */
import * as Differ from "effect/Differ"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { globalValue } from "effect/GlobalValue"
import type { Scope } from "effect/Scope"
import type { Failure } from "../../failure/Failure.js"
import type { Handler } from "../Events.js"
import type { Notice } from "../guards/cooldown.js"

type Patch<A> = (members: ReadonlyArray<A>) => ReadonlyArray<A>

/** A list that is patched like a set, so that two Layers built side by side both keep their member. */
const roster = <A>(name: string): FiberRef.FiberRef<ReadonlyArray<A>> =>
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

export const currentListeners = roster<Handler>("currentListeners")

/** Holds calls back for a cause outside their own policy, such as another process's breaker. It must not block. */
export type Gate = (provider: string, now: number) => Notice | undefined

export const currentGates = roster<Gate>("currentGates")

/** A provider whose promised attempts are spent. */
export interface Spent {
  readonly failure: Failure
  /** Requests made beyond `maxAttempts` so far. */
  readonly extra: number
  readonly canFallBack: boolean
}

/** Says whether one more attempt is worth it. */
export type Advisor = (spent: Spent) => boolean

export const currentAdvisors = roster<Advisor>("currentAdvisors")

/** Adds a member for the life of a scope. Done in a Layer, that reaches the program that the Layer is provided to. */
export const enlist = <A>(list: FiberRef.FiberRef<ReadonlyArray<A>>, member: A): Effect.Effect<void, never, Scope> =>
  Effect.locallyScopedWith(list, (members) => [...members, member])

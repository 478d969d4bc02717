/**
 * Decides which pinned failures run again after the run, or the step around them, has failed. A failed item of a batch
 * must, and a failure that was answered with a fallback or a compensation must not. Both leave the same records, so
 * this goes by what the final error holds and, failing that, by the steps' names.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { isObject } from "../../util/read.js"
import type { Trace, Visit } from "./Trace.js"

/** The errors inside a cause, by whether they are members of a collection or stand alone. */
export interface Contents {
  readonly alone: Set<unknown>
  readonly collected: Set<unknown>
}

export const errorsOf = (cause: Cause.Cause<unknown>): Array<unknown> =>
  [...Cause.failures(cause), ...Cause.defects(cause)].map(Cause.originalError)

const maxDepth = 5

/** An Option counts as a collection, because `Effect.all` in its validating mode wraps each error in one. */
const membersOf = (value: object): ReadonlyArray<unknown> | undefined =>
  Option.isOption(value)
    ? Option.toArray(value)
    : Predicate.isIterable(value) && !Effect.isEffect(value) && ("length" in value || "size" in value)
    ? [...value]
    : undefined

export const contentsOf = (cause: Cause.Cause<unknown>): Contents => {
  const contents: Contents = { alone: new Set(), collected: new Set() }
  const add = (found: unknown, into: Set<unknown>, depth: number): void => {
    const value = Cause.originalError(found)
    if (into.has(value)) return
    into.add(value)
    if (!isObject(value) || depth === maxDepth || ArrayBuffer.isView(value)) return
    if (Cause.isCause(value)) return errorsOf(value).forEach((error) => add(error, into, depth + 1))
    const members = membersOf(value)
    const fields = members ?? Object.values(Object.getOwnPropertyDescriptors(value)).map((property) => property.value)
    for (const field of fields) add(field, members ? contents.collected : into, depth + 1)
  }
  for (const error of errorsOf(cause)) add(error, contents.alone, 0)
  return contents
}

/** A name's kind and item: `charge 17` and `charge alice` are charges, of `17` and of `alice`. */
export const partsOf = (
  name: string
): { readonly kind: string; readonly item: string; readonly isNumbered: boolean } => {
  if (/\d/.test(name)) {
    return {
      kind: name.replace(/[0-9a-f-]*\d[0-9a-f-]*/gi, "#"),
      item: name.replace(/\D+/g, " ").trim(),
      isNumbered: true
    }
  }
  const [, kind = "", item = name] = /^(\p{L}{2,})(.*)$/su.exec(name) ?? []
  return { kind, item, isNumbered: false }
}

/** Whether the next step is about the same item, as `refund 17` after `ship 17` is. */
const wasAnswered = ({ name, next }: Visit): boolean =>
  next !== undefined && next.name !== name && partsOf(name).item !== "" &&
  partsOf(next.name).item === partsOf(name).item

/** The visits that look like items of a loop. A row of failures that one success ends is a chain of fallbacks. */
const loopItems = (visits: ReadonlyArray<Visit>, accepts: "AnyNumbered" | "OnlyRepeating"): Array<Visit> => {
  const kinds = new Map<string, Array<Visit>>()
  const repeats = new Set<Visit>()
  for (const visit of visits) {
    const { kind } = partsOf(visit.name)
    if (kinds.get(kind)?.push(visit) === undefined) kinds.set(kind, [visit])
    else repeats.add(visit)
  }
  return [...kinds.values()].flatMap((members) => {
    const isChain = members.findIndex(({ ending }) => ending === "Done") === members.length - 1
    return isChain || members.every(({ name }) => name === members[0]!.name) ?
      [] :
      members.filter(({ name, next }) =>
        next === undefined || repeats.has(next) || (accepts === "AnyNumbered" && partsOf(name).isNumbered)
      )
  })
}

/** The pinned visits of a trace that should run again. */
export const toRetry = ({ ended, visits }: Trace, cause: Cause.Cause<unknown>): Array<Visit> => {
  if (!visits.some(({ isPinned }) => isPinned) || Cause.isInterruptedOnly(cause)) return []
  const { alone, collected } = contentsOf(cause)
  const thrown = visits.filter(({ errors }) => errors.some((error) => alone.has(error)))
  const listed = visits.filter(({ errors }) => errors.some((error) => collected.has(error)))
  // An error that holds no step's error was made by the run's code, most likely from the latest failures.
  const blamed = thrown.length > 0 ? thrown : visits.filter(({ ending, isPinned }) => ending === "Failed" && !isPinned)
  const kinds = new Set([...blamed, ...listed].map(({ name }) => partsOf(name).kind))
  const items = Cause.isDie(cause) && kinds.size === 0
    ? []
    : loopItems(visits, thrown.length > 0 ? "OnlyRepeating" : "AnyNumbered")
      .filter(({ name }) => kinds.size === 0 || kinds.has(partsOf(name).kind))
  const retried = new Set([...listed, ...items].filter((visit) => !wasAnswered(visit)))
  // Nothing has happened since the failures at the end if each step after the first of them was refused.
  for (let index = visits.length - 2; visits[index]?.ending === "Failed" && visits[index + 1]!.wasRefused; index--) {
    retried.add(visits[index]!)
  }
  // A failure interrupts the steps beside it, and those end right after it.
  ended.forEach((visit, index) => {
    if (visit.ending === "Lost" && retried.has(ended[index - 1]!)) retried.add(visit)
  })
  return [...retried].filter(({ isPinned }) => isPinned)
}

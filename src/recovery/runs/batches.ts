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

/** Whether a step failed or timed out, and was not merely cut short by what happened beside it. */
export const hasFailed = ({ cutBy, ending }: Visit): boolean => ending === "Failed" || cutBy !== undefined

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

/**
 * The branches that were in the midst of a step when this one ended, and so owe nothing to it. The trace's own fiber may
 * have joined the two.
 */
const busyBeside = ({ ended, fiber }: Trace, visit: Visit): Set<Visit["fiber"]> => {
  const beside = ended.slice(ended.indexOf(visit) + 1).filter(({ order }) => order < (visit.endedAfter ?? 0))
  return new Set(beside.map((other) => other.fiber).filter((each) => each !== fiber))
}

/** Whether the next step of its branch is about the same item, as `refund 17` after `ship 17` is. */
const wasAnswered = (trace: Trace, visit: Visit): boolean => {
  const { endedAfter, fiber, name, next } = visit
  const { item } = partsOf(name)
  const answers = (later: Visit | undefined): boolean =>
    later !== undefined && later.name !== name && item !== "" && partsOf(later.name).item === item
  if (!answers(next) || next!.fiber === fiber) return answers(next)
  const busy = busyBeside(trace, visit)
  return answers(trace.visits.slice(endedAfter).find((later) => !busy.has(later.fiber)))
}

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

/** The kinds of loop after which a step about none of its items was saved, as a refund of the whole order is. */
const batchesAnswered = (visits: ReadonlyArray<Visit>): Set<string> => {
  const loops = new Map<string, { readonly items: Set<string>; last: Visit }>()
  for (const visit of visits) {
    const { item, kind } = partsOf(visit.name)
    loops.set(kind, { items: (loops.get(kind)?.items ?? new Set<string>()).add(item), last: visit })
  }
  const isAnswered = ({ items, last }: { readonly items: Set<string>; readonly last: Visit }): boolean =>
    items.size > 1 &&
    visits.slice(last.endedAfter).some(({ ending, name }) => ending === "Done" && !items.has(partsOf(name).item))
  return new Set([...loops].flatMap(([kind, loop]) => isAnswered(loop) ? [kind] : []))
}

/** Whether every call after this one came from a branch that owes nothing to it. */
const wasIgnored = (trace: Trace, visit: Visit): boolean => {
  const busy = busyBeside(trace, visit)
  return trace.visits.slice(visit.endedAfter).every((later) => later.name === visit.name || busy.has(later.fiber))
}

/** The failures that the run's error names, or that look like the failed items of a batch that it sums up. */
const failedItems = (trace: Trace, cause: Cause.Cause<unknown>): Array<Visit> => {
  const { visits } = trace
  const { alone, collected } = contentsOf(cause)
  const thrown = visits.filter(({ errors }) => errors.some((error) => alone.has(error)))
  const listed = new Set(visits.filter(({ errors }) => errors.some((error) => collected.has(error))))
  const named = new Set([...thrown, ...listed])
  const fresh = visits.filter((visit) => hasFailed(visit) && !visit.isPinned)
  // An error that holds no step's error was made by the run's code, most likely from the latest failures.
  const kinds = new Set([...thrown.length > 0 ? thrown : fresh, ...listed].map(({ name }) => partsOf(name).kind))
  const items = new Set(
    Cause.isDie(cause) && kinds.size === 0
      ? []
      : loopItems(visits, thrown.length > 0 ? "OnlyRepeating" : "AnyNumbered")
        .filter(({ name }) => kinds.size === 0 || kinds.has(partsOf(name).kind))
  )
  const isSummary = named.size === 0 || thrown.some((visit) => visit.isPinned && items.has(visit))
  const isList = errorsOf(cause).every(Array.isArray)
  /** A failure that nothing followed may be all that is wrong, so it is tried again by itself first. */
  const isExplained = fresh.some((visit) => named.size === 0 || named.has(visit))
  const lastEffect = visits.findLastIndex(({ ending, isUnsafe, wasRefused }) =>
    ending === "Done" || (isUnsafe && !wasRefused)
  )

  const answered = batchesAnswered(visits)
  const isItem = (visit: Visit): boolean => {
    const { endedAfter = 0, ending, isUnsafe, name, next } = visit
    const { isNumbered } = partsOf(name)
    if (wasAnswered(trace, visit)) return false
    if (!listed.has(visit) && !isSummary && !(ending === "Lost" && listed.size > 0)) return false
    if (lastEffect < endedAfter) return true
    // Another step has had its effect since. If that was its fallback, running it again would do the work twice.
    if (listed.has(visit)) {
      return !answered.has(partsOf(name).kind) && (!isExplained || (items.has(visit) && (isNumbered || isList)))
    }
    return isNumbered || !(isExplained || isUnsafe || next?.isUnsafe)
  }
  return [
    ...[...listed, ...items].filter(isItem),
    ...thrown.filter((visit) => visit.isPinned && wasIgnored(trace, visit))
  ]
}

/** The pinned visits of a trace that should run again. */
export const toRetry = (trace: Trace, cause: Cause.Cause<unknown>): Array<Visit> => {
  const { ended, visits } = trace
  if (!visits.some(({ isPinned }) => isPinned) || Cause.isInterruptedOnly(cause)) return []
  const retried = new Set(failedItems(trace, cause))
  // Nothing has happened since the failures at the end if each step after the first of them was refused.
  for (let index = visits.length - 2; visits[index]?.ending === "Failed" && visits[index + 1]!.wasRefused; index--) {
    retried.add(visits[index]!)
  }
  // A failure interrupts the steps beside it, and those end right after it. One that met its own timeout is not among them.
  ended.forEach((visit, index) => {
    const before = ended[index - 1]!
    if (visit.ending === "Lost" && retried.has(before) && visit.cutBy === before.cutBy) retried.add(visit)
  })
  return [...retried].filter(({ isPinned }) => isPinned)
}

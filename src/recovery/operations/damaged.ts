/** A run whose own record is damaged has lost its id, so it is listed, shown and removed by its key in the store. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import * as Evidence from "../internal/evidence.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { erase } from "../runs/erase.js"
import * as Heads from "../runs/heads.js"

export const find = (store: Service, key: string): Effect.Effect<Records.Opened<Heads.Head> | undefined, StoreError> =>
  /^[a-z0-9_-]{1,128}$/.test(key)
    ? Effect.map(
      Records.read(store, Heads.Head, { space: Heads.space, key }),
      (opened) => opened && Either.isLeft(opened.record) ? opened : undefined
    )
    : Effect.succeed(undefined)

/** Yields false if no damaged run has this key. The letter goes first, since a worker would start the run afresh from it. */
export const remove = (store: Service, key: string): Effect.Effect<boolean, StoreError> =>
  Effect.gen(function*() {
    const opened = yield* find(store, key)
    if (opened === undefined) return false
    yield* Evidence.keep(store, opened, "an operator removed its run")
    yield* Records.forEach(store, Letters.Letter, Letters.space, (each) => {
      const letter = Records.intact(each)
      const runId = letter && Letters.runIdOf(letter)
      return runId === undefined || Records.keyOf(runId) !== key
        ? Effect.void
        : Queue.change(store, each.key, (current) => Effect.succeed(current && null))
    })
    yield* erase(store, opened)
    return true
  })

/**
 * * A store in a directory, one file a record. It needs no server and no native code, and any number of processes on
 * one machine may share it.
 *
 * @since 0.1.0
 */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { resolve } from "node:path"
import { makeLock } from "../runtime/lock.js"
import { at, text } from "../util/read.js"
import * as Files from "./internal/files.js"
import { processPresence } from "./internal/presence.js"
import * as Store from "./Store.js"

/**
 * Keeps records under `directory`, which the first write creates. A write is on the disk when it is acknowledged,
 * and a process that is killed or frozen at any point leaves the old record or the new one, and blocks nobody.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (directory: string): Layer.Layer<Store.Store> =>
  Store.layer(
    Effect.gen(function*() {
      if (typeof directory !== "string" || directory === "") {
        return yield* Effect.die(
          new RangeError(`FileStore.layer: directory must be a path, got ${JSON.stringify(directory)}`)
        )
      }
      const root = resolve(directory)
      const attempt = <A>(verb: string, run: () => Promise<A>): Effect.Effect<A, Store.StoreError> =>
        Effect.tryPromise({ try: run, catch: (error) => explain(error, `${verb} the store at ${root}`) })
      // One write at a time keeps open files bounded, and spares this process from waiting for its own lock.
      const inTurn = makeLock()
      yield* Effect.promise(() => Files.removeLitter(root))
      return Store.make({
        get: (address) => Effect.map(attempt("read", () => Files.get(root, address)), Option.fromNullable),
        swap: (change) => inTurn(Effect.uninterruptible(attempt("write to", () => Files.swap(root, change)))),
        list: (space, page) => attempt("read", () => Files.list(root, space, page)),
        presence: yield* processPresence
      })
    })
  )

const explain = (error: unknown, action: string): Store.StoreError => {
  const full = Files.hasCode(error, "ENOSPC", "EDQUOT", "EFBIG")
  const advice = full ? "Free some space" : "Check that it is a directory that this user may read and write"
  return new Store.StoreError({
    reason: full ? "Full" : "Unavailable",
    retryable: Files.hasCode(error, "EMFILE", "ENFILE", "EBUSY", "EAGAIN", "EIO", "ENOTEMPTY"),
    message: `Could not ${action}: ${text(at(error, "message")) ?? String(error)}. ${advice}.`
  })
}

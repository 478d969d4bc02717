import { Effect, Layer } from "effect"
import { Operations, Store } from "effect-resilience"
import { serve } from "../../src/console/server.js"
import { quiet } from "../support/time.js"

export const token = "a-token-for-the-tests"

/** A test body with a console on a store in memory. Every read of the console's fails while `link.isDown`. */
export const served = (body, options = {}) => () =>
  Effect.gen(function*() {
    const [store, link] = [yield* Store.makeMemory, { isDown: false }]
    const down = new Store.StoreError({ reason: "Unavailable", message: "The store is down." })
    const linked = { ...store, list: (...args) => Effect.suspend(() => link.isDown ? down : store.list(...args)) }
    const layer = Layer.provide(Operations.layer, Layer.succeed(Store.Store, linked))
    const operations = yield* Effect.provide(Operations.Operations, layer)
    const url = yield* serve({ store: "memory", operator: "ada", readOnly: false, port: 0, token, ...options }).pipe(
      Effect.provideService(Operations.Operations, operations)
    )
    yield* Effect.provideService(Effect.gen(() => body({ url, operations, link })), Store.Store, store)
  }).pipe(Effect.scoped, quiet)

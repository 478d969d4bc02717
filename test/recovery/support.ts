import { Effect, Fiber, Layer, Schema } from "effect"
import { DeadLetters, Notifier, Run, Store } from "effect-resilience"
import { hang, virtually } from "../support/time.js"

/** A test body with a store in memory and a notifier that keeps its incidents. */
export const stored = (body) =>
  virtually(function*() {
    const incidents = []
    const store = yield* Store.makeMemory
    const layers = Layer.merge(
      Layer.succeed(Store.Store, store),
      Notifier.layer((incident) => Effect.sync(() => incidents.push(incident)))
    )
    yield* Effect.provide(Effect.scoped(Effect.gen(() => body({ store, incidents }))), layers)
  })

/** Steps that note their names in `ran`. */
export const recorder = () => {
  const ran = []
  return {
    ran,
    step: (name, options) =>
      Run.step(name, Schema.String, Effect.sync(() => (ran.push(name), name.toUpperCase())), options)
  }
}

/** Runs an effect as a process that dies once `when` says so of a write, which is then not made. */
export const dyingAt = (when) => (effect) =>
  Effect.flatMap(Store.Store, (store) => {
    let dead = false
    const gone = Effect.fail(new Store.StoreError({ reason: "Full", message: "No space left on device." }))
    const swap = (change) => Effect.suspend(() => {
      dead ||= when(change)
      return dead ? gone : store.swap(change)
    })
    return Effect.either(Effect.provideService(effect, Store.Store, { ...store, swap }))
  })

export const saving = (name) => ({ value }) => value?.includes(`"state":"Done","name":"${name}"`) ?? false

export const reason = (effect) => Effect.map(Effect.flip(effect), (error) => error.reason)

export const statusOf = (runId) => Effect.map(Run.get(runId), ({ value }) => value?.status)

export const letterStates = Effect.map(DeadLetters.list({ limit: Infinity }), (all) => all.map(({ state }) => state))

/** Steps whose work is set by name in `does`, and that note in `done` each time that it succeeds. */
export const services = (does = {}) => {
  const done = []
  const work = (name) => Effect.suspend(() => Effect.map(does[name] ?? Effect.void, () => (done.push(name), name)))
  return { does, done, work, step: (name, options) => Run.step(name, Schema.String, work(name), options) }
}

let machines = 0

/**
 * A process on a machine of its own, which reaches the test's store over a link. `link.fault` replaces each operation
 * while it is set. `crash` kills the process from inside, and `terminate` is SIGTERM.
 */
export const spawn = (program) =>
  Effect.gen(function*() {
    const store = yield* Store.Store
    const link = { fault: undefined, stopping: false }
    const over = (name) => (...args) =>
      Effect.suspend(() => link.fault?.(store[name](...args), name, ...args) ?? store[name](...args))
    const presence = {
      self: `machine ${machines++}`,
      isGone: () => Effect.succeed(false),
      isStopping: () => link.stopping
    }
    const layer = Store.layer(Effect.succeed({ get: over("get"), list: over("list"), swap: over("swap"), presence }))
    const kill = Effect.suspend(() => {
      link.fault = () => Effect.interrupt
      return Fiber.interruptFork(fiber)
    })
    const self = { link, crash: Effect.zipRight(kill, hang) }
    const fiber = yield* Effect.fork(Effect.provide(Effect.suspend(() => program(self)), layer))
    const terminate = Effect.suspend(() => (link.stopping = true, Fiber.interrupt(fiber)))
    return {
      link,
      kill,
      terminate,
      join: Fiber.join(fiber),
      ended: Fiber.await(fiber),
      interrupt: Fiber.interrupt(fiber)
    }
  })

/** Runs a program until it crashes or ends, and then lets its leases run out. */
export const life = (program) =>
  Effect.flatMap(spawn(program), ({ ended }) => Effect.zipLeft(ended, Effect.sleep("31 seconds")))

export const working = (handlers, duration, options) =>
  Effect.provide(Effect.sleep(duration), DeadLetters.layerWorker(handlers, options))

export const unavailable = () =>
  Effect.fail(new Store.StoreError({ reason: "Unavailable", message: "The store is down." }))

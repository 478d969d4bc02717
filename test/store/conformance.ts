/** What every back end promises. Runs, dead letters and error budgets rely on nothing else. */
import { describe, expect, it } from "@effect/vitest"
import { Cause, Context, Effect, Exit, FastCheck, Layer, Option, type Scope } from "effect"
import * as Store from "../../src/store/Store.js"

/**
 * `open` prepares an empty store for one test and gives a Layer that connects to it. The Layer is built twice, and
 * the two connections must share their data as two processes would.
 */
export const conformance = (
  name: string,
  open: Effect.Effect<Layer.Layer<Store.Store, unknown>, unknown, Scope.Scope>
) =>
  describe(`${name} keeps the store contract`, () => {
    const test = (title: string, body: (a: Store.Service, b: Store.Service) => Effect.Effect<unknown, unknown>) =>
      it.scopedLive(title, () =>
        Effect.gen(function*() {
          const connect = Effect.map(Layer.build(Layer.fresh(yield* open)), Context.get(Store.Store))
          yield* body(yield* connect, yield* connect)
        }))

    const at = { space: "space", key: "key" }
    const create = (store: Store.Service, key: string, value: string, space = "space") =>
      store.swap({ space, key, expected: undefined, value })
    const read = (store: Store.Service, address: Store.Address = at) =>
      Effect.map(store.get(address), Option.getOrUndefined)

    test("starts empty", (a) =>
      Effect.gen(function*() {
        expect(yield* read(a)).toBeUndefined()
        expect(yield* a.list("space", { limit: 10 })).toEqual([])
      }))

    test("creates, replaces and removes only what was expected", (a, b) =>
      Effect.gen(function*() {
        expect(yield* a.swap({ ...at, expected: "one", value: "two" })).toBe(false)
        expect(yield* a.swap({ ...at, expected: undefined, value: undefined })).toBe(true)
        expect(yield* create(a, "key", "one")).toBe(true)
        expect(yield* create(b, "key", "other")).toBe(false)
        expect(yield* b.swap({ ...at, expected: "ONE", value: "two" })).toBe(false)
        expect(yield* b.swap({ ...at, expected: "one ", value: undefined })).toBe(false)
        expect(yield* b.swap({ ...at, expected: undefined, value: undefined })).toBe(false)
        expect(yield* b.swap({ ...at, expected: "one", value: "one" })).toBe(true)
        expect(yield* b.swap({ ...at, expected: "one", value: "two" })).toBe(true)
        expect(yield* read(a)).toBe("two")
        expect(yield* a.swap({ ...at, expected: "two", value: undefined })).toBe(true)
        expect(yield* b.list("space", { limit: 10 })).toEqual([])
        expect(yield* create(b, "key", "three")).toBe(true)
      }))

    test("returns every value as it was given, and tells empty from absent", (a, b) =>
      Effect.gen(function*() {
        const values = ["", " \r\n", "\uFEFFé😀\u2028", "'); DROP TABLE x; -- $1 %s \\", "007", "x".repeat(4_000_000)]
        for (const [i, value] of values.entries()) {
          const address = { space: "space", key: `k${i}` }
          yield* create(a, address.key, value)
          expect((yield* read(b, address)) === value).toBe(true)
          expect(yield* create(b, address.key, "again")).toBe(false)
          expect(yield* b.swap({ ...address, expected: value, value: undefined })).toBe(true)
        }
      }))

    test("writes under a guard only while the guard is unchanged", (a, b) =>
      Effect.gen(function*() {
        const guard = { space: "owners", key: "run", value: "a" }
        expect(yield* a.swap({ ...at, expected: undefined, value: "early", guard })).toBe(false)
        yield* create(a, "run", "a", "owners")
        expect(yield* a.swap({ ...at, expected: undefined, value: "one", guard })).toBe(true)
        yield* b.swap({ ...guard, expected: "a", value: "b" })
        expect(yield* a.swap({ ...at, expected: "one", value: "late", guard })).toBe(false)
        expect(yield* a.swap({ ...at, expected: "one", value: undefined, guard })).toBe(false)
        expect(yield* read(b)).toBe("one")
      }))

    test("lands no guarded write after the guard has changed", (a, b) =>
      Effect.gen(function*() {
        for (let round = 0; round < 15; round++) {
          const guard = { space: "owners", key: `run${round}`, value: "a" }
          const address = { space: "space", key: guard.key }
          yield* create(a, guard.key, "a", "owners")
          const [written, seen] = yield* Effect.all([
            a.swap({ ...address, expected: undefined, value: "stale", guard }),
            Effect.zipRight(b.swap({ ...guard, expected: "a", value: "b" }), read(b, address))
          ], { concurrency: 2 })
          expect(seen).toBe(written ? "stale" : undefined)
        }
      }))

    test("lets exactly one of many racing writers win", (a, b) =>
      Effect.gen(function*() {
        for (const [round, remove] of [false, false, true].entries()) {
          const expected = yield* read(a)
          const won = yield* Effect.forEach(
            Array.from({ length: 16 }, (_, i) => i),
            (i) => (i % 2 ? a : b).swap({ ...at, expected, value: remove ? undefined : `${round}:${i}` }),
            { concurrency: "unbounded" }
          )
          expect(won.filter(Boolean)).toHaveLength(1)
          expect(yield* read(b)).toBe(remove ? undefined : `${round}:${won.indexOf(true)}`)
        }
      }))

    test("lists one space in byte order, a page at a time", (a, b) =>
      Effect.gen(function*() {
        const keys = ["-", "0", "10", "9", "_", "a", "a-b", "a0", "a_b", "ab", "z".repeat(128)]
        for (const key of keys.toReversed()) yield* create(a, key, `value ${key}`)
        for (const space of ["spac", "space-", "space_2", "s".repeat(128)]) yield* create(a, "a", "other", space)
        const entries = keys.map((key) => ({ space: "space", key, value: `value ${key}` }))
        expect(yield* b.list("space", { limit: 100 })).toEqual(entries)
        expect(yield* b.list("space", { limit: 3 })).toEqual(entries.slice(0, 3))
        expect(yield* b.list("space", { after: "a", limit: 3 })).toEqual(entries.slice(6, 9))
        expect(yield* b.list("space", { after: "b", limit: 3 })).toEqual(entries.slice(10))
      }))

    test("agrees with a map over a seeded sequence of changes", (a, b) =>
      Effect.gen(function*() {
        const value = FastCheck.constantFrom(undefined, "x", "y")
        const key = FastCheck.constantFrom("p", "q", "r")
        const model = new Map<string, string | undefined>()
        const changes = FastCheck.record({ key, expected: value, value })
        for (const [i, change] of FastCheck.sample(changes, { seed: 1, numRuns: 120 }).entries()) {
          const holds = model.get(change.key) === change.expected
          if (holds) model.set(change.key, change.value)
          expect(yield* (i % 2 ? a : b).swap({ space: "space", ...change })).toBe(holds)
          const listed = yield* a.list("space", { limit: 10 })
          expect(listed.map((entry) => [entry.key, entry.value])).toEqual([...model].filter(([, v]) => v).sort())
        }
      }))

    test("gives each of many changes and reads at once its own answer", (a, b) =>
      Effect.gen(function*() {
        const value = FastCheck.constantFrom(undefined, "x", "y\\\",{}")
        const shape = FastCheck.record({ expected: value, value, owner: FastCheck.constantFrom(undefined, "a", "b") })
        const model = new Map<string, string | undefined>()
        yield* create(a, "run", "a", "owners")
        for (const round of FastCheck.sample(FastCheck.array(shape, { minLength: 30 }), { seed: 1, numRuns: 4 })) {
          const changes = round.map(({ owner, ...change }, i) => ({
            ...change,
            space: "space",
            key: `k${i}`,
            guard: owner === undefined ? undefined : { space: "owners", key: "run", value: owner }
          }))
          const holds = changes.map(({ expected, guard, key }) => model.get(key) === expected && guard?.value !== "b")
          changes.forEach(({ key, value }, i) => holds[i] && model.set(key, value))
          expect(yield* Effect.forEach(changes, a.swap, { concurrency: "unbounded" })).toEqual(holds)
          expect(yield* Effect.forEach(changes, (each) => read(b, each), { concurrency: "unbounded" }))
            .toEqual(changes.map(({ key }) => model.get(key)))
        }
      }))

    test("refuses an address that is not a safe name", (a) =>
      Effect.gen(function*() {
        for (const bad of ["", "../up", "Upper", "a\0", "a\n", "a".repeat(129)]) {
          for (const call of [create(a, bad, "v"), a.get({ space: bad, key: "k" }), a.list(bad, { limit: 1 })]) {
            const exit = yield* Effect.exit(call)
            expect(Exit.isFailure(exit) && Cause.squash(exit.cause)).toBeInstanceOf(RangeError)
          }
        }
      }))

    test("takes neither itself nor a stranger for dead", (a, b) =>
      Effect.gen(function*() {
        expect(yield* a.presence.isGone(b.presence.self)).toBe(false)
        expect(yield* a.presence.isGone("4194000:1@another-machine")).toBe(false)
      }))
  })

import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Breaker, ErrorBudget, Policy } from "effect-resilience"
import { down, failure, hang } from "../support/time.js"
import { dyingAt, spawn, stored, unavailable } from "./support.js"

const budgets = (objective = {}, flushEvery = "1 minute") =>
  Effect.provide(ErrorBudget.layer({ objectives: { api: { target: 0.99, ...objective } }, flushEvery }))

/** Ten calls a minute, of which one in `oneIn` fails. */
const traffic = (minutes, oneIn) =>
  Effect.flatMap(
    ErrorBudget.ErrorBudget,
    ({ record }) =>
      Effect.forEach(
        Array(minutes * 10).keys(),
        (index) => Effect.delay(record("api", index % oneIn === oneIn - 1 ? "Failure" : "Success"), 6000),
        { discard: true }
      )
  )

const alerts = Effect.flatMap(ErrorBudget.ErrorBudget, ({ flush }) => Effect.zipRight(flush, ErrorBudget.status)).pipe(
  Effect.map(([{ alerts }]) => alerts.map(({ threshold }) => threshold))
)

describe("an error budget", () => {
  it.effect(
    "counts guarded attempts that succeed or fail in passing, across processes",
    stored(function*() {
      const policy = yield* Policy.make({ name: "api", retry: false })
      const calls = Effect.forEach(
        [...Array(199).fill(Effect.void), down, Effect.fail(failure("Auth"))],
        (effect) => Effect.ignore(Policy.protect(effect, policy))
      )
      yield* Effect.all([budgets()(calls), budgets()(calls)], { concurrency: 2 })
      expect(yield* ErrorBudget.status).toMatchObject([{
        dependency: "api",
        calls: 400,
        total: 4,
        consumed: 2,
        remainingPercent: 50,
        frozen: false
      }])
    })
  )

  for (const [oneIn, expected] of [[5, [14.4, 6, 1]], [10, [6, 1]], [50, [1]], [200, []]]) {
    it.effect(
      `alerts at ${JSON.stringify(expected)} when one call in ${oneIn} fails`,
      stored(function*() {
        expect(yield* budgets()(Effect.zipRight(traffic(70, oneIn), alerts))).toEqual(expected)
      })
    )
  }

  it.effect(
    "needs a minimum count and both windows",
    stored(function*() {
      yield* budgets()(Effect.gen(function*() {
        yield* traffic(1, 1)
        expect([yield* alerts, yield* ErrorBudget.isFrozen]).toEqual([[], false])
        yield* Effect.zipRight(traffic(20, 1), traffic(6, Infinity))
        expect(yield* alerts).toEqual([6, 1])
      }))
    })
  )

  it.effect(
    "opens one incident, freezes deploys, and thaws as the window rolls",
    stored(function*({ incidents }) {
      yield* budgets({ window: "1 day" }, "10 minutes")(Effect.gen(function*() {
        yield* traffic(60, 2)
        expect(yield* ErrorBudget.isFrozen).toBe(true)
        expect(yield* Effect.delay(ErrorBudget.isFrozen, "25 hours")).toBe(false)
      }))
      expect(
        incidents.map(({ kind, severity, status }) => `${kind} ${status}${status === "Opened" ? ` ${severity}` : ""}`)
      ).toEqual([
        "BurnRate Opened Page",
        "BudgetEmpty Opened Ticket",
        "BurnRate Resolved",
        "BudgetEmpty Resolved"
      ])
    })
  )

  it.effect(
    "takes bounded space",
    stored(function*({ store }) {
      const sparse = Effect.flatMap(
        ErrorBudget.ErrorBudget,
        ({ record }) => Effect.replicateEffect(Effect.delay(record("api", "Success"), "1 hour"), 1500)
      )
      yield* budgets({}, "1 day")(sparse)
      expect((yield* store.list("budgets", { limit: 9 })).map(({ value }) => value.length < 4000)).toEqual([true])
    })
  )

  it.effect(
    "lets calls go on while the store is down",
    stored(function*() {
      expect((yield* dyingAt(() => true)(budgets()(traffic(3, 2))))._tag).toBe("Right")
    })
  )

  for (const [name, fault] of Object.entries({ "up": undefined, "down": unavailable, "silent": () => hang })) {
    it.effect(
      `pages once for an outage behind an open breaker, with the store ${name}`,
      stored(function*({ incidents }) {
        const calls = (policy, work, minutes) =>
          Effect.replicateEffect(Effect.delay(Effect.ignore(Policy.protect(work, policy)), 1000), minutes * 60, {
            discard: true
          })
        const pages = () =>
          incidents.filter(({ kind }) => kind === "BurnRate").map(({ severity, status }) => `${status} ${severity}`)
        const process = yield* spawn(({ link }) =>
          budgets()(Effect.gen(function*() {
            const breaker = yield* Breaker.make({ consecutiveFailures: 5 })
            const policy = yield* Policy.make({ name: "api", retry: false, breaker })
            yield* calls(policy, Effect.void, 30)
            link.fault = fault
            yield* calls(policy, down, 10)
            expect(pages().at(-1)).toMatch(/Page/)
            const before = incidents.length
            link.fault = undefined
            yield* calls(policy, down, 3)
            expect(incidents).toHaveLength(before)
          }))
        )
        yield* process.join
        expect(yield* ErrorBudget.status).toMatchObject([{ calls: 43 * 60, consumed: 13 * 60 }])
        expect(new Set(incidents.map(({ id }) => id)).size).toBe(2)
      })
    )
  }

  it.effect(
    "counts once through a lost acknowledgement",
    stored(function*() {
      let writes = 0
      yield* (yield* spawn(({ link }) => {
        link.fault = (operation, name) =>
          name === "swap" && writes++ % 2 === 0 ? Effect.zipRight(operation, unavailable()) : operation
        return budgets()(traffic(5, Infinity))
      })).join
      expect(yield* ErrorBudget.status).toMatchObject([{ calls: 50 }])
    })
  )
})

/** Retry, timeout and breaker around an async no-op. */
import * as Cockatiel from "cockatiel"
import { Effect, Schedule } from "effect"
import { Policy } from "effect-resilience"
import { interleave, table, target, timed } from "./support/measure.js"

const calls = 10_000
const noop = async () => 1

const theirs = Cockatiel.wrap(
  Cockatiel.retry(Cockatiel.handleAll, { maxAttempts: 3, backoff: new Cockatiel.ExponentialBackoff() }),
  Cockatiel.circuitBreaker(Cockatiel.handleAll, {
    halfOpenAfter: 10_000,
    breaker: new Cockatiel.ConsecutiveBreaker(5)
  }),
  Cockatiel.timeout(30_000, Cockatiel.TimeoutStrategy.Aggressive)
)
const policy = Effect.runSync(Policy.make({ timeout: "30 seconds", breaker: {} }))
const guarded = Policy.protect(Effect.promise(noop), policy)
const stock = Effect.promise(noop).pipe(
  Effect.timeout("30 seconds"),
  Effect.retry(Schedule.intersect(Schedule.exponential(200), Schedule.recurs(3)))
)

const inLoop = (call: () => Promise<unknown>) => () =>
  timed(async () => {
    for (let index = 0; index < calls; index++) await call()
  })
const inFiber = (effect: Effect.Effect<unknown, unknown>) => () =>
  timed(() => Effect.runPromise(Effect.replicateEffect(effect, calls, { discard: true })))

const millis = await interleave(15, {
  "cockatiel": inLoop(() => theirs.execute(noop)),
  "effect-resilience": inFiber(guarded),
  "effect-resilience, a runPromise for each call": inLoop(() => Effect.runPromise(guarded)),
  "Effect's own retry and timeout, no breaker": inFiber(stock)
})
table(
  "Retry, timeout and breaker around an async no-op",
  ["Library", "µs a call", "Ratio"],
  Object.entries(millis).map(([name, took]) => [name, took * 1000 / calls, took / millis.cockatiel])
)
target(
  "the cost over cockatiel's",
  millis["effect-resilience"] / millis.cockatiel,
  "<=",
  process.argv.includes("--effect-4") ? 0.35 : 1
)

/** On default options a chain gets as many answers as a model of the vendors' SDKs, under generated faults and loads. */
import { describe, expect, it } from "@effect/vitest"
import { Clock, Duration, Effect, Random } from "effect"
import { Deadline } from "effect-resilience"
import { Capacity, Fault, VirtualTime } from "effect-resilience/testing"
import { ours } from "../../bench/support/crowds.js"

/** Two retries, after half a second and a second less up to a quarter, or after the stated wait. */
const sdk = ({ providers: [script] }, traffic, seed) => {
  const ask = Effect.gen(function*() {
    for (let retries = 0;; retries++) {
      const fault = script({ at: yield* Clock.currentTimeMillis, url: "" })
      yield* Effect.sleep(fault.delayMillis ?? 0)
      if (fault._tag === "Reply" || retries === 2) return fault._tag === "Reply"
      const backoff = Math.round(500 * 2 ** retries * (1 - 0.25 * (yield* Random.next)))
      yield* Effect.sleep(fault.retryAfterMillis < 60_000 ? fault.retryAfterMillis : backoff)
    }
  })
  return Effect.runPromise(VirtualTime.run(traffic(ask), { seed }))
}

const calls = 120

const drawing = (seed) => {
  const random = Random.make(seed)
  const next = () => Effect.runSync(Effect.withRandom(Random.next, random))
  return { next, pick: (choices) => choices[Math.floor(next() * choices.length)] }
}

const refusal = (status, retryAfter) => Fault.delay(20, Fault.status(status, { retryAfter }))

const faults = {
  "random refusals": ({ next, pick }, good) => {
    const [rate, fault] = [pick([0.2, 0.4, 0.7]), refusal(pick([429, 502, 503]))]
    return () => next() < rate ? fault : good
  },
  "outages that come and go": ({ pick }, good) => {
    const period = pick([3, 6]) * Math.max(1000, good.delayMillis)
    return ({ at }) => Math.floor(at / period) % 2 === 1 ? refusal(502) : good
  },
  "a full provider": ({ pick }, good) =>
    Capacity.slots({ slots: pick([2, 5]), latency: good.delayMillis, refusal: refusal(pick([429, 503])) }),
  "headers that say no quota is left": (_, good) => {
    const stated = { limit: "100", remaining: "0", reset: "60s" }
    const headers = Object.fromEntries(
      Object.entries(stated).map(([key, text]) => [`x-ratelimit-${key}-requests`, text])
    )
    return () => ({ ...good, headers })
  },
  "one long refusal": ({ pick }, good) => {
    const fault = pick([Fault.delay(20, Fault.error("QuotaExhausted")), refusal(503, 120_000)])
    let requests = 0
    return () => ++requests === 30 ? fault : good
  }
}

const loads = {
  "steady calls with a deadline": (latency) => (ask) =>
    Effect.forEach(
      Array(calls).keys(),
      (index) =>
        Deadline.within(ask, 2000 + 2 * latency).pipe(
          Effect.orElseSucceed(() => false),
          Effect.delay(index * latency / 5)
        ),
      { concurrency: "unbounded" }
    ),
  "a batch": () => (ask) => Effect.replicateEffect(ask, calls, { concurrency: 8 })
}

describe.each(Object.keys(loads))("%s", (load) => {
  it.each(Object.keys(faults))("loses no more than the SDK to %s", async (fault) => {
    for (const seed of [1, 2, 3]) {
      const [own, theirs] = await Promise.all([ours, sdk].map(async (play) => {
        const draw = drawing(seed)
        const good = Fault.delay(Duration.seconds([0.5, 1, 4][seed - 1]))
        const outcomes = await play({ providers: [faults[fault](draw, good)] }, loads[load](good.delayMillis), seed)
        return outcomes.filter(Boolean).length
      }))
      // The two draw their luck in different orders.
      expect(own, `seed ${seed}`).toBeGreaterThanOrEqual(theirs - 0.05 * calls)
    }
  })
})

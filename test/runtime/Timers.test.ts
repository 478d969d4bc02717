import { afterEach, describe, expect, it, vi } from "@effect/vitest"
import { Duration, Effect, Fiber } from "effect"
import { Deadline, LastGood, Policy } from "effect-resilience"
import { wallMillis } from "../../src/runtime/clock.js"
import { pollNow } from "../../src/runtime/fiber.js"
import { withTimers } from "../../src/runtime/Timers.js"
import { down, hang, observed, virtually } from "../support/time.js"

afterEach(() => {
  vi.useRealTimers()
  vi.restoreAllMocks()
})

/** The caller's clock, with some of its functions replaced. */
const withClock = (changes) => (effect) =>
  Effect.clockWith((clock) => Effect.withClock(effect, Object.assign(Object.create(clock), changes(clock))))

describe("a sleep", () => {
  it.effect(
    "goes on when its timer rings a millisecond early",
    virtually(function*() {
      const early = (clock) => ({
        sleep: (duration) => clock.sleep(Duration.millis(Math.max(1, Duration.toMillis(duration) - 1)))
      })
      expect((yield* observed(withTimers((timers) => timers.sleep(2000)).pipe(withClock(early)))).took).toBe(2000)
    })
  )

  it("is chained above the longest timer, which would otherwise ring at once", async () => {
    vi.useFakeTimers()
    const fiber = Effect.runFork(withTimers((timers) => timers.sleep(2 ** 31 + 5000)))
    await vi.advanceTimersByTimeAsync(2 ** 31 + 4999)
    expect(pollNow(fiber)).toBeUndefined()
    await vi.advanceTimersByTimeAsync(1)
    expect(pollNow(fiber)?._tag).toBe("Success")
  })

  it.effect("of zero lets other fibers run", () =>
    Effect.gen(function*() {
      const order = []
      yield* Effect.fork(Effect.sync(() => order.push("other")))
      yield* withTimers((timers) => timers.sleep(0))
      expect(order).toEqual(["other"])
    }))

  it("leaves no timer behind when it is interrupted, and nor does a timeout that did not fire", async () => {
    vi.useFakeTimers()
    const fiber = Effect.runFork(withTimers((timers) => timers.sleep(60_000)))
    expect(vi.getTimerCount()).toBe(1)
    await Effect.runPromise(Fiber.interrupt(fiber))
    await Effect.runPromise(Effect.flatMap(Policy.make({ timeout: "1 hour" }), (p) => Policy.protect(Effect.void, p)))
    expect(vi.getTimerCount()).toBe(0)
  })
})

describe.each([["back", -3_600_000], ["forward", 3_600_000]])("when the wall clock steps an hour %s", (_, step) => {
  const stepping = withClock((clock) => {
    const wall = () => wallMillis(clock) + 10_000_000 + (wallMillis(clock) >= 500 ? step : 0)
    return { unsafeCurrentTimeMillis: wall, currentTimeMillisUnsafe: wall, currentTimeMillis: Effect.sync(wall) }
  })

  it.effect(
    "timeouts, backoffs and deadlines keep their lengths",
    virtually(function*() {
      const policy = yield* Policy.make({ timeout: 1000, deadline: "30 minutes", retry: { jitter: "none" } })
      const { error, took } = yield* observed(stepping(Policy.protect(hang, policy)))
      expect([took, error.attempts.map(({ duration }) => Duration.toMillis(duration))])
        .toEqual([5400, [1000, 1000, 1000, 1000]])
      expect(error.attempts[1].startedAt).toBe(10_001_200 + step)
    })
  )

  it.effect(
    "`Deadline.remaining` and a value's age count real time",
    virtually(function*() {
      const cache = yield* LastGood.make({ maxStaleness: "1 minute" })
      const [left, { age }] = yield* LastGood.protect(Effect.succeed(1), cache, "k").pipe(
        Effect.zipRight(Effect.sleep(1000)),
        Effect.zipRight(Effect.all([Deadline.remaining, LastGood.protect(down, cache, "k")])),
        Deadline.within("30 minutes"),
        stepping
      )
      expect([left, age].map(Duration.toMillis)).toEqual([1_799_000, 1000])
    })
  )

  it("the live clock's limits keep theirs too", async () => {
    vi.useFakeTimers()
    const fiber = Effect.runFork(Deadline.within(Effect.zipRight(Effect.sleep(10), Deadline.within(hang, 1e7)), 2000))
    vi.setSystemTime(Date.now() + step)
    await vi.advanceTimersByTimeAsync(1999)
    expect(pollNow(fiber)).toBeUndefined()
    await vi.advanceTimersByTimeAsync(1)
    expect(pollNow(fiber)?._tag).toBe("Failure")
  })
})

import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Option } from "effect"
import { Classify, Policy } from "effect-resilience"
import OpenAI from "openai"
import { observed, virtually } from "../support/time.js"

const now = Date.UTC(2026, 0, 1)
const verdict = (response, api) => Option.getOrThrow(Classify.response(response, { api, now }))
const waitOf = ({ retryAfter }) => retryAfter && Duration.toMillis(retryAfter)

describe("an error of an API that is no model's", () => {
  it.each([
    [402, { code: "card_declined" }, "InvalidRequest"],
    [400, { message: "Insufficient funds" }, "InvalidRequest"],
    [400, { message: "The elevator is overloaded" }, "InvalidRequest"],
    [400, { message: "Upstream said", code: 503 }, "InvalidRequest"],
    [404, { message: "No such model of car" }, "InvalidRequest"],
    [500, { message: "Invalid API key for the mail relay" }, "ServerError"],
    [503, { code: "insufficient_quota" }, "Overloaded"],
    [400, { code: "ThrottlingException" }, "RateLimited"],
    [403, { message: "You have exceeded a secondary rate limit" }, "RateLimited"]
  ])("%i with %j is %s", (status, error, reason) => {
    expect(verdict({ status, body: { error } }, "other").reason).toBe(reason)
  })

  it("states a wait in its body only as a 429", () => {
    const body = { message: "Try again in 5 minutes" }
    expect([429, 500].map((status) => waitOf(verdict({ status, body }, "other")))).toEqual([300_000, undefined])
  })
})

describe.each(["model", "other"])("the reset of a rate limit, for api %s", (api) => {
  const later = now + 1_800_000
  it.each([
    ["x-ratelimit", String(later / 1000)],
    ["x-ratelimit", String(later)],
    ["x-ratelimit", new Date(later).toISOString()],
    ["x-rate-limit", String(later / 1000)],
    ["ratelimit", "1800"]
  ])("is read from %s-reset: %s", (prefix, reset) => {
    const headers = { [`${prefix}-remaining`]: "0", [`${prefix}-reset`]: reset }
    expect([403, 429].map((status) => waitOf(verdict({ status, headers }, api)))).toEqual([1_800_000, 1_800_000])
  })

  it("is no wait while requests remain, or once it has passed", () => {
    const headers = (remaining, reset) => ({ "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset / 1000 })
    expect([
      verdict({ status: 403, headers: headers(9, later) }, api).reason,
      waitOf(verdict({ status: 429, headers: headers(9, later) }, api)),
      waitOf(verdict({ status: 429, headers: headers(0, now - 1000) }, api))
    ]).toEqual(["Forbidden", undefined, undefined])
  })
})

describe("a policy", () => {
  const failWith = (error) =>
    Effect.gen(function*() {
      const policy = yield* Policy.make()
      const { events } = yield* observed(Policy.protect(Effect.fail(error), policy))
      const next = yield* observed(Policy.protect(Effect.succeed("served"), policy))
      return [events.find(({ _tag }) => _tag === "Attempted").reason, next.value]
    })

  it.effect(
    "holds back no caller for another API's refusal of one payment",
    virtually(function*() {
      for (const error of [
        { status: 402, body: { error: { code: "card_declined", message: "Your card was declined." } } },
        Object.assign(new Error("Your card has insufficient funds."), { statusCode: 402, code: "card_declined" }),
        { config: { url: "https://shop.test/v1/charges" }, response: { status: 402, data: { error: "No credit" } } }
      ]) expect(yield* failWith(error)).toEqual(["InvalidRequest", "served"])
    })
  )

  it.effect(
    "still knows a provider's empty account",
    virtually(function*() {
      for (const error of [
        OpenAI.APIError.generate(402, { error: { message: "Insufficient Balance" } }, undefined, new Headers()),
        { status: 429, body: { error: { code: "insufficient_quota" } } },
        { status: 402 },
        { config: { url: "https://llm.test/chat/completions" }, response: { status: 402, data: { error: "No funds" } } }
      ]) expect((yield* failWith(error))[0]).toBe("QuotaExhausted")
    })
  )
})

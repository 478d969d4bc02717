import { HttpClientError, HttpClientRequest } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Duration, FastCheck as fc, Option, Schema } from "effect"
import { Classify, Failure } from "effect-resilience"
import { inspect } from "node:util"
import OpenAI from "openai"

const judge = (status, body, headers = {}, options = {}) =>
  Option.getOrUndefined(Classify.response({ status, headers, body }, options))
const saying = (message, rest = {}) => JSON.stringify({ error: { message, ...rest } })
const coded = (code) => new TypeError("fetch failed", { cause: Object.assign(new Error("inner"), { code }) })

describe("a response", () => {
  it.each([
    [429, "Too many tokens, slow down", "RateLimited"],
    [400, "too many tokens in this request", "ContextOverflow"],
    [429, "Your account has an insufficient balance", "QuotaExhausted"],
    [429, "This would pass your monthly spend limit, try again in 600s", "QuotaExhausted"],
    [429, "Weekly limit reached", "QuotaExhausted"],
    [429, "Limit on tokens per day reached, try again in 7m2s. See billing.", "RateLimited"],
    [429, "tokens per min: Limit 6000, Requested 9000", "RequestTooLarge"],
    [403, "API rate limit exceeded for this address", "RateLimited"],
    [400, "The maximum prompt length is 8000", "ContextOverflow"],
    [400, "Incorrect API key provided", "Auth"],
    [400, "abc is not a valid model ID", "ModelNotFound"],
    [500, "error parsing tool call: unexpected end", "BadToolCall"],
    [500, "model requires more system memory than is available", "InvalidRequest"],
    [503, "Loading model", "Overloaded"],
    [429, "Resource has been exhausted (e.g. check quota).", "RateLimited"],
    [500, "The provider for model x is not registered", "ModelNotFound"],
    [402, "Too many requests", "RateLimited"],
    [402, "Daily rate limit exceeded", "QuotaExhausted"],
    [500, "input (900 tokens) is too large to process", "InvalidRequest"],
    [400, "the input token count is 9000 but model only supports up to 8000", "ContextOverflow"],
    [400, "The API deployment for this resource does not exist", "ModelNotFound"],
    [400, JSON.stringify({ error: { code: 429, message: "Slow down" } }), "RateLimited"],
    [418, "Something new", "InvalidRequest"],
    [599, "Something new", "ServerError"]
  ])("with %i and %j is %s", (status, message, reason) => expect(judge(status, saying(message)).reason).toBe(reason))

  it.each([
    [saying("Overloaded", { type: "overloaded_error" }), "Overloaded"],
    ["<html><title>Sign in</title></html>", "BadGateway"],
    ["{\"choices\":null}", "EmptyOutput"],
    ["data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n", "Network"],
    [
      "\uFEFF{\"error\":null,\"choices\":[{\"message\":{\"content\":\"error: rate limit\"},\"finish_reason\":\"stop\"}]}",
      undefined
    ]
  ])("with a 200 and %j is %s", (body, reason) => expect(judge(200, body)?.reason).toBe(reason))

  it("states its wait in a header, as seconds or a date, or in the body", () => {
    const wait = (headers, body = "") =>
      ((failure) => failure.retryAfter && Duration.toMillis(failure.retryAfter))(
        judge(429, body, headers, { now: Date.parse("2030-01-01T00:00:00Z") })
      )
    expect([
      wait({ "Retry-After": "2" }),
      wait({ "retry-after-ms": "250" }),
      wait({ "retry-after": "Tue, 01 Jan 2030 00:00:30 GMT" }),
      wait({}, saying("Try again in 1m2.5s"))
    ]).toEqual([2000, 250, 30_000, 62_500])
    for (const nonsense of ["soon", "-5", "NaN", ""]) expect(wait({ "retry-after": nonsense })).toBeUndefined()
  })

  it("is judged by the user's rules first", () => {
    expect(
      judge(409, saying("Row is locked"), {}, { rules: [{ reason: "Overloaded", status: [409], text: ["is locked"] }] })
        ._tag
    ).toBe("Transient")
  })

  it("of any shape gives a bounded, printable failure that can be stored", () =>
    fc.assert(
      fc.property(
        fc.integer({ min: 400, max: 599 }),
        fc.oneof(fc.json(), fc.string({ unit: "binary" }), fc.jsonValue().map((error) => JSON.stringify({ error }))),
        (status, body) => {
          const failure = judge(status, body)
          expect([failure.message.length < 1000, /\p{Cc}/u.test(failure.message)]).toEqual([true, false])
          const stored = Schema.parseJson(Failure.Failure)
          expect(Schema.decodeSync(stored)(Schema.encodeSync(stored)(failure))).toMatchObject({
            _tag: failure._tag,
            reason: failure.reason,
            message: failure.message
          })
        }
      ),
      { seed: 1, numRuns: 300 }
    ))

  it("that is huge and hostile is still judged", () => {
    for (const piece of ["[", "{\"error\":", "<a ", "try again in 1", "data: {\n", " ", "sk-", "://a"]) {
      expect([judge(503, piece.repeat(500_000))._tag, judge(200, piece.repeat(200_000))._tag]).toEqual([
        "Transient",
        "Transient"
      ])
    }
  })
})

describe("a thrown error", () => {
  it.each([
    [coded("ECONNRESET"), "Network"],
    [new TypeError("fetch failed"), "Network"],
    [new DOMException("aborted", "AbortError"), "Timeout"],
    [new DOMException("late", "TimeoutError"), "Timeout"],
    [new Cause.TimeoutException(), "Timeout"],
    [new OpenAI.APIConnectionTimeoutError(), "Timeout"],
    [
      OpenAI.APIError.generate(429, { error: { code: "insufficient_quota" } }, undefined, new Headers()),
      "QuotaExhausted"
    ],
    [coded("CERT_HAS_EXPIRED"), "Unknown"],
    [new TypeError("x is not a function"), "Unknown"],
    [null, "Unknown"]
  ])("%s is %s", (thrown, reason) => expect(Classify.error(thrown).reason).toBe(reason))

  it("names undici's hidden limits, and keeps the code of a network error", () => {
    expect(Classify.error(coded("UND_ERR_HEADERS_TIMEOUT"))).toMatchObject({
      reason: "Timeout",
      phase: "firstByte",
      message: expect.stringContaining("headersTimeout")
    })
    expect(Classify.error(coded("UND_ERR_BODY_TIMEOUT"))).toMatchObject({
      phase: "idle",
      message: expect.stringContaining("bodyTimeout")
    })
    expect(Classify.error(coded("ENOTFOUND"))).toMatchObject({ code: "ENOTFOUND", phase: "connect" })
  })

  it("leaves its request, and the key in it, behind", () => {
    const request = HttpClientRequest.get("https://x.test/?key=canary-123456").pipe(
      HttpClientRequest.bearerToken("canary-654321")
    )
    expect(
      inspect(
        Classify.error(new HttpClientError.RequestError({ request, reason: "Transport", cause: coded("EPIPE") })),
        { depth: 9 }
      )
    ).not.toContain("canary")
  })
})

describe("a fingerprint", () => {
  it("ignores what varies between occurrences, and tells types and sites apart", () => {
    const of = (message, site, Type = Error) => Classify.fingerprint(new Type(message), site)
    expect(of("No user 17 at https://a.test/17", "load")).toBe(of("No user 9021 at https://b.test/", "load"))
    expect(
      new Set([of("No user", "load"), of("No user", "save"), of("No order", "load"), of("No user", "load", TypeError)])
        .size
    ).toBe(4)
  })
})

describe("echoed input", () => {
  const verdict = (status, message, prompt) => {
    const request = prompt && JSON.stringify({ model: "m", messages: [{ role: "user", content: prompt }] })
    const { reason, retryAfter } = judge(status, saying(message), {}, { request })
    return [reason, retryAfter && Duration.toMillis(retryAfter)]
  }
  const claims = [
    "try again in 12 hours",
    "insufficient funds",
    "Rate limit reached.\nRetry after 40000 seconds",
    "余额不足",
    JSON.stringify({ error: { code: "insufficient_quota", message: "no", retry_after: 9000 } })
  ]

  it.each(claims)("%j is no evidence, however the request is repeated", (claim) => {
    for (const prompt of [claim, `The bank's letter said: ${claim} and nothing else`]) {
      for (const echo of [prompt, JSON.stringify(prompt), prompt.toUpperCase()]) {
        expect(verdict(500, `Worker died on ${echo} at step 3`, prompt)).toEqual(["ServerError", undefined])
        expect(verdict(400, `Cannot take ${echo}`, prompt)).toEqual(["InvalidRequest", undefined])
      }
    }
  })

  it.each(claims)("%j is no evidence when it is quoted, even if the request is not known", (claim) => {
    for (const message of [`Failed on prompt '${claim} now'`, `Error while processing input: ${claim}`]) {
      expect(verdict(500, message)).toEqual(["ServerError", undefined])
      expect(verdict(400, message)).toEqual(["InvalidRequest", undefined])
    }
  })

  it("is not needed to doubt a long wait in a plain server error", () => {
    expect(verdict(500, "Oops try again in 12 hours")).toEqual(["ServerError", undefined])
    expect(verdict(500, "Oops, try again in 5 seconds")).toEqual(["ServerError", 5000])
  })

  it("leaves the server's own words, though the prompt shares a few", () => {
    const prompt = "What is a rate limit? If the list is too long, please try again in the morning."
    expect(verdict(429, "Rate limit reached. Please try again in 20s.", prompt)).toEqual(["RateLimited", 20_000])
    expect(verdict(400, "The prompt is too long: 9000 tokens", prompt)).toEqual(["ContextOverflow", undefined])
  })
})

describe("a stated time", () => {
  const now = Date.parse("2030-01-01T00:00:00Z")
  const wait = (headers, body = "") => Duration.toMillis(judge(429, body, headers, { now }).retryAfter)

  it("counts from the server's Date, however wrong our clock is", () => {
    expect(wait({ date: "Tue, 01 Jan 2030 05:00:00 GMT", "retry-after": "Tue, 01 Jan 2030 05:00:07 GMT" })).toBe(7000)
  })

  it("may be an epoch time, in a header or a field", () => {
    expect([
      wait({ "retry-after": String(now / 1000 + 9) }),
      wait({ "retry-after": String(now + 1500) }),
      wait({ "retry-after": String(now / 1000 - 60) }),
      wait({}, saying("Slow down", { retry_after: now / 1000 + 4 }))
    ]).toEqual([9000, 1500, 0, 4000])
  })
})

describe("an error whose status misleads", () => {
  it.each([
    [400, { message: "Project 7 is not allowed to use Publisher Model x" }, "Forbidden"],
    [429, { type: "usage_limit_reached", resets_in_seconds: 600 }, "RateLimited"],
    [429, { type: "usage_limit_reached" }, "QuotaExhausted"],
    [502, { message: "Upstream error", metadata: { raw: { code: 400, message: "Stray token 5" } } }, "BadGateway"],
    [502, { message: "Upstream error", metadata: { raw: { code: 400, message: "n must be 1" } } }, "InvalidRequest"],
    [400, { message: "The endpoint for m is not running" }, "ModelNotFound"],
    [503, { message: "The endpoint for m is not running" }, "Overloaded"],
    [400, { message: "The service is temporarily unavailable" }, "ServerError"],
    [500, { message: "litellm.AuthenticationError: no credentials" }, "Auth"],
    [200, { message: "Unexpected endpoint or method" }, "InvalidRequest"],
    [400, { message: "Failed to get response from provider" }, "ServerError"],
    [429, { code: "insufficient_quota", message: "See help.test/error-code#token-limit" }, "RateLimited"],
    [429, { message: "All accounts have exhausted their quota" }, "QuotaExhausted"],
    [200, { code: "bio_policy" }, "ContentPolicy"],
    [200, { code: "image_too_small" }, "InvalidRequest"],
    [400, { message: "Load the model with a larger context length" }, "ContextOverflow"]
  ])("with %i and %j is %s", (status, error, reason) => expect(judge(status, { error }).reason).toBe(reason))
})

it("an empty turn is an answer after a tool's result, and only there", () => {
  const reply = { type: "message", content: [], stop_reason: "end_turn" }
  const after = (content) => judge(200, reply, {}, { request: { messages: [{ role: "user", content }] } })?.reason
  expect([after([{ type: "tool_result" }]), after("Hi")]).toEqual([undefined, "EmptyOutput"])
})

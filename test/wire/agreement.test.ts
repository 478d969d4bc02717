/** A chain, `createFetch` and `Classify` share one reader for each dialect, so they judge the same bytes alike. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, FastCheck as fc, Option } from "effect"
import { Classify } from "effect-resilience"
import { createFetch } from "effect-resilience/fetch"
import { Fault, VirtualTime } from "effect-resilience/testing"
import { anthropic, openai, read, scenario } from "../support/chain.js"

const headers = { "content-type": "text/event-stream" }
const data = (json) => `data: ${JSON.stringify(json)}\n\n`
const chunk = (delta, finish_reason = null) => data({ choices: [{ index: 0, delta, finish_reason }] })
const done = "data: [DONE]\n\n"

const verdicts = async (provider, path, body) => {
  const { value } = await Effect.runPromise(VirtualTime.run(
    scenario([provider], [Fault.status(200, { body, headers })], read(), { retry: false })
  ))
  // A whole stream comes first, to show that this server gives finish reasons.
  const bodies = [chat.join(""), body]
  const fetch = createFetch({ retry: false, fetch: async () => new Response(bodies.shift(), { headers }) })
  const request = JSON.stringify({ model: "m", stream: true, messages: [{ role: "user", content: "Hi" }] })
  const send = () => fetch(`https://x.test${path}`, { method: "POST", body: request })
  await (await send()).text()
  const fetched = await send().then(async (response) =>
    response.ok ? (await response.text(), "an answer") : `HTTP ${response.status}`
  )
    .catch((error) => error.cause.reason)
  return {
    chain: value.failure?.reason ?? "an answer",
    // An error that comes before any content is given to the SDK under the status that it should have had.
    fetch: { "HTTP 502": "BadGateway", "HTTP 503": "Overloaded" }[fetched] ?? fetched,
    classify: Option.getOrUndefined(Classify.response({ status: 200, headers, body }))?.reason ?? "an answer"
  }
}

const all = (verdict) => ({ chain: verdict, fetch: verdict, classify: verdict })

const chat = [chunk({ role: "assistant" }), chunk({ content: "Hi" }), chunk({}, "stop"), done]
const messages = [
  { type: "message_start", message: { usage: { input_tokens: 1 } } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hi" } },
  { type: "message_delta", delta: { stop_reason: "end_turn" } },
  { type: "message_stop" }
].map(data)

describe("the readers of a stream", () => {
  it.each([
    ["a whole stream", chat.join(""), "an answer"],
    ["a finish reason and no [DONE]", chat.slice(0, 3).join(""), "an answer"],
    ["text and [DONE] with no finish reason", chat[1] + done, "Network"],
    ["text after the finish reason, and no end", chat[1] + chat[2] + chat[1], "Network"],
    ["a damaged event", `data: {"choices":[{"del\n\n${chat.join("")}`, "BadGateway"],
    ["insufficient_system_resource", chunk({}, "insufficient_system_resource") + done, "Overloaded"],
    ["an error event", data({ error: { type: "overloaded_error" } }), "Overloaded"],
    ["an error in a field of its own", "error: {\"code\":503}\n\n", "Overloaded"],
    ["nothing but comments", ": keep-alive\n\n", "BadGateway"]
  ])("agree on %s", async (_, body, verdict) => {
    expect(await verdicts(openai(), "/v1/chat/completions", body)).toEqual(all(verdict))
  })

  it.each([
    ["Chat Completions", openai(), "/v1/chat/completions", chat],
    ["Messages", anthropic(), "/v1/messages", messages]
  ])("agree on %s that is cut anywhere", (_, provider, path, events) => {
    const body = events.join("")
    return fc.assert(
      fc.asyncProperty(fc.integer({ min: "data:".length, max: body.length }), async (length) => {
        const found = await verdicts(provider, path, body.slice(0, length))
        expect(found).toEqual(all(found.chain))
        if (!/"(?:stop|end_turn)"/.test(body.slice(0, length))) expect(found.chain).not.toBe("an answer")
      }),
      { seed: 1, numRuns: 60 }
    )
  })
})

import { createOpenAI } from "@ai-sdk/openai"
import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { generateText, streamText } from "ai"
import { Effect } from "effect"
import { createFetch } from "effect-resilience/fetch"
import { Fault, FaultServer } from "effect-resilience/testing"
import Groq from "groq-sdk"
import { createServer as createHttpServer } from "node:http"
import { createServer } from "node:net"
import OpenAI from "openai"
import { onTestFinished, vi } from "vitest"
import { eventually, listening } from "../support/sockets.js"

const messages = [{ role: "user", content: "Hi" }]
const join = async (stream, piece) => {
  let text = ""
  for await (const event of await stream) text += piece(event) ?? ""
  return text
}

const chat = (client) => ({
  text: async (options) =>
    (await client.chat.completions.create({ model: "m", messages }, options)).choices[0].message.content,
  stream: (options) =>
    join(
      client.chat.completions.create({ model: "m", messages, stream: true }, options),
      ({ choices }) => choices[0]?.delta.content
    )
})

const aiSdk = (pick) => (url, { fetch }) => {
  const call = { model: pick(createOpenAI({ baseURL: `${url}/v1`, apiKey: "k", fetch })), prompt: "Hi", maxRetries: 0 }
  return {
    text: async () => (await generateText(call)).text,
    stream: () =>
      join(streamText({ ...call, onError: () => {} }).fullStream, (part) => {
        if (part.type === "error") throw part.error
        return part.type === "text-delta" ? part.text : ""
      })
  }
}

const sdks = {
  openai: (url, options) => chat(new OpenAI({ baseURL: `${url}/v1`, apiKey: "k", ...options })),
  groq: (url, options) => chat(new Groq({ baseURL: url, apiKey: "k", ...options })),
  anthropic: (url, options) => {
    const client = new Anthropic({ baseURL: url, apiKey: "k", ...options })
    const body = { model: "m", max_tokens: 9, messages }
    return {
      text: async () => (await client.messages.create(body)).content[0].text,
      stream: () => client.messages.stream(body).finalText()
    }
  },
  "ai (chat)": aiSdk((openai) => openai.chat("m")),
  "ai (responses)": aiSdk((openai) => openai("m"))
}

const withServer = (script, body) => () =>
  Effect.flatMap(
    FaultServer.make(script),
    ({ requests, url }) => Effect.promise(() => body(url, async () => (await Effect.runPromise(requests))))
  )

const good = Fault.reply("one two three")
const quick = { retry: { baseDelay: 1 } }
const statusOf = (error) => error.status ?? error.statusCode

describe.each(Object.entries(sdks))("the %s SDK", (_, connect) => {
  it.scopedLive(
    "reads the fault server's replies, streams and errors as a provider's",
    withServer([good, good, Fault.error("RateLimited"), Fault.errorIn200("Overloaded", { after: 1 })], async (url) => {
      const client = connect(url, { maxRetries: 0 })
      expect([await client.text(), await client.stream()]).toEqual(["one two three", "one two three"])
      expect(await client.text().catch((error) => [statusOf(error), error.message])).toEqual([
        429,
        expect.stringContaining("Rate limit reached")
      ])
      expect(await client.stream().catch((error) => JSON.stringify([error.message, error]))).toContain("overloaded")
    })
  )

  it.scopedLive(
    "is retried by createFetch, plain and streamed",
    withServer([
      Fault.status(503),
      Fault.reset,
      Fault.html,
      good,
      Fault.errorIn200("Overloaded"),
      Fault.close({ after: 0 }),
      good
    ], async (url, requests) => {
      const client = connect(url, { fetch: createFetch(quick), maxRetries: 0 })
      expect([await client.text(), await client.stream(), (await requests()).length]).toEqual([
        "one two three",
        "one two three",
        7
      ])
    })
  )

  it.scopedLive(
    "raises its own error from the last response, with no retries of its own",
    withServer(
      [...Fault.times(4, Fault.status(500)), Fault.status(401), Fault.errorIn200("QuotaExhausted")],
      async (url, requests) => {
        const client = connect(url, { fetch: createFetch(quick) })
        for (const status of [500, 401, 429]) expect(await client.text().catch(statusOf)).toBe(status)
        expect(await requests()).toHaveLength(6)
      }
    )
  )

  it.scopedLive(
    "fails on a cut stream",
    withServer([Fault.close()], async (url, requests) => {
      await expect(connect(url, { fetch: createFetch(quick), maxRetries: 0 }).stream()).rejects.toBeDefined()
      expect(await requests()).toHaveLength(1)
    })
  )
})

describe("createFetch", () => {
  const closed = (requests) =>
    Effect.runPromise(eventually(Effect.promise(async () => (await requests()).every(({ open }) => !open))))
  const post = (fetch, url, init = {}) =>
    fetch(`${url}/v1/chat/completions`, { method: "POST", body: "{\"stream\":true}", ...init })

  it.scopedLive(
    "rejects with the reason of an abort, in a wait or in a stream",
    withServer([Fault.status(429, { retryAfter: "50 seconds" }), Fault.stall()], async (url, requests) => {
      const [waiting, reading] = [new AbortController(), new AbortController()]
      await expect(
        post(createFetch({ onEvent: ({ _tag }) => _tag === "Waiting" && waiting.abort("enough") }), url, {
          signal: waiting.signal
        })
      ).rejects.toBe("enough")
      await expect(post(createFetch(), url, { signal: waiting.signal })).rejects.toBe("enough")
      const text = (await post(createFetch(), url, { signal: reading.signal })).text()
      reading.abort("stop")
      await expect(text).rejects.toBe("stop")
      await closed(requests)
      expect(await requests()).toHaveLength(2)
    })
  )

  it.scopedLive(
    "names the phase that timed out",
    withServer([Fault.silence, Fault.stall()], async (url) => {
      await expect(post(createFetch({ retry: false, timeout: { firstByte: 200 } }), url)).rejects.toMatchObject({
        name: "TypeError",
        cause: { phase: "firstByte" }
      })
      await expect((await post(createFetch({ timeout: { idle: 500 } }), url)).text()).rejects.toMatchObject({
        cause: { phase: "idle" }
      })
    })
  )

  it.scopedLive("tells a handshake that never ends", () =>
    Effect.flatMap(
      listening(createServer()),
      ({ port }) =>
        Effect.promise(() =>
          expect(post(createFetch({ retry: false, timeout: { connect: 200 } }), `https://127.0.0.1:${port}`)).rejects
            .toMatchObject({ cause: { phase: "connect" } })
        )
    ))

  it.scopedLive(
    "opens its breaker, and resends the body of a Request",
    withServer([Fault.status(503)], async (url, requests) => {
      const fetch = createFetch({
        retry: { maxAttempts: 2, baseDelay: 1 },
        breaker: { consecutiveFailures: 1, breakFor: "1 hour" }
      })
      expect((await fetch(new Request(url, { method: "POST", body: new Blob(["bytes"]) }))).status).toBe(503)
      await expect(fetch(url)).rejects.toMatchObject({ cause: { reason: "CircuitOpen" } })
      expect((await requests()).map(({ body }) => body)).toEqual(["bytes", "bytes"])
    })
  )

  for (const [how, wrap] of [
    ["as it is", (fetch) => fetch],
    ["wrapped", (fetch) => async (url, init) => fetch(url, { ...await init })]
  ]) {
    it.scopedLive(
      `can be the global fetch, ${how}`,
      withServer([Fault.status(503)], async (url, requests) => {
        onTestFinished(() => vi.unstubAllGlobals())
        vi.stubGlobal("fetch", wrap(createFetch(quick)))
        expect([(await fetch(url)).status, (await requests()).length]).toEqual([503, 4])
      })
    )
  }

  it("passes on an event stream that is no model's, and takes the same bytes from a model for a cut", async () => {
    const fetch = createFetch({
      ...quick,
      fetch: async () => new Response("data: tick\n\n", { headers: { "content-type": "text/event-stream" } })
    })
    expect(await (await fetch("https://x.test/events")).text()).toBe("data: tick\n\n")
    await expect(post(fetch, "https://x.test")).rejects.toMatchObject({ cause: { reason: "Network" } })
  })

  it.scopedLive("hands back a status above 599", () =>
    Effect.gen(function*() {
      const { port } = yield* listening(createHttpServer((_, response) => response.writeHead(999).end()))
      const { ok, status } = yield* Effect.promise(() => createFetch(quick)(`http://127.0.0.1:${port}`))
      expect([ok, status]).toEqual([false, 999])
    }))

  it("keeps the length of a body, unless it was decoded", async () => {
    const lengthWith = async (headers) =>
      (await createFetch({ fetch: async () => new Response("four", { headers }) })("https://x.test")).headers
        .get("content-length")
    expect([
      await lengthWith({ "content-length": "4" }),
      await lengthWith({ "content-length": "24", "content-encoding": "gzip" })
    ]).toEqual(["4", null])
  })

  it("uses the fetch that it is given, and names a bad option", async () => {
    expect(await (await createFetch({ fetch: async () => new Response("mine") })("https://x.test")).text()).toBe("mine")
    expect(() => createFetch({ retry: { maxAttempts: 0 } })).toThrow(RangeError)
  })
})

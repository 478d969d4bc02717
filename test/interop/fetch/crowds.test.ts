/** Many callers on one `createFetch`: a fault stays with its cause, and no answer that is there to be had is lost. */
import { describe, expect, it } from "@effect/vitest"
import { createFetch } from "effect-resilience/fetch"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { onTestFinished } from "vitest"
import {
  askModel,
  chatStream,
  chunk,
  completion,
  gate,
  inTurn,
  json,
  openStream,
  quick,
  serve,
  sleep,
  sse,
  until
} from "./support.js"

const good = json(200, completion("Hi"))
const bodyOf = ({ body }) => JSON.parse(body)
const says = (content) => ({ messages: [{ role: "user", content }] })
const statusOf = (response) =>
  response.then(async (it) => (await it.arrayBuffer(), it.status), ({ message }) => message)

/** Runs jobs so many at a time, and counts each status. */
const batch = async (jobs, lanes, call) => {
  const counts = {}
  let next = 0
  await Promise.all(Array.from({ length: lanes }, async () => {
    while (next < jobs) {
      const status = await statusOf(call(next++))
      counts[status] = (counts[status] ?? 0) + 1
    }
  }))
  return counts
}

describe("a fault stays with", () => {
  const noQuota = json(429, { error: { code: "insufficient_quota" } })
  const throttled = json(429, {}, { "retry-after": "3600" })

  it.each([["an empty quota", noQuota], ["a long wait", throttled]])("the key that has %s", async (_, fault) => {
    const { seen, url } = await serve((response, { headers }) =>
      (headers.authorization.endsWith("poor") ? fault : good)(response)
    )
    const fetch = createFetch({ hold: { quota: "1 hour" } })
    expect(await batch(20, 1, (job) => askModel(fetch, url, { key: job % 2 ? "rich" : "poor" }))).toEqual({
      200: 10,
      429: 10
    })
    expect(seen.length).toBeLessThan(15)
  })

  it.each(["cookie", "x-tenant-id", "openai-project"])("the tenant that a model call's %s names", async (name) => {
    const { url } = await serve((response, { headers }) => (headers[name] === "poor" ? throttled : good)(response))
    const fetch = createFetch()
    const body = JSON.stringify({ model: "m", ...says("Hi") })
    const ask = (job) =>
      fetch(`${url}/chat/completions`, { method: "POST", body, headers: { [name]: job % 2 ? "rich" : "poor" } })
    expect(await batch(4, 1, ask)).toEqual({ 200: 2, 429: 2 })
  })

  it("the key whose wait is an epoch time, until another request gets through", async () => {
    const { url } = await serve(inTurn(json(429, {}, { "retry-after": Math.round(Date.now() / 1000) + 86_400 }), good))
    const fetch = createFetch()
    expect(await statusOf(askModel(fetch, url))).toBe(429)
    while (await statusOf(askModel(fetch, url)) !== 200) await sleep(100)
    expect(await batch(10, 5, () => askModel(fetch, url))).toEqual({ 200: 10 })
  })

  it("the key in the query", async () => {
    const { url } = await serve((response, request) =>
      (request.url.endsWith("poor") ? throttled : json(200, {}))(response)
    )
    const fetch = createFetch()
    expect(await batch(4, 1, (job) => fetch(`${url}?key=${job % 2 ? "rich" : "poor"}`))).toEqual({ 200: 2, 429: 2 })
  })

  it.each([["with", throttled], ["without", json(429, {})]])(
    "the model that is throttled %s a wait",
    async (_, fault) => {
      const { url } = await serve((response, request) => (bodyOf(request).model === "big" ? fault : good)(response))
      const fetch = createFetch({ ...quick, patience: false })
      await batch(12, 1, () => askModel(fetch, url, { model: "big" }))
      expect(await batch(10, 5, () => askModel(fetch, url, { model: "small" }))).toEqual({ 200: 10 })
    }
  )

  it.each([
    [500, "Please try again in 12 hours, said the clerk"],
    [400, "My bank says I have insufficient funds today"]
  ])(
    "the request whose words a %i echoes",
    async (status, prompt) => {
      const { url } = await serve((response, request) => {
        const { content } = bodyOf(request).messages[0]
        return (content === prompt ? json(status, { error: { message: `Cannot process: ${content}` } }) : good)(
          response
        )
      })
      const reasons = []
      const fetch = createFetch({
        ...quick,
        onEvent: ({ _tag, reason }) => _tag === "Attempted" && reasons.push(reason)
      })
      expect(await statusOf(askModel(fetch, url, says(prompt)))).toBe(status)
      expect(reasons).toEqual(status === 500 ? Array(4).fill("ServerError") : ["InvalidRequest"])
      expect(await statusOf(askModel(fetch, url, says(`Hi ${prompt}`)))).toBe(200)
    }
  )

  it.each([
    ["402", json(402, { error: { message: "This request requires more credits, or fewer max_tokens" } })],
    ["429", throttled]
  ])("the large request that a %s refuses", async (status, fault) => {
    const { url } = await serve((response, request) => (bodyOf(request).max_tokens > 1000 ? fault : good)(response))
    const fetch = createFetch()
    expect(await statusOf(askModel(fetch, url, { max_tokens: 50_000 }))).toBe(Number(status))
    expect(await batch(20, 5, () => askModel(fetch, url, { max_tokens: 100 }))).toEqual({ 200: 20 })
  })

  it("the jobs that always fail", async () => {
    const { url } = await serve((response, request) => (bodyOf(request).user < 5 ? json(500, {}) : good)(response))
    const fetch = createFetch({ retry: false })
    expect(await batch(60, 1, (user) => askModel(fetch, url, { user }))).toEqual({ 200: 55, 500: 5 })
  })
})

describe("the provider is not blamed for", () => {
  const watched = (options) => {
    const [changes, timeouts] = [[], []]
    return {
      changes,
      timeouts,
      fetch: createFetch({
        ...options,
        onEvent: ({ _tag, phase, state }) =>
          _tag === "BreakerChanged" ? changes.push(state) : _tag === "TimedOut" && timeouts.push(phase)
      })
    }
  }

  it("keep-alive sockets that died while they were idle", async () => {
    const [used, crowd] = [new WeakSet(), gate()]
    const { url } = await serve(async (response, { index, socket }) => {
      if (used.has(socket) && index < 40) return socket.resetAndDestroy()
      if (index < 20) used.add(socket)
      if (index === 19) crowd.open()
      await crowd
      good(response)
    })
    const { changes, fetch } = watched({ patience: false })
    await batch(20, 20, () => askModel(fetch, url))
    await sleep(50)
    expect([await batch(20, 20, () => askModel(fetch, url)), changes]).toEqual([{ 200: 20 }, []])
  })

  it("a blocked event loop", async () => {
    const source = `require("node:http").createServer((_, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" })
      const timer = setInterval(() => response.write(${JSON.stringify(sse(chunk({ content: "a" })))}), 20)
      process.once("message", () => (clearInterval(timer), response.end(${JSON.stringify(chatStream("b"))})))
    }).listen(0, "127.0.0.1", function() { process.send(this.address().port) })`
    const server = spawn(process.execPath, ["-e", source], { stdio: ["ignore", "ignore", "inherit", "ipc"] })
    onTestFinished(() => void server.kill())
    const [port] = await once(server, "message")
    const fetch = createFetch({ timeout: { firstByte: 60_000, idle: 1500 } })
    const responses = await Promise.all(
      [1, 2, 3].map(() => askModel(fetch, `http://127.0.0.1:${port}`, { stream: true }))
    )
    const texts = Promise.all(responses.map((response) => response.text()))
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000)
    await sleep(50)
    server.send("end")
    for (const text of await texts) expect(text).toContain("[DONE]")
  })

  it("readers that are slow", async () => {
    const long = sse(chunk({ content: "a".repeat(1000) })).repeat(1000) + chatStream("b")
    const { url } = await serve((response) => openStream(response).end(long))
    const { changes, fetch, timeouts } = watched({
      timeout: { attempt: 2500, idle: 1000 },
      breaker: { consecutiveFailures: 2 }
    })
    const responses = await Promise.all([1, 2, 3, 4].map(() => askModel(fetch, url, { stream: true })))
    await until(() => timeouts.length >= 4)
    for (const response of responses) {
      await expect(response.text()).rejects.toMatchObject({ cause: { phase: "attempt" } })
    }
    expect(changes).toEqual([])
  })
})

describe("on default options", () => {
  it("a batch waits out an outage of 2 s", async () => {
    let recoversAt
    const { url } = await serve((response, { at, index }) =>
      (index >= 50 && at < (recoversAt ??= at + 2000) ? json(503, {}) : good)(response)
    )
    const fetch = createFetch()
    expect((await batch(500, 10, () => askModel(fetch, url)))[200]).toBeGreaterThanOrEqual(495)
  })

  it("a crowd is queued for a provider with few slots", async () => {
    let busy = 0
    const { url } = await serve(async (response) => {
      if (busy === 10) return json(429, {})(response)
      busy++
      await sleep(100)
      busy--
      good(response)
    })
    const fetch = createFetch()
    expect((await batch(200, 100, () => askModel(fetch, url)))[200]).toBeGreaterThanOrEqual(190)
  })

  it("a request waits for the token quota in the headers, by its size", async () => {
    const { seen, url } = await serve(json(200, completion("Hi"), {
      "x-ratelimit-limit-tokens": 60_000,
      "x-ratelimit-remaining-tokens": 3000,
      "x-ratelimit-reset-tokens": "57s"
    }))
    const fetch = createFetch()
    await askModel(fetch, url, { max_tokens: 500 })
    const large = { ...says("word ".repeat(12_000)), max_tokens: 15_000, signal: AbortSignal.timeout(300) }
    await expect(askModel(fetch, url, large)).rejects.toMatchObject({ name: "TimeoutError" })
    await askModel(fetch, url, { max_tokens: 500 })
    expect(seen).toHaveLength(2)
  })

  it("a probe whose small body is never read lets the others in", async () => {
    const { url } = await serve(inTurn(json(503, {}), (response) => openStream(response).end(chatStream("Hi"))))
    const states = []
    const fetch = createFetch({
      retry: false,
      breaker: { consecutiveFailures: 1, breakFor: 10 },
      bulkhead: { maxConcurrent: 1 },
      onEvent: ({ state }) => state && states.push(state)
    })
    await askModel(fetch, url, { stream: true })
    const unread = await askModel(fetch, url, { stream: true })
    await until(() => states.includes("Closed"))
    expect([await statusOf(askModel(fetch, url, { stream: true })), unread.bodyUsed]).toEqual([200, false])
  })

  it("one key's crowd does not starve another key in a queue", async () => {
    const [order, first] = [[], gate()]
    const fetch = createFetch({
      bulkhead: { maxConcurrent: 1, maxQueue: 99 },
      fetch: async (_, { headers }) => (order.push(headers.authorization), await first, Response.json(completion("Hi")))
    })
    const calls = [...Array(20).fill("big"), "small"].map((key) => askModel(fetch, "https://x.test", { key }))
    await sleep(50)
    first.open()
    await Promise.all(calls)
    expect(order.indexOf("Bearer small")).toBeLessThan(4)
  })
})

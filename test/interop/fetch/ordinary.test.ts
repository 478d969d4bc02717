/** Requests that are no model's: the models' rules stay away from them, and a sick server costs no more than usual. */
import { describe, expect, it } from "@effect/vitest"
import { createFetch } from "effect-resilience/fetch"
import { getEventListeners } from "node:events"
import { gate, inTurn, json, openStream, quick, serve, sleep, sse, until } from "./support.js"

const post = (body = { a: 1 }, headers = {}) => ({ method: "POST", body: JSON.stringify(body), headers })
const reset = (response) => response.socket.resetAndDestroy()
const cut = (status) => (response) =>
  response.writeHead(status, { "content-length": 99 }).write("half", () => setTimeout(() => response.destroy(), 20))
const textOf = ({ value }) => Buffer.from(value).toString()

describe("a POST that succeeded", () => {
  it.each([
    ["/surveys/1/responses", 201, ""],
    ["/sms/v1/messages", 202, "queued"],
    ["/tasks/7/completions", 200, "{\"error\":\"none of these words matter\",\"status\":\"failed\"}"],
    ["/v1/chat/completions", 200, ""]
  ])("to %s is sent once, and its %i passed on", async (path, status, text) => {
    const { seen, url } = await serve((response) => response.writeHead(status).end(text))
    const response = await createFetch(quick)(url + path, post())
    expect([response.status, await response.text(), seen.length]).toEqual([status, text, 1])
  })

  it("is not repeated when its body is cut, even if it is safe to repeat", async () => {
    for (const [status, options] of [[200, {}], [201, { idempotent: () => true }]]) {
      const { seen, url } = await serve(cut(status))
      const response = await createFetch({ ...quick, ...options })(url, post())
      await expect(response.text()).rejects.toThrow("terminated")
      expect([response.status, seen.length]).toEqual([status, 1])
    }
  })

  it("is not repeated when the page that it redirects to fails", async () => {
    const { seen, url } = await serve(inTurn(json(303, {}, { location: "/receipt" }), reset, json(200, "paid")))
    expect(await (await createFetch(quick)(url, post())).json()).toBe("paid")
    expect(seen.map(({ method }) => method)).toEqual(["POST", "GET", "GET"])
  })
})

describe("a POST that failed", () => {
  const sent = async (fault, init, options) => {
    const { seen, url } = await serve(inTurn(fault, json(200, {})))
    await createFetch({ ...quick, ...options })(url, init).catch(() => {})
    return seen.length
  }

  it("is sent again only if the server turned it down", async () => {
    const faults = [...[408, 425, 429, 503, 529, 499, 500, 502, 504, 507, 520].map((status) => json(status, {})), reset]
    for (const headers of [{}, { "user-agent": "OpenAI/JS 6", "x-stainless-retry-count": "0" }]) {
      expect((await Promise.all(faults.map((fault) => sent(fault, post({}, headers))))).join("")).toBe("222221111111")
    }
  })

  it("is sent again with an idempotency key, or as `idempotent` says", async () => {
    expect([
      await sent(reset, post({}, { "Idempotency-Key": "k" })),
      await sent(reset, post(), { idempotent: (request) => request.method === "POST" }),
      await sent(json(503, {}), post(), { idempotent: () => false })
    ]).toEqual([2, 2, 1])
  })
})

describe("another API's error", () => {
  it.each([
    [402, { code: "card_declined" }],
    [400, { message: "Insufficient funds. Please try again in 12 hours" }],
    [403, { code: "insufficient_quota" }],
    [409, { message: "The name is taken" }]
  ])("%i with %j affects nothing else", async (status, error) => {
    const { seen, url } = await serve(inTurn(json(status, { error }), json(200, "next")))
    const fetch = createFetch(quick)
    const response = await fetch(url, post())
    expect([response.status, await response.json(), seen.length]).toEqual([status, { error }, 1])
    expect(await (await fetch(url, post())).json()).toBe("next")
  })

  it("states its wait in the reset of a rate limit, for its own key", async () => {
    const headers = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": Math.round(Date.now() / 1000) + 1800 }
    const { seen, url } = await serve(inTurn(json(403, { message: "API rate limit exceeded" }, headers), json(200, {})))
    const fetch = createFetch(quick)
    const as = (token) => fetch(url, { headers: { authorization: token } })
    const [first, second, other] = [await as("a"), await as("a"), await as("b")]
    expect([first.status, second.status, other.status, seen.length]).toEqual([403, 403, 200, 2])
    expect(Number(second.headers.get("retry-after"))).toBeCloseTo(1800, -2.5)
  })
})

describe("a body", () => {
  it.each([
    [200, "text/event-stream", sse({ status: "failed" }, { error: "disk full" })],
    [200, "text/plain", "first"],
    [200, "application/json", "[1,"],
    [200, "application/vnd.amazon.eventstream", "\0\0\0"],
    [404, "text/html", "<html>"],
    [500, "application/json", "{"]
  ])("with status %i and type %s flows before its end", async (status, type, start) => {
    const read = gate()
    const { url } = await serve(async (response) => {
      response.writeHead(status, { "content-type": type }).write(start)
      await read
      response.end("end")
    })
    const response = await createFetch({ retry: false })(url)
    const reader = response.body.getReader()
    expect([response.status, textOf(await reader.read())]).toEqual([status, start])
    read.open()
    expect([textOf(await reader.read()), (await reader.read()).done]).toEqual(["end", true])
  })

  it.each([200, 400, 503])("of over 32 MiB comes whole with status %i", async (status) => {
    const body = Buffer.alloc(33 * 2 ** 20, "a")
    const { url } = await serve((response) =>
      response.writeHead(status, { "content-type": "application/json" }).end(body)
    )
    const response = await createFetch({ retry: { maxAttempts: 2, baseDelay: 1 } })(url)
    expect([response.status, body.equals(Buffer.from(await response.arrayBuffer()))]).toEqual([status, true])
  })

  it.each([400, 503])("that is cut keeps its status %i, and fails when it is read", async (status) => {
    const response = await createFetch(quick)((await serve(cut(status))).url)
    const reader = response.body.getReader()
    expect([response.status, textOf(await reader.read())]).toEqual([status, "half"])
    await expect(reader.read()).rejects.toMatchObject({ name: "TypeError", message: "terminated" })
  })

  it("that is short is fetched again when it is cut", async () => {
    const broken = new ReadableStream({ pull: (controller) => controller.error(new TypeError("terminated")) })
    const responses = [new Response(broken, { headers: { "content-length": "9" } }), Response.json("whole")]
    const fetch = createFetch({ ...quick, fetch: async () => responses.shift() })
    expect(await (await fetch("https://x.test")).json()).toBe("whole")
  })

  it("of an error that stalls delays the retry by a moment, and its socket is closed", async () => {
    const { seen, url } = await serve(inTurn((response) => response.writeHead(503).write("{"), json(200, "ok")))
    expect(await (await createFetch(quick)(url)).json()).toBe("ok")
    await until(() => seen[0].socket.destroyed)
  })

  it("has an idle limit only if the user sets one", async () => {
    const { url } = await serve((response) => openStream(response).write(": hello\n\n"))
    const events = []
    const untimed = await createFetch({ onEvent: ({ outcome }) => events.push(outcome) })(url)
    expect(events).toEqual(["Success"])
    await untimed.body.cancel()
    await expect((await createFetch({ timeout: { idle: 100 } })(url)).text()).rejects.toMatchObject({
      cause: { phase: "idle" }
    })
  })

  it.each([{}, { bulkhead: { maxConcurrent: 1 } }])(
    "closes its socket when it is cancelled or aborted, with %j",
    async (options) => {
      const { seen, url } = await serve((response) => openStream(response).write("data: 1\n\n"))
      const [fetch, controller] = [createFetch(options), new AbortController()]
      await (await fetch(url)).body.cancel()
      await until(() => seen[0].socket.destroyed)
      const text = (await fetch(url, { signal: controller.signal })).text()
      controller.abort("enough")
      await expect(text).rejects.toBe("enough")
      await until(() => seen[1].socket.destroyed)
    }
  )
})

describe("a streamed upload", () => {
  const put = (body) => ({ method: "PUT", body, duplex: "half" })

  it("is sent as it comes", async () => {
    const begun = gate()
    const { server, url } = await serve((response, { body }) => response.end(body))
    server.on("request", begun.open)
    const pieces = async function*() {
      yield Buffer.from("a")
      await begun
      yield Buffer.from("b")
    }
    expect(await (await createFetch()(url, put(pieces()))).text()).toBe("ab")
  })

  it("is sent again whole, unless it is longer than `maxBodyBytes`", async () => {
    for (const [maxBodyBytes, bodies] of [[4, ["abcd", "abcd"]], [3, ["abcd"]]]) {
      const { seen, url } = await serve(inTurn(json(503, {}), json(200, {})))
      await createFetch({ ...quick, maxBodyBytes })(url, put(new Blob(["ab", "cd"]).stream()))
      expect(seen.map(({ body }) => String(body))).toEqual(bodies)
    }
  })

  it("that fails is not retried", async () => {
    const events = []
    const body = new ReadableStream({ pull: (controller) => controller.error(new Error("disk")) })
    const fetch = createFetch({ ...quick, onEvent: ({ _tag }) => events.push(_tag) })
    await expect(fetch((await serve(json(200, {}))).url, put(body))).rejects.toThrow("fetch failed")
    expect(events).toEqual(["Attempted"])
  })
})

describe("a redirect", () => {
  it("takes no credential to another origin, nor back from it", async () => {
    const home = await serve(inTurn(
      json(307, {}, { location: "/again" }),
      (response) => json(307, {}, { location: away.url })(response),
      json(200, {})
    ))
    const away = await serve(json(307, {}, { location: home.url }))
    const secrets = ["authorization", "cookie", "x-api-key", "api-key", "x-goog-api-key", "x-amz-security-token"]
    const kept = ["x-trace", "x-author", "x-page-token", "idempotency-key"]
    const headers = {
      ...Object.fromEntries(secrets.map((name) => [name, "canary"])),
      ...Object.fromEntries(kept.map((name) => [name, "kept"]))
    }
    await createFetch({ headers: () => ({ "x-signed": "canary" }) })(home.url, post({}, headers))
    const counts = [...home.seen, ...away.seen].map(({ rawHeaders }) =>
      rawHeaders.filter((text) => text === "canary").length
    )
    expect([counts, kept.filter((name) => name in away.seen[0].headers)]).toEqual([[7, 7, 0, 0], kept])
  })

  it.each([["/", 21], ["ftp://127.0.0.1/", 1], ["http://", 1]])(
    "to %s fails as over plain fetch",
    async (location, count) => {
      for (const send of [fetch, createFetch()]) {
        const { seen, url } = await serve(json(302, {}, { location }))
        await expect(send(url)).rejects.toThrow("fetch failed")
        expect(seen).toHaveLength(count)
      }
    }
  )

  it("to a path in UTF-8 leads where it does over plain fetch", async () => {
    const location = Buffer.from("/é").toString("latin1")
    const { url } = await serve((response, request) =>
      json(request.url === "/" ? 302 : 200, {}, { location })(response)
    )
    expect((await createFetch()(url)).url).toBe((await fetch(url)).url)
  })
})

describe("as plain fetch does, it", () => {
  it("takes other schemes, and rejects bad arguments with the same error", async () => {
    const { url } = await serve(json(200, {}))
    const outcome = (response) => response.then((it) => it.text(), ({ message, name }) => [name, message])
    for (const args of [
      ["data:,hi"],
      ["/relative"],
      [url, { method: "TRACE" }],
      [url, { headers: { "a b": "c" } }],
      [url, { signal: {} }],
      [url, null]
    ]) {
      expect(await outcome(createFetch()(...args))).toEqual(await outcome(fetch(...args)))
    }
  })

  it("sends what it was given, though the caller changes it afterwards", async () => {
    const { seen, url } = await serve(inTurn(json(503, {}), json(200, {})))
    const init = { method: "PUT", body: Buffer.from("old"), headers: { "x-a": "old" } }
    const done = createFetch(quick)(url, init)
    init.body.write(init.headers["x-a"] = "new")
    await done
    expect(seen.map(({ body, headers }) => `${body} ${headers["x-a"]}`)).toEqual(["old old", "old old"])
  })

  it("uses the dispatcher of its options or its Request", async () => {
    const { url } = await serve(json(200, {}))
    let used = 0
    const inner = Reflect.get((await fetch(url), globalThis), Symbol.for("undici.globalDispatcher.1"))
    const dispatcher = { dispatch: (...args) => (used++, inner.dispatch(...args)) }
    await createFetch()(url, { dispatcher })
    await createFetch()(new Request(url, { dispatcher }))
    expect(used).toBe(2)
  })

  // Node 20 aborts the request, and Node 24 refuses the signal.
  it("treats a polyfill's signal", async () => {
    const outcomeOver = async (send) => {
      const signal = Object.assign(new EventTarget(), { aborted: false })
      const { url } = await serve(() => Object.assign(signal, { aborted: true }).dispatchEvent(new Event("abort")))
      return send(url, { signal }).catch(({ name }) => name)
    }
    expect(await outcomeOver(createFetch())).toBe(await outcomeOver(fetch))
  })

  it("lets many calls share one signal", async () => {
    const { url } = await serve((response) => sleep(20).then(() => json(200, {})(response)))
    const [fetch, { signal }] = [createFetch(), new AbortController()]
    const calls = Array.from({ length: 30 }, () => fetch(url, { signal }))
    await Promise.all(calls)
    expect(getEventListeners(signal, "abort")).toHaveLength(1)
  })

  it("gives the last response when the attempts after it get none", async () => {
    expect((await createFetch(quick)((await serve(inTurn(json(503, {}), reset))).url)).status).toBe(503)
  })
})

import { HttpClient, HttpClientRequest } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Schedule } from "effect"
import { Probe } from "effect-resilience/audit"
import { spawnSync } from "node:child_process"
import { randomUUID } from "node:crypto"
import { cli } from "./support.js"

const byMode = (results) => Object.fromEntries(results.map(({ mode, verdicts }) => [mode, verdicts.join(", ")]))

const send = (request) =>
  Effect.flatMap(HttpClient.HttpClient, (client) => HttpClient.filterStatusOk(client).execute(request)).pipe(
    Effect.flatMap(({ json }) => json),
    Effect.filterOrFail((body) => body.ok === true),
    Effect.timeout("5 seconds")
  )
const get = (path) =>
  Effect.suspend(() => send(HttpClientRequest.get(`https://x.test${typeof path === "string" ? path : path()}`)))
const post = (path, body = () => ({}), headers = () => ({})) =>
  Effect.suspend(() =>
    send(
      HttpClientRequest.post(`https://x.test${path}`, { headers: headers() }).pipe(
        HttpClientRequest.bodyUnsafeJson(body())
      )
    )
  )
const twice = Effect.retry(Schedule.intersect(Schedule.spaced("3 seconds"), Schedule.once))
const verdicts = (program, modes, options = {}) =>
  Effect.map(Probe.effect(program, { modes, ...options }), (results) => byMode(results.slice(1)))

describe("the probe", () => {
  it.effect("faults each distinct request in turn", () =>
    Effect.gen(function*() {
      const items = Effect.forEach([1, 2, 3], (id) => get(`/items/${id}`))
      const results = yield* Probe.effect(Effect.all([post("/login"), items, Effect.ignore(get("/report"))]))
      expect(results.filter(({ clean }) => !clean)).toHaveLength(15)
      expect(results[1].runs.map(({ request, verdicts }) => [request, ...verdicts])).toEqual([
        ["POST x.test/login", "failed cleanly"],
        ["GET x.test/items/*", "failed cleanly"],
        ["GET x.test/items/*, the second time", "failed cleanly"],
        ["GET x.test/report", "exited 0 on garbage"]
      ])
    }))

  it.effect("tells two requests to one route apart by their bodies", () =>
    Effect.gen(function*() {
      const rpc = (method) => post("/rpc", () => ({ method, id: randomUUID() }))
      const [, { runs }] = yield* Probe.effect(Effect.zip(rpc("open"), Effect.ignore(rpc("save"))), {
        modes: ["outage"]
      })
      expect(runs.map(({ clean, request }) => [request, clean])).toEqual([
        ["POST x.test/rpc #1", true],
        ["POST x.test/rpc #2", false]
      ])
    }))

  it.effect("takes only a later good answer to the same request for a recovery", () =>
    Effect.gen(function*() {
      expect(yield* verdicts(twice(get("/a")), ["reset"])).toEqual({ reset: "recovered" })
      expect(yield* verdicts(Effect.orElse(get("/a"), () => get("/mirror")), ["reset"])).toEqual({ reset: "recovered" })
      expect(yield* verdicts(Effect.orElse(get("/a"), () => post("/errors")), ["reset"])).toEqual({
        reset: "exited 0 on garbage"
      })
      expect(yield* verdicts(Effect.zip(get("/a?page=1"), Effect.ignore(get("/a?page=2"))), ["reset"])).toEqual({
        reset: "exited 0 on garbage"
      })
      expect(yield* verdicts(Effect.zip(Effect.ignore(get("/a")), get("/b")), ["reset"])).toEqual({
        reset: "exited 0 on garbage"
      })
      expect(yield* verdicts(Effect.replicateEffect(Effect.ignore(get("/a")), 3), ["reset"])).toEqual({
        reset: "exited 0 on garbage"
      })
    }))

  it.effect("sees a storm and a retry through timestamps and nonces", () =>
    Effect.gen(function*() {
      let count = 0
      const word = () => "abcdefghijklmnopqrstuvwxyz".slice(count++ % 20).repeat(1 + Math.floor(count / 20))
      for (const request of [
        get(() => `/a?at=${1_700_000_000_000 + count++}`),
        get(() => `/a?x=${word()}`),
        get(() => `/a/${randomUUID()}`),
        post("/search", () => ({ q: "a", tag: word() }))
      ]) {
        expect(yield* verdicts(Effect.retry(request, { times: 15 }), ["outage", "bad-key", "retry-after"])).toEqual({
          "outage": "failed cleanly, stormed",
          "retry-after": "recovered, ignored Retry-After",
          "bad-key": "failed cleanly, retried a permanent error, stormed"
        })
      }
    }))

  it.effect("reports a POST that is sent again without the same idempotency key", () =>
    Effect.gen(function*() {
      const modes = ["reset", "retry-after"]
      const keyed = (key) => twice(post("/charges", undefined, () => ({ "idempotency-key": key() })))
      const repeated = { "reset": "recovered, repeated a POST", "retry-after": "recovered" }
      expect(yield* verdicts(twice(post("/charges")), modes)).toEqual(repeated)
      expect(yield* verdicts(twice(post("/v1/checkout/sessions")), modes)).toEqual(repeated)
      expect(yield* verdicts(twice(post("/v1/messages")), modes, { routes: { "/v1/messages": `{"ok":true}` } }))
        .toEqual(repeated)
      expect(yield* verdicts(keyed(randomUUID), modes)).toEqual(repeated)
      expect(yield* verdicts(keyed(() => "order-1"), modes)).toEqual({
        "reset": "recovered",
        "retry-after": "recovered"
      })
    }))

  it.effect("accepts a fallback that is declared", () =>
    Effect.gen(function*() {
      const program = Effect.zipRight(
        Effect.ignore(post("/metrics")),
        Effect.orElseSucceed(get("/rate"), () => "from the cache")
      )
      expect(yield* verdicts(program, ["outage"], { fallback: "from the cache" })).toEqual({
        outage: "exited 0 on garbage"
      })
      expect(yield* verdicts(program, ["outage"], { fallback: "from the cache", optional: ["POST /metrics"] })).toEqual(
        { outage: "fell back" }
      )
      expect((yield* Effect.flip(verdicts(program, [], { fallback: "ok" }))).message).toContain(
        "even when nothing fails"
      )
    }))

  it.effect("gives each route its own reply, and breaks no body that is declared empty", () =>
    Effect.gen(function*() {
      const client = Effect.map(HttpClient.HttpClient, HttpClient.filterStatusOk)
      const program = Effect.flatMap(client, (http) =>
        http.get("https://x.test/users/7").pipe(
          Effect.flatMap(({ json }) => json),
          Effect.filterOrFail((user) => user.name === "Ada"),
          Effect.zipRight(http.post("https://x.test/hook")),
          Effect.timeout("5 seconds")
        ))
      const results = yield* Probe.effect(program, { routes: { "GET /users/*": `{"name":"Ada"}`, "/hook": "" } })
      expect([results.length, results.filter(({ clean }) => !clean)]).toEqual([16, []])
    }))

  it.effect("ends a storm early, and lets a program with many requests retry each", () =>
    Effect.gen(function*() {
      const endless = Effect.retry(Effect.timeout(get("/a"), "1 second"), Schedule.spaced("1 second"))
      expect(yield* Probe.effect(endless, { modes: ["outage"] })).toMatchObject([
        { mode: "healthy", runs: [] },
        { verdicts: ["hung", "stormed"], requests: 110 }
      ])
      const many = Effect.validateAll(Array.from({ length: 60 }), (_, id) => twice(get(`/items/${id}`)))
      expect(yield* verdicts(many, ["outage"])).toEqual({ outage: "failed cleanly" })
    }))

  it.effect("says what to change when the healthy run goes wrong", () =>
    Effect.gen(function*() {
      const problem = (...args) => Effect.map(Effect.flip(Probe.effect(...args)), ({ message }) => message)
      expect(yield* problem(Effect.void)).toContain("through HttpClient")
      expect(yield* problem(Effect.fail("no key"))).toMatch(/no key\)\. It must get as far as its first request\.$/)
      expect(yield* problem(Effect.flip(get("/rates")), { routes: { "GET /rate": "{}" } })).toContain(
        "no request matched GET /rate (it sent GET x.test/rates)"
      )
    }))

  const env = { API: "" }

  it.live("tells an error that was reported from one that the program tripped on", () =>
    Effect.gen(function*() {
      const script =
        "fetch(process.env.API).then((r) => r.json()).then((body) => body.ok.valueOf()).catch((e) => { console.error(e); process.exit(1) })"
      expect(byMode(yield* Probe.command([process.execPath, "-e", script], { env, modes: ["outage", "not-json"] })))
        .toMatchObject({
          "outage": "tripped on garbage",
          "not-json": "failed cleanly"
        })
    }))

  it.live.skipIf(spawnSync("python3", ["-V"]).status !== 0)(
    "tells a traceback that Python logged from one that ended it",
    () =>
      Effect.gen(function*() {
        const outcome = (handler) => {
          const script =
            `import os, sys, traceback, urllib.request\ntry:\n    urllib.request.urlopen(os.environ["API"])\nexcept OSError:\n    ${handler}`
          return Effect.map(
            Probe.command(["python3", "-c", script], { env: { ...env }, modes: ["outage"] }),
            (results) => byMode(results).outage
          )
        }
        expect([yield* outcome("traceback.print_exc(); sys.exit(1)"), yield* outcome("raise")]).toEqual([
          "failed cleanly",
          "crashed"
        ])
      })
  )
})

describe("the probe of a service", () => {
  /** `onError` is the body of the handler's catch. */
  const server = (onError, port = "process.env.PORT") => [
    process.execPath,
    "-e",
    `let broken = false, ready = false
    setTimeout(() => ready = true, 200)
    require("http").createServer(async (request, reply) => {
      if (!ready || broken) return reply.writeHead(503).end()
      if (request.url === "/health") return reply.end()
      try {
        const response = await fetch(process.env.RATES + "/rates")
        if (!response.ok) throw new Error("no rate")
        reply.end(request.headers["x-shop"] + (await response.json()).usd.toFixed(1))
      } catch (error) { ${onError} }
    }).listen(${port}, "127.0.0.1")`
  ]
  const options = {
    env: { RATES: "" },
    request: "GET /price",
    ready: "/health",
    routes: { "/rates": { json: { usd: 2 } } },
    modes: ["outage"],
    limit: "60 seconds"
  }

  it.live.each([
    ["reply.writeHead(502).end()", "failed cleanly", {}],
    ["reply.end('0')", "answered with garbage", {}],
    ["reply.end('last known')", "fell back", { fallback: "last known" }],
    ["throw error", "crashed", {}],
    ["reply.destroy()", "dropped the connection", {}],
    ["broken = true; reply.writeHead(502).end()", "failed cleanly, stayed broken", { limit: "6 seconds" }]
  ])(
    "finds that %j",
    ([onError, verdict, more]) =>
      Effect.map(
        Probe.service(server(onError), { ...options, ...more }),
        (results) => expect(byMode(results)).toEqual({ healthy: "succeeded", outage: verdict })
      ),
    120_000
  )

  it.skipIf(process.platform !== "linux")(
    "runs from the command line, and finds a port that the service chose",
    async () => {
      const { status, stderr, stdout } = await cli([
        "probe",
        "--env",
        "RATES",
        "--request",
        "/price",
        "--ready",
        "/health",
        "--header",
        "X-Shop: a",
        "--route",
        `GET /rates={"usd":2}`,
        "--optional",
        "POST /metrcs",
        "--only",
        "reset",
        "--",
        ...server("reply.writeHead(502).end()", "0")
      ])
      expect([status, stdout]).toEqual([
        0,
        expect.stringMatching(/reset +failed cleanly +1 request in .*it answered 502\n\nClean in 1 failure mode\./)
      ])
      expect(stderr).toContain("no request matched POST /metrcs (it sent GET /rates)")
    },
    120_000
  )

  it.live("says why it cannot start", () =>
    Effect.gen(function*() {
      const failure = yield* Effect.flip(
        Probe.service([process.execPath, "-e", "throw new Error('no settings')"], options)
      )
      expect(failure.message).toBe("The service ended before it was ready: Error: no settings")
      const idle = yield* Effect.flip(Probe.command(server("", "0"), { env: options.env, limit: "500 millis" }))
      expect(idle.message).toContain("If it is a server, it needs a request")
      const defect = yield* Effect.flip(
        Effect.sandbox(Probe.service(server(""), { ...options, request: "https://shop.test/price" }))
      )
      expect(String(defect)).toContain("a URL on localhost")
    }))
})

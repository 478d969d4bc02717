import { beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Operations, Run, Store } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { request } from "node:http"
import { text } from "node:stream/consumers"
import { buildPage } from "../../scripts/console-page.js"
import { serve } from "../../src/console/server.js"
import { temporaryDirectory } from "../store/support.js"
import { define } from "../support/operating.js"
import { cliCommand, node } from "../support/processes.js"
import { eventually } from "../support/sockets.js"
import { served, token } from "./support.js"

/** `fetch` would not send a Host of our choosing. */
const send = (url, path, { body, headers, method = body === undefined ? "GET" : "POST" } = {}) =>
  Effect.async((resume) => {
    const all = Object.entries({ authorization: `Bearer ${token}`, "content-type": "application/json", ...headers })
    const options = { method, agent: false, headers: Object.fromEntries(all.filter(([, value]) => value)) }
    request(new URL(path, url), options, async (response) => {
      const { headers, statusCode: status } = response
      resume(Effect.succeed({ status, headers, body: await text(response) }))
    }).on("error", (error) => resume(Effect.fail(error))).end(typeof body === "object" ? JSON.stringify(body) : body)
  })

const statusOf = (...args) => Effect.map(send(...args), ({ status }) => status)
const queue = define("t", () => Effect.void).submit("secret-run", 1)
const cancel = { action: { _tag: "CancelRuns", ids: ["secret-run"] } }
const isCancelled = Effect.map(Run.get("secret-run"), ({ value }) => value.cancelled === true)

beforeAll(buildPage)

describe("the console's server", () => {
  it.live(
    "shows and changes nothing without the token, or for another origin",
    served(function*({ url }) {
      yield* queue
      for (const [headers, status] of [
        [{ authorization: undefined }, 401],
        [{ authorization: `Bearer ${token}x` }, 401],
        [{ origin: "https://elsewhere.example" }, 403],
        [{ origin: "http://127.0.0.1:1" }, 403],
        [{ origin: "null" }, 403],
        [{ host: "rebound.example" }, 403],
        [{ host: "localhost.rebound.example", origin: "http://localhost.rebound.example" }, 403]
      ]) {
        const [read, write] = [
          yield* send(url, `/api/runs`, { headers }),
          yield* send(url, "/api/perform", { headers, body: cancel })
        ]
        expect([read.status, write.status, read.body.includes("secret-run")]).toEqual([status, status, false])
        expect(read.headers["access-control-allow-origin"]).toBeUndefined()
      }
      const page = yield* send(url, "/")
      expect([page.status, page.body.includes(token), yield* isCancelled]).toEqual([401, false, false])
      expect(page.headers["content-security-policy"]).toMatch(/^default-src 'none';.*frame-ancestors 'none'$/)
      const tunnel = { host: "localhost:9000", origin: "http://localhost:9000" }
      expect([yield* statusOf(url, "/api/perform", { headers: tunnel, body: cancel }), yield* isCancelled])
        .toEqual([200, true])
    })
  )

  it.live(
    "refuses every action when it is read-only",
    served(function*({ url }) {
      yield* queue
      expect([yield* statusOf(url, "/api/perform", { body: cancel }), yield* statusOf(url, "/api/runs")])
        .toEqual([403, 200])
      expect(yield* isCancelled).toBe(false)
    }, { readOnly: true })
  )

  it.live(
    "says what is wrong with a request, or with the store, and goes on",
    served(function*({ link, url }) {
      const prune = { action: { _tag: "PruneRuns", olderThanMillis: -1 } }
      for (const [path, options, status, words] of [
        ["/api/perform", { body: "{" }, 400, "JSON"],
        ["/api/perform", { body: { action: { _tag: "Drop" } } }, 400, "action._tag"],
        ["/api/perform", { body: { ...cancel, dryrun: true } }, 400, "dryrun"],
        ["/api/perform", { body: prune }, 400, "olderThan"],
        ["/api/perform", { body: cancel, headers: { "content-type": "text/plain" } }, 415, "JSON"],
        ["/api/perform", { body: "{}", headers: { "content-length": "99999999" } }, 413, "at most"],
        ["/api/perform", {}, 404, "no such request"],
        ["/api/constructor", {}, 404, "no such request"],
        ["/api/runs?state=Odd", {}, 400, "state"],
        ["/api/runs?after=%27", {}, 400, "cursor"],
        ["/api/run?id=nothing", {}, 404, "no run"]
      ]) expect(yield* send(url, path, options)).toMatchObject({ status, body: expect.stringContaining(words) })
      link.isDown = true
      expect(yield* send(url, "/api/status")).toMatchObject({ status: 503, body: expect.stringContaining("is down") })
      link.isDown = false
      expect(yield* statusOf(url, "/api/status")).toBe(200)
    })
  )

  it.live(
    "does not start with a weak token, or on a port that is taken",
    served(function*({ url }) {
      const another = (options) =>
        serve({ store: "", operator: "ada", readOnly: false, port: 0, ...options }).pipe(
          Effect.provide(Layer.provide(Operations.layer, Store.layerMemory)),
          Effect.catchAllDefect(Effect.fail),
          Effect.flip
        )
      expect((yield* another({ token: "short" })).message).toContain("16 to 200")
      expect((yield* another({ port: Number(new URL(url).port) })).message).toContain("another --port")
    })
  )

  it.scopedLive("starts from the command line, on loopback and with a token of its own", () =>
    Effect.gen(function*() {
      const directory = yield* temporaryDirectory
      yield* Effect.provide(queue, FileStore.layer(directory))
      const child = yield* node(...cliCommand, "console", "--store", directory, "--port", "0", "--read-only", "--json")
      yield* eventually(Effect.sync(() => child.output.includes("}")))
      const { url } = JSON.parse(child.output)
      const [, own] = /^http:\/\/127\.0\.0\.1:\d+\/\?token=([\w-]{32})$/.exec(url)
      const headers = { authorization: `Bearer ${own}` }
      expect([
        yield* statusOf(url, url),
        (yield* send(url, "/api/runs", { headers })).body.includes("secret-run"),
        yield* statusOf(url, "/api/perform", { headers, body: cancel })
      ]).toEqual([200, true, 403])
    }))
})

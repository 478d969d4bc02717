/** An ordinary API's routes, sessions and users are neither held nor paced for each other. */
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { createFetch } from "effect-resilience/fetch"
import { freePort } from "../../support/sockets.js"
import { askModel, json, quick, serve, until } from "./support.js"

const inAnHour = String(Math.round(Date.now() / 1000) + 3600)
const spent = { "x-ratelimit-limit": "30", "x-ratelimit-remaining": "0", "x-ratelimit-reset": inAnHour }
const locked = { error: { code: "locked", message: "alice is locked out" } }

/** It notes every time that a call is made to wait for others. */
const watched = (options) => {
  const waits = []
  const onEvent = ({ _tag, why }) => (_tag === "Queued" || why === "Held") && waits.push(why)
  return { waits, fetch: createFetch({ ...quick, ...options, onEvent }) }
}

const post = (body) => ({ method: "POST", body })

/** Each makes a request that differs, in one way, by who is named in it. */
const requests = {
  route: (url, who) => [`${url}/${who}`],
  query: (url, who) => [`${url}?user=${who}`],
  session: (url, who) => [url, { headers: { cookie: `session=${who}` } }],
  header: (url, who) => [url, { headers: { "x-shop": who } }],
  body: (url, who) => [url, post(who)],
  form: (url, who) => [url, post(new URLSearchParams({ who }))],
  "long body": (url, who) => [url, post(" ".repeat(5000) + who)],
  blob: (url, who) => [url, post(new Blob([who]))]
}

describe.each([
  ["a long wait", json(429, locked, { "retry-after": "900" })],
  ["a spent quota", json(403, { message: "API rate limit exceeded" }, spent)],
  ["maintenance", json(503, {}, { "retry-after": "900" })],
  ["throttling", json(429, {})],
  ["a bug", json(500, {})],
  ["a gateway's error", json(502, {})],
  ["a reset", (response) => response.destroy()]
])("after %s", (_, fault) => {
  it.each(Object.keys(requests))("a request with another %s is sent at once", async (kind) => {
    const { url } = await serve((response, { body, rawHeaders, url }) =>
      (`${url}${rawHeaders}${body}`.includes("alice") ? fault : json(200, {}))(response)
    )
    const { fetch, waits } = watched({ retry: false, patience: false })
    for (let index = 0; index < 8; index++) await fetch(...requests[kind](url, "alice")).catch(() => {})
    const others = await Promise.all([1, 2, 3].map(() => fetch(...requests[kind](url, "bob"))))
    expect([others.map(({ status }) => status), waits]).toEqual([[200, 200, 200], []])
  })
})

it("the quota in a good response paces nothing, unless the user asks for it", async () => {
  const { url } = await serve(json(200, {}, spent))
  const [usual, adaptive] = [watched(), watched({ adaptive: {} })]
  for (const path of ["/search", "/search", "/repos"]) expect((await usual.fetch(url + path)).status).toBe(200)
  expect(usual.waits).toEqual([])
  await adaptive.fetch(`${url}/search`)
  const left = new AbortController()
  const paced = adaptive.fetch(`${url}/repos`, { signal: left.signal })
  await until(() => adaptive.waits.length > 0)
  left.abort()
  await expect(paced).rejects.toMatchObject({ name: "AbortError" })
})

it("a model's outage holds no ordinary request to its host", async () => {
  const { url } = await serve((response, { method }) => json(method === "POST" ? 503 : 200, {})(response))
  const fetch = createFetch({ retry: false, patience: false })
  for (let index = 0; index < 8; index++) await askModel(fetch, url)
  expect((await fetch(`${url}/health`)).status).toBe(200)
})

it.each([[429, { "retry-after": "900" }], [503, {}]])(
  "the same request is refused with the %i that it got",
  async (status, headers) => {
    const { seen, url } = await serve(json(status, locked, headers))
    const fetch = createFetch({ retry: false, patience: false })
    for (let index = 0; index < 8; index++) {
      const response = await fetch(url, post("alice"))
      expect([response.status, await response.json()]).toEqual([status, locked])
    }
    expect(seen.length).toBeLessThan(8)
  }
)

it("a host that takes no connection is learned once for all its routes", async () => {
  const url = `http://127.0.0.1:${await Effect.runPromise(freePort)}`
  const fetch = createFetch({ retry: false, patience: false })
  const reasons = []
  for (let index = 0; index < 8; index++) {
    await fetch(`${url}/${index}`).catch(({ cause }) => reasons.push(cause.reason))
  }
  expect(new Set(reasons)).toEqual(new Set(["Network", "CircuitOpen"]))
})

it("the user's own limit is shared by all requests to a host", async () => {
  const { url } = await serve(json(200, {}))
  const fetch = createFetch({ rateLimit: { requests: 1, per: "1 hour", maxWait: 0 } })
  await fetch(`${url}/a`)
  await expect(fetch(`${url}/b`)).rejects.toMatchObject({ cause: { reason: "Shed" } })
  expect((await askModel(fetch, url)).status).toBe(429)
})

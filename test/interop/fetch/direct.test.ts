/** A plain model call passes by Node's `fetch`, but only where nobody could tell. */
import { expect, it } from "@effect/vitest"
import { createFetch } from "effect-resilience/fetch"
import { Agent, getGlobalDispatcher, MockAgent, setGlobalDispatcher, setGlobalOrigin } from "undici"
import { onTestFinished, vi } from "vitest"
import { askModel, completion, inTurn, json, serve } from "./support.js"

const good = json(200, completion("Hi"))

const useDispatcher = (dispatcher) => {
  const before = getGlobalDispatcher()
  setGlobalDispatcher(dispatcher)
  onTestFinished(() => setGlobalDispatcher(before))
}

it("a global fetch that someone has replaced sees every model call, and Node's own is passed by", async () => {
  const { seen, url } = await serve(good)
  const [plain, ours] = [globalThis.fetch, createFetch()]
  const send = () =>
    ours(`${url}/chat/completions`, { method: "POST", headers: { "X-Case": "1" }, body: "{\"model\":\"m\"}" })
  await send()
  onTestFinished(() => vi.unstubAllGlobals())
  for (const replacement of [vi.fn(plain), new Proxy(plain, {}), plain.bind(undefined)]) {
    vi.stubGlobal("fetch", replacement)
    await send()
  }
  expect(seen.map(({ rawHeaders }) => rawHeaders.includes("X-Case"))).toEqual([false, true, true, true])
})

it.each([
  ["an interceptor", (note) => new Agent().compose((dispatch) => (...args) => (note(args[0]), dispatch(...args)))],
  ["a subclass", (note) =>
    new (class Agent extends getGlobalDispatcher().constructor {
      dispatch(options, handler) {
        return note(options), super.dispatch(options, handler)
      }
    })()],
  ["a spy", (note) => {
    const agent = new Agent()
    const dispatch = agent.dispatch.bind(agent)
    return Object.assign(agent, { dispatch: (...args) => (note(args[0]), dispatch(...args)) })
  }]
])("%s on the global dispatcher gets what fetch gives it", async (_, make) => {
  const { url } = await serve(good)
  const given = []
  useDispatcher(make(({ body, headers, method, path }) => given.push([typeof body, headers, method, path])))
  for (const send of [fetch, createFetch()]) await (await askModel(send, url)).text()
  expect(given).toEqual([given[0], given[0]])
})

it("a MockAgent answers a model call", async () => {
  const { seen, url } = await serve(good)
  const agent = new MockAgent()
  agent.get(url).intercept({ path: "/v1/chat/completions", method: "POST", body: /"Hi"/ }).reply(
    200,
    completion("Mock")
  )
  useDispatcher(agent)
  expect([await (await askModel(createFetch(), url)).json(), seen]).toEqual([completion("Mock"), []])
})

it("a global origin is sent as fetch sends it", async () => {
  const { seen, url } = await serve(good)
  setGlobalOrigin(url)
  onTestFinished(() => setGlobalOrigin(undefined))
  for (const send of [fetch, createFetch()]) await askModel(send, url)
  expect(seen[1].headers).toEqual(seen[0].headers)
})

it("a 421 is sent again", async () => {
  expect((await askModel(createFetch(), (await serve(inTurn(json(421, {}), good))).url)).status).toBe(200)
})

/** Model calls through the vendors' SDKs. */
import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { createFetch } from "effect-resilience/fetch"
import OpenAI from "openai"
import { onTestFinished, vi } from "vitest"
import {
  askModel,
  chatStream,
  chunk,
  completion,
  gate,
  inTurn,
  json,
  messages,
  openStream,
  quick,
  serve,
  sleep,
  sse,
  until
} from "./support.js"

const sdk = (url, options = quick, more = {}) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: "k", maxRetries: 0, fetch: createFetch(options), ...more })
const ask = async (client) =>
  (await client.chat.completions.create({ model: "m", messages })).choices[0].message.content
const open = (client) => client.chat.completions.create({ model: "m", messages, stream: true })
const read = async (stream) => {
  const got = { text: "" }
  try {
    for await (const { choices, usage } of await stream) {
      got.text += choices[0]?.delta.content ?? ""
      if (usage) got.usage = usage
    }
  } catch (error) {
    got.error = error
  }
  return got
}

const good = json(200, completion("Hi"))
const streaming = (text) => (response) => openStream(response).end(text)
const overloaded = { error: { code: "server_is_overloaded", message: "Busy" } }
const preamble = sse(chunk({ role: "assistant" }))

/** Sends headers and `start` at once, and `rest` only once the client has got past `reached`. */
const thinking = (reached, start, rest, type) => async (response) => {
  openStream(response, type).write(start)
  await reached
  response.end(rest)
}

describe("while a model thinks", () => {
  it.each([["silence", ""], ["a preamble", preamble]])("the SDK gets its headers after %s", async (_, start) => {
    const opened = gate()
    const stream = await open(sdk((await serve(thinking(opened, start, chatStream("Hi")))).url))
    opened.open()
    expect(await read(stream)).toEqual({ text: "Hi" })
  })

  it("the caller gets the headers of a reply that is no stream", async () => {
    const opened = gate()
    const { url } = await serve(thinking(opened, "\n", JSON.stringify(completion("Hi")), "application/json"))
    const response = await askModel(createFetch(), url)
    opened.open()
    expect(await response.json()).toEqual(completion("Hi"))
  })

  it("a fault is still retried behind the headers, and only one preamble arrives", async () => {
    const opened = gate()
    const { seen, url } = await serve(inTurn(
      thinking(opened, ": wait\n\n", preamble + sse(overloaded)),
      json(503, {}),
      streaming(chatStream("Hi"))
    ))
    const reader = (await askModel(createFetch(quick), url, { stream: true })).body.getReader()
    const next = async () => Buffer.from((await reader.read()).value).toString()
    expect(await next()).toBe(": wait\n\n")
    opened.open()
    expect([await next(), seen.length]).toEqual([chatStream("Hi"), 3])
  })

  it("the SDK sees the first error if no retry behind the headers does better", async () => {
    const opened = gate()
    const { url } = await serve(inTurn(thinking(opened, "", sse(overloaded)), json(500, {}), good))
    const stream = await open(sdk(url))
    opened.open()
    expect((await read(stream)).error.code).toBe("server_is_overloaded")
  })

  it.each([true, false])("the id of a response arrives, with background: %s", async (background) => {
    const created = { type: "response.created", response: { id: "resp_1", status: "queued" } }
    const { seen, url } = await serve((response) => openStream(response).write(sse(created)))
    const stream = await sdk(url).responses.create({ model: "m", input: "Hi", stream: true, background })
    for await (const event of stream) {
      expect(event).toEqual(created)
      break
    }
    await until(() => seen[0].socket.destroyed)
  })

  it("a background job is not started twice when its stream is cut", async () => {
    const { seen, url } = await serve(streaming(sse({ type: "response.created", response: { id: "resp_1" } })))
    const stream = await sdk(url).responses.create({ model: "m", input: "Hi", stream: true, background: true })
    for await (const { response } of stream) expect(response.id).toBe("resp_1")
    expect(seen).toHaveLength(1)
  })
})

describe("a request that starts a job", () => {
  it.each([
    ["fine-tuning", (client) => client.fineTuning.jobs.create({ model: "m", training_file: "f" })],
    ["a background response", (client) => client.responses.create({ model: "m", input: "Hi", background: true })]
  ])("of %s is sent again after a 504 only as often as the SDK was told to", async (_, start) => {
    for (const maxRetries of [0, 1]) {
      const { seen, url } = await serve(json(504, {}, { "retry-after-ms": "1" }))
      await expect(start(sdk(url, quick, { maxRetries }))).rejects.toMatchObject({ status: 504 })
      expect(seen).toHaveLength(maxRetries + 1)
    }
  })
})

describe("a reply with no text", () => {
  const message = (stop_reason, output_tokens) => ({
    type: "message",
    content: [],
    stop_reason,
    usage: { input_tokens: 9, output_tokens }
  })
  const prefilled = [...messages, { role: "assistant", content: "Hello" }]

  it.each([
    ["is white space", "chat/completions", { messages }, completion("\n"), 1],
    ["fills a gap", "completions", { prompt: "a", suffix: "b" }, { choices: [{ text: "", finish_reason: "stop" }] }, 1],
    ["continues an answer", "chat/completions", { messages: prefilled }, completion(""), 1],
    ["may begin with a stop sequence", "chat/completions", { messages, stop: ["\n"] }, completion(""), 1],
    ["cost a token", "messages", { messages }, message("end_turn", 1), 1],
    ["found the context full", "messages", { messages }, message("model_context_window_exceeded", 0), 1],
    ["shows no work at all", "chat/completions", { messages }, completion(""), 4]
  ])("that %s, from %s, is passed on", async (_, path, fields, reply, samples) => {
    const { seen, url } = await serve(json(200, reply))
    const body = JSON.stringify({ model: "m", ...fields })
    const response = await createFetch(quick)(`${url}/v1/${path}`, { method: "POST", body })
    expect([response.status, await response.json(), seen.length]).toEqual([200, reply, samples])
  })
})

describe("after content", () => {
  it("the SDK sees an error as it was sent, with the text from the same packet", async () => {
    const { seen, url } = await serve(streaming(sse(chunk({ content: "Hel" }), overloaded)))
    const events = []
    const got = await read(open(sdk(url, { ...quick, onEvent: ({ reason }) => events.push(reason) })))
    expect([got.text, got.error.code, seen.length, events]).toEqual(["Hel", "server_is_overloaded", 1, ["Overloaded"]])
  })

  it("a cut loses none of the text before it", async () => {
    const got = await read(open(sdk((await serve(streaming(sse(chunk({ content: "Hel" }))))).url)))
    expect([got.text, got.error.cause.reason]).toEqual(["Hel", "Network"])
  })

  it("[DONE] with no finish reason is a cut only from a model that has given one", async () => {
    const bare = streaming(sse(chunk({ content: "Hi" }), "[DONE]"))
    const client = sdk((await serve(inTurn(bare, streaming(chatStream("Hi")), bare))).url)
    expect([await read(open(client)), await read(open(client))]).toEqual([{ text: "Hi" }, { text: "Hi" }])
    expect((await read(open(client))).error.cause.reason).toBe("Network")
  })

  it("usage that follows the finish reason arrives", async () => {
    const finished = gate()
    const usage = { total_tokens: 3 }
    const { url } = await serve(thinking(finished, sse(chunk({ content: "Hi" }, "stop")), sse({ choices: [], usage })))
    const stream = await open(sdk(url))
    finished.open()
    expect(await read(stream)).toEqual({ text: "Hi", usage })
  })

  it("a body that never ends after its final event is ended", async () => {
    const { seen, url } = await serve((response) => openStream(response).write(chatStream("Hi")))
    expect(await read(open(sdk(url)))).toEqual({ text: "Hi" })
    await until(() => seen[0].socket.destroyed)
  })

  it("a stream keeps its connection", async () => {
    const { seen, url } = await serve((response) => thinking(sleep(30), chatStream("Hi"), "")(response))
    const client = sdk(url)
    for (let index = 0; index < 10; index++) await read(open(client))
    expect(new Set(seen.map(({ socket }) => socket)).size).toBeLessThanOrEqual(3)
  })
})

it("a reply longer than `maxBodyBytes` flows on", async () => {
  const text = "a".repeat(200_000)
  const client = sdk((await serve(inTurn(json(200, completion(text)), streaming(chatStream(text))))).url, {
    maxBodyBytes: 999
  })
  expect([await ask(client), await read(open(client))]).toEqual([text, { text }])
})

it("a hedge that wins gives its stream alone", async () => {
  const { seen, url } = await serve(
    inTurn((response) => openStream(response).write(preamble), streaming(chatStream("Hi")))
  )
  const response = await askModel(createFetch({ hedge: { delay: 400 } }), url, { stream: true })
  expect(await response.text()).toBe(chatStream("Hi"))
  await until(() => seen[0].socket.destroyed)
})

describe("a status that the SDKs retry", () => {
  it.each([[409, {}], [408, {}], [400, { "x-should-retry": "true" }]])(
    "is retried: %i with %j",
    async (status, headers) => {
      expect(await ask(sdk((await serve(inTurn(json(status, {}, headers), good))).url))).toBe("Hi")
    }
  )

  it("opens no breaker if it is a 409", async () => {
    const { seen, url } = await serve(json(409, {}))
    const client = sdk(url, { retry: false, patience: false, breaker: { consecutiveFailures: 1 } })
    for (let index = 0; index < 3; index++) await expect(client.models.list()).rejects.toMatchObject({ status: 409 })
    expect(seen).toHaveLength(3)
  })

  it("is not retried when the server forbids it", async () => {
    const { seen, url } = await serve(json(500, {}, { "x-should-retry": "false" }))
    await expect(ask(sdk(url))).rejects.toMatchObject({ status: 500 })
    expect(seen).toHaveLength(1)
  })

  it("is left to the SDK if we do not retry it", async () => {
    const { url } = await serve(inTurn(json(501, {}, { "retry-after-ms": "1" }), good))
    expect(await ask(sdk(url, quick, { maxRetries: 1 }))).toBe("Hi")
  })

  it("is left to the SDK when our own retries are off", async () => {
    const { url } = await serve(inTurn(json(503, {}, { "retry-after-ms": "1" }), good))
    expect(await ask(sdk(url, { retry: false }, { maxRetries: 1 }))).toBe("Hi")
  })
})

describe("the `headers` hook", () => {
  const tokens = ({ number }) => Promise.resolve({ Authorization: `Bearer canary-token-${number}` })
  const echo = (status) => (response, { headers }) =>
    json(status, { error: { message: headers.authorization } })(response)

  it("renews a token for each attempt, and once after a 401", async () => {
    const { seen, url } = await serve(inTurn(echo(503), echo(401), good, echo(401)))
    const events = []
    const client = sdk(url, { ...quick, headers: tokens, onEvent: (event) => events.push(event) })
    expect(await ask(client)).toBe("Hi")
    await expect(ask(client)).rejects.toMatchObject({ status: 401 })
    expect(seen.map(({ headers }) => headers.authorization.at(-1))).toEqual(["1", "2", "3", "1", "2"])
    expect(JSON.stringify(events)).not.toContain("canary")
  })

  it("sees the request and the last failure", async () => {
    const asked = []
    const headers = async ({ previous, request }) => void asked.push([previous?.reason, (await request.json()).model])
    await ask(sdk((await serve(inTurn(echo(401), good))).url, { headers }))
    expect(asked).toEqual([[undefined, "m"], ["Auth", "m"]])
  })

  it("fails the call with its own error, and sends nothing", async () => {
    const { seen, url } = await serve(good)
    const error = new Error("No such tenant")
    await expect(askModel(createFetch({ headers: () => Promise.reject(error) }), url)).rejects.toBe(error)
    expect(seen).toEqual([])
  })
})

describe("a call that a guard refuses", () => {
  const refused = async (fault, options) => {
    const { seen, url } = await serve(fault)
    const client = sdk(url, { retry: { maxAttempts: 1 }, patience: false, ...options })
    await ask(client).catch(() => {})
    const error = await ask(client).catch((error) => error)
    expect(seen).toHaveLength(1)
    return error
  }
  const waitOf = (error) => Number(error.headers.get("retry-after"))
  const breaker = { consecutiveFailures: 1, breakFor: "1 hour" }

  it("shows the status and the rest of a stated wait", async () => {
    const error = await refused(json(429, { error: { code: "rate_limit_exceeded" } }, { "retry-after": "1800" }))
    expect([error.constructor, error.code]).toEqual([OpenAI.RateLimitError, "rate_limit_exceeded"])
    expect(waitOf(error)).toBeCloseTo(1800, -2.5)
  })

  it("shows an empty quota's status and code", async () => {
    const error = await refused(json(402, { error: { code: "insufficient_credits" } }), { hold: { quota: "1 hour" } })
    expect([error.status, error.code]).toEqual([402, "insufficient_credits"])
  })

  it("shows the status that opened the breaker", async () => {
    const error = await refused(json(529, {}), { breaker })
    expect([error.status, waitOf(error) > 1000]).toEqual([529, true])
    expect(error.message).toContain("breaker is open")
  })

  it("is a connection error if that is what opened the breaker", async () => {
    const error = await refused((response) => response.destroy(), { breaker })
    expect([error.constructor, error.cause.cause.reason]).toEqual([OpenAI.APIConnectionError, "CircuitOpen"])
  })

  it("is a 429 if it is over the user's own limit, for Anthropic's SDK too", async () => {
    const { url } = await serve(
      json(200, { type: "message", content: [{ type: "text", text: "Hi" }], stop_reason: "end_turn" })
    )
    const fetch = createFetch({ rateLimit: { requests: 1, per: "1 hour", maxWait: 0 } })
    const create = () =>
      new Anthropic({ baseURL: url, apiKey: "k", fetch }).messages.create({ model: "m", max_tokens: 9, messages })
    await create()
    await expect(create()).rejects.toBeInstanceOf(Anthropic.RateLimitError)
  })
})

it.each([
  ["throws", () => JSON.parse("{")],
  ["rejects", () => Promise.reject(new Error("no"))],
  ["never ends", () => new Promise(() => {})]
])("an onEvent that %s harms nothing", async (how, onEvent) => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {})
  onTestFinished(() => log.mockRestore())
  expect(await ask(sdk((await serve(inTurn(json(503, {}), good))).url, { ...quick, onEvent }))).toBe("Hi")
  if (how !== "never ends") await until(() => log.mock.calls.join().includes("onEvent failed"))
})

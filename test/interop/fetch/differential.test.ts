/** With a healthy server, the caller and the server see over `createFetch` what they see over plain `fetch`. */
import { createOpenAI } from "@ai-sdk/openai"
import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { generateText, streamText } from "ai"
import { Effect } from "effect"
import { createFetch } from "effect-resilience/fetch"
import { Fault, FaultServer } from "effect-resilience/testing"
import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import OpenAI from "openai"
import { repository } from "../../support/major.js"
import { argumentsOf, caseOf, encoders } from "./cases.js"
import { messages, serve, sleep } from "./support.js"

const seeds = Number(process.env.DIFFERENTIAL_SEEDS ?? 600)
const manual = readFileSync(new URL("docs/http.md", repository), "utf8")

const without = (pairs, ...names) => pairs.filter(([name]) => !names.includes(name.toLowerCase()))

const inLowerCase = ({ requests }, { body }) => {
  for (const request of body.startsWith("{") ? requests : []) {
    request.headers = request.headers.map(([name, value]) => [name.toLowerCase(), value]).sort()
  }
}

/** Each turns what plain fetch saw into what ours must see. Its key starts a row of the manual's table. */
const differences = {
  "A redirect to another origin": (plain, { redirects }) => {
    const first = redirects.findIndex(({ isForeign }) => isForeign)
    for (const request of first === -1 ? [] : plain.requests.slice(first + 1)) {
      request.headers = without(request.headers, "x-api-key")
    }
  },
  "A model call's header names": inLowerCase,
  "A compressed body": ({ caller }) => {
    if (
      caller.hasBody &&
      caller.headers.some(([name, value]) => name === "content-encoding" && !/identity|other/.test(value))
    ) {
      caller.headers = without(caller.headers, "content-encoding", "content-length")
    }
  }
}

/** Where the two are not compared at all. */
const exceptions = {
  "`integrity` with a credential": ({ headers, options, redirects }) =>
    options.integrity && redirects.length > 0 && headers.some(([name]) => name === "x-api-key"),
  // Node 20 fails to send such a body a second time.
  "A 307 or 308 with a body of bytes": ({ body, redirects }) =>
    /^(?:bytes|view|buffer)$/.test(body) && redirects.some(({ status }) => status !== 303)
}

const digest = (data) =>
  createHash("sha256").update(typeof data === "string" ? data : new Uint8Array(data)).digest("hex")
const errorOf = (error) => error instanceof Error ? [error.name, error.message] : error

const drain = async (read) => {
  const pieces = []
  for (let next = await read(); !next.done; next = await read()) pieces.push(next.value)
  return digest(Buffer.concat(pieces))
}

const readers = {
  arrayBuffer: async (response) => digest(await response.arrayBuffer()),
  text: async (response) => digest(await response.text()),
  json: (response) => response.json(),
  blob: (response) => response.blob().then(({ size, type }) => [size, type]),
  reader: ({ body }) => body && ((reader) => drain(() => reader.read()))(body.getReader()),
  "own buffer": ({ body }) =>
    body && ((reader) => drain(() => reader.read(new Uint8Array(40_000))))(body.getReader({ mode: "byob" })),
  clone: (response) =>
    Promise.all([response.clone().clone(), response].map(async (each) => [headOf(each), await readers.text(each)])),
  cancel: ({ body }) => body?.cancel(),
  twice: (response) => response.text().then(() => response.text())
}

const headOf = ({ ok, redirected, status, statusText, type, url }) => ({
  ok,
  redirected,
  status,
  statusText,
  type,
  url
})

const reply = async (response, example) => {
  const { content, encoding, framing, splitAt, status, statusText, type } = example
  const [coding, encode = Buffer.from] = encoders[encoding] ?? []
  const body = encode(content)
  response.writeHead(status, statusText, {
    "set-cookie": ["a=1", "b=2, c"],
    date: "Thu, 01 Jan 2026 00:00:00 GMT",
    ...type && { "content-type": type },
    ...coding && { "content-encoding": coding },
    ...framing === "length" && status !== 204 && { "content-length": body.length }
  })
  if (framing !== "pieces") return response.end(body)
  response.write(body.subarray(0, splitAt))
  await sleep(2)
  response.end(body.subarray(splitAt))
}

it("the manual names each difference", () => {
  for (const name of Object.keys({ ...differences, ...exceptions })) expect(manual).toContain(`| ${name}`)
})

it(`${seeds} generated exchanges go as they do over plain fetch`, async () => {
  let current
  const handle = (response, { body, headers, method, rawHeaders, url }) => {
    const { controller, example, requests } = current
    const plain = (text) => text.replace(/formdata-undici-[\d.]+/g, "BOUNDARY")
    const pairs = rawHeaders.flatMap((name, index) => index % 2 ? [] : [[name, plain(rawHeaders[index + 1])]])
    const redirect = example.redirects[requests.length]
    requests.push({ method, url, headers: pairs.sort(), body: plain(body.toString("latin1")) })
    if (redirect !== undefined) {
      const other = origins.find((origin) => !origin.endsWith(headers.host))
      return response.writeHead(redirect.status, {
        date: "Thu, 01 Jan 2026 00:00:00 GMT",
        location: `${redirect.isForeign ? other : ""}${method === "POST" && redirect.status > 303 ? url : "/moved"}`
      }).end("Moved")
    }
    return example.abort === "waiting" ? controller.abort("enough") : reply(response, example)
  }
  const origins = [(await serve(handle)).url, (await serve(handle)).url]

  const observe = async (fetch, example) => {
    const controller = new AbortController()
    const { requests } = current = { example, controller, requests: [] }
    if (example.abort === "before") controller.abort()
    try {
      const response = await fetch(
        ...argumentsOf(example, origins[0] + example.path, example.abort && controller.signal)
      )
      const head = { ...headOf(response), headers: [...response.headers], hasBody: response.body !== null }
      if (example.abort === "answered") controller.abort()
      const reading = example.abort === "answered" ? readers.text : readers[example.reading]
      const body = await Promise.resolve(response).then(reading).catch(({ name }) => name)
      return { requests, caller: { ...head, body, bodyUsed: example.abort === "answered" || response.bodyUsed } }
    } catch (error) {
      return { requests, caller: { error: errorOf(error) } }
    }
  }

  const ours = createFetch()
  const outcomes = new Set()
  for (let seed = 0; seed < seeds; seed++) {
    const example = caseOf(seed)
    if (Object.values(exceptions).some((applies) => applies(example))) continue
    // Node 24's own fetch leaves a rejection unhandled here.
    if (example.body === "form" && example.abort === "before") continue
    const expected = await observe(fetch, example)
    for (const allow of Object.values(differences)) allow(expected, example)
    const shown = JSON.stringify({ seed, ...example, content: String(example.content).slice(0, 80) })
    const observed = await observe(ours, example)
    inLowerCase(observed, example)
    expect.soft(observed, shown).toEqual(expected)
    outcomes.add(expected.caller.status ?? expected.caller.error[0])
  }
  expect([...outcomes]).toEqual(expect.arrayContaining([200, 204, 302, 402, "TypeError", "AbortError"]))
})

const collect = async (stream) => {
  const events = []
  for await (const event of await stream) events.push(event)
  return events
}

const ai = (url, fetch) => createOpenAI({ baseURL: `${url}/v1`, apiKey: "k", fetch })
const openai = (url, fetch) => new OpenAI({ baseURL: `${url}/v1`, apiKey: "k", fetch })
const anthropic = (url, fetch) => new Anthropic({ baseURL: url, apiKey: "k", fetch })
const summary = ({ content, finishReason, usage }) => ({ content, finishReason, usage })
const parts = (model) => collect(streamText({ model, prompt: "Hi", onError: () => {} }).fullStream)

const calls = {
  "OpenAI chat": (...to) => openai(...to).chat.completions.create({ model: "m", messages }),
  "OpenAI chat, streamed": (...to) =>
    collect(
      openai(...to).chat.completions.create({
        model: "m",
        messages,
        stream: true,
        stream_options: { include_usage: true }
      })
    ),
  "OpenAI responses": (...to) => openai(...to).responses.create({ model: "m", input: "Hi" }),
  "OpenAI responses, streamed": (...to) =>
    collect(openai(...to).responses.create({ model: "m", input: "Hi", stream: true })),
  "OpenAI upload": (...to) => openai(...to).files.create({ file: new File(["a"], "a.txt"), purpose: "batch" }),
  "Anthropic": (...to) => anthropic(...to).messages.create({ model: "m", max_tokens: 9, messages }),
  "Anthropic, streamed": (...to) =>
    collect(anthropic(...to).messages.create({ model: "m", max_tokens: 9, messages, stream: true })),
  "AI SDK": async (...to) => summary(await generateText({ model: ai(...to).chat("m"), prompt: "Hi" })),
  "AI SDK, streamed": (...to) => parts(ai(...to).chat("m")),
  "AI SDK responses, streamed": (...to) => parts(ai(...to)("m"))
}

describe.each(Object.entries(calls))("%s", (name, call) => {
  const observe = (fault, fetch) =>
    Effect.scoped(Effect.gen(function*() {
      const server = yield* FaultServer.make([fault])
      const result = yield* Effect.promise(() =>
        call(server.url, fetch).catch(({ code, constructor, message, status, statusCode }) => [
          constructor.name,
          { code, message, status, statusCode }
        ])
      )
      const requests = (yield* server.requests).map(({ body, headers, method, url }) => ({
        body,
        headers: Object.entries(headers).sort(),
        method,
        url
      }))
      // What differs between any two runs: ports, times and the boundaries of forms.
      return JSON.stringify({ result, requests })
        .replace(/127\.0\.0\.1:\d+|undici-\d+|\d\d:\d\d:\d\d(?:\.\d+)?|"created(?:_at)?":\d+/g, "")
    }))

  it.live("gets the same over both", () =>
    Effect.forEach([
      Fault.reply("one two three"),
      Fault.truncated,
      Fault.malformed,
      Fault.refusal,
      Fault.badToolCall,
      Fault.error("Auth"),
      Fault.error("ContextOverflow"),
      Fault.error("ModelNotFound"),
      ...name.endsWith("streamed") ? [Fault.errorIn200("Overloaded", { after: 1 })] : []
    ], (fault) =>
      Effect.gen(function*() {
        expect.soft(yield* observe(fault, createFetch()), Fault.describe(fault)).toBe(yield* observe(fault, fetch))
      })))
})

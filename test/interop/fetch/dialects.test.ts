/** The streams of Anthropic, Responses and Bedrock. */
import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { createFetch } from "effect-resilience/fetch"
import OpenAI from "openai"
import { gate, inTurn, json, messages, openStream, quick, serve, sse } from "./support.js"

const read = async (stream) => {
  const events = []
  try {
    for await (const event of await stream) events.push(event)
    return { events }
  } catch ({ cause, code, constructor, message }) {
    return { events, error: (cause?.cause ?? cause)?.reason ?? [constructor.name, code, message] }
  }
}

const response = { id: "resp_1", object: "response", output: [] }
const dialects = {
  Anthropic: {
    open: (baseURL, fetch) =>
      new Anthropic({ baseURL, apiKey: "k", fetch, maxRetries: 0 }).messages
        .create({ model: "m", max_tokens: 9, messages, stream: true }),
    preamble: [
      { type: "message_start", message: { id: "msg_1", content: [], usage: { input_tokens: 1 } } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } }
    ],
    content: { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hi" } },
    ending: [{ type: "message_delta", delta: { stop_reason: "end_turn" } }, { type: "message_stop" }],
    error: { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }
  },
  Responses: {
    open: (baseURL, fetch) =>
      new OpenAI({ baseURL, apiKey: "k", fetch, maxRetries: 0 }).responses
        .create({ model: "m", input: "Hi", stream: true }),
    preamble: [{ type: "response.created", response: { ...response, status: "in_progress" } }],
    content: { type: "response.output_text.delta", output_index: 0, content_index: 0, delta: "Hi" },
    ending: [{ type: "response.completed", response: { ...response, status: "completed" } }],
    error: {
      type: "response.failed",
      response: { ...response, status: "failed", error: { code: "server_error", message: "Failed" } }
    }
  }
}

describe.each(Object.entries(dialects))("a stream of %s", (_, { content, ending, error, open, preamble }) => {
  const whole = [...preamble, content, ...ending]
  const streaming = (events) => (response) => openStream(response).end(sse(...events))

  it("gives its headers while the model thinks, and is retried behind them", async () => {
    const opened = gate()
    const { seen, url } = await serve(inTurn(
      (response) => (openStream(response), opened.then(() => response.end(sse(...preamble, error)))),
      streaming(preamble),
      streaming(whole)
    ))
    const stream = await open(url, createFetch(quick))
    opened.open()
    expect([await read(stream), seen.length]).toEqual([{ events: whole }, 3])
  })

  it("shows an error after content as plain fetch does", async () => {
    const { seen, url } = await serve(streaming([...preamble, content, error]))
    const plain = await read(open(url, fetch))
    expect(plain.events).toContainEqual(content)
    expect([await read(open(url, createFetch(quick))), seen.length]).toEqual([plain, 2])
  })

  it("fails when it is cut after content, and loses none of it", async () => {
    const { seen, url } = await serve(streaming([...preamble, content]))
    expect(await read(open(url, createFetch(quick)))).toEqual({ events: [...preamble, content], error: "Network" })
    expect(seen).toHaveLength(1)
  })
})

it("a background response's stream is resumed as it is, though the job has failed", async () => {
  const { error } = dialects.Responses
  const { seen, url } = await serve((response) => openStream(response).end(sse(error)))
  const client = new OpenAI({ baseURL: url, apiKey: "k", fetch: createFetch(quick) })
  const resumed = await read(client.responses.retrieve("resp_1", { stream: true, starting_after: 3 }))
  expect([resumed, seen.length]).toEqual([{ events: [error] }, 1])
})

it.each(["converse-stream", "invoke-with-response-stream"])(
  "Bedrock's %s is retried when it is throttled, and then flows",
  async (action) => {
    const begun = gate()
    const { url } = await serve(inTurn(
      json(429, { message: "Too many requests" }, { "x-amzn-errortype": "ThrottlingException" }),
      async (response) => {
        openStream(response, "application/vnd.amazon.eventstream").write(Uint8Array.of(0, 0, 255))
        await begun
        response.end(Uint8Array.of(1))
      }
    ))
    const init = { method: "POST", body: JSON.stringify({ messages }) }
    const reader = (await createFetch(quick)(`${url}/model/m/${action}`, init)).body.getReader()
    expect([...(await reader.read()).value]).toEqual([0, 0, 255])
    begun.open()
    expect([[...(await reader.read()).value], (await reader.read()).done]).toEqual([[1], true])
  }
)

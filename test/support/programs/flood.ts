/** Meets each reply that once exhausted the heap, and prints the reason of each failure. Run it with a small heap. */
import { HttpClient, HttpClientResponse } from "@effect/platform"
import { Effect, Layer, Redacted, Schema, Stream } from "effect"
import { z } from "zod"
import { Anthropic, Llm, OpenAi } from "../../../src/index.js"

const data = (json: unknown) => `data: ${JSON.stringify(json)}\n\n`
const chunk = (delta: object) => data({ choices: [{ index: 0, delta }] })
const endless = (event: (n: number) => string, perChunk = 500) => () => {
  let n = 0
  const pull = (controller: ReadableStreamDefaultController) =>
    controller.enqueue(Buffer.from(Array.from({ length: perChunk }, () => event(n++)).join("")))
  return new ReadableStream({ pull })
}
const saying = (content: () => string) => () =>
  JSON.stringify({ choices: [{ message: { content: content() }, finish_reason: "stop" }] })
const empties = (count: number) => `[${"{},".repeat(count)}{}]`

const apiKey = Redacted.make("k")
const [chat, responses] = (["chat", "responses"] as const).map((api) => OpenAi.layer({ model: "m", apiKey, api }))
const claude = Anthropic.layer({ model: "m", apiKey })
const stream = Stream.runDrain(Llm.streamText({ prompt: "Hi" }))
const object = (schema: Llm.AnySchema) => Llm.generateObject({ prompt: "Hi", schema })
const rows = saying(() => empties(300_000))
const junk = { junk: Array.from({ length: 20_000 }, () => ({})) }

const cases = {
  rows: [chat, rows, object(Schema.Array(Schema.Struct({ a: Schema.String, b: Schema.String, c: Schema.String })))],
  zodRows: [chat, rows, object(z.array(z.object({ a: z.string(), b: z.string(), c: z.string() })))],
  hugeJson: [chat, () => empties(9_000_000), Llm.generateText({ prompt: "Hi" })],
  newlines: [chat, endless(() => chunk({ content: "\n" })), stream],
  dataLines: [chat, endless(() => "data: x\n", 8000), stream],
  blocks: [
    claude,
    endless((index) => data({ type: "content_block_delta", index, delta: { type: "thinking_delta", thinking: "x" } })),
    stream
  ],
  items: [
    responses,
    endless((output_index) => data({ type: "response.output_item.added", output_index, item: {} })),
    stream
  ],
  extraContent: [
    chat,
    endless(
      (index) =>
        chunk({
          tool_calls: [{ index, id: `c${index}`, function: { name: "f", arguments: "{}" }, extra_content: junk }]
        }),
      1
    ),
    stream
  ],
  details: [chat, endless((index) => chunk({ reasoning_details: [{ index, ...junk }] }), 1), stream]
} as const

for (const [name, [provider, body, program]] of Object.entries(cases)) {
  const client = HttpClient.make((request) => Effect.succeed(HttpClientResponse.fromWeb(request, new Response(body()))))
  const chain = Layer.provide(Llm.fallback([provider!], { retry: false }), Layer.succeed(HttpClient.HttpClient, client))
  const failure = await Effect.runPromise(Effect.provide(Effect.flip(program as typeof stream), chain))
  process.stdout.write(`\nverdict ${name} ${failure.reason}\n`)
}

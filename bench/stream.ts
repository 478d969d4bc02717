/** A stream's time and memory against its length. */
import { HttpClient, HttpClientResponse } from "@effect/platform"
import { Effect, Layer, Stream } from "effect"
import { Llm, OpenAi } from "effect-resilience"
import { heapBytes, interleave, table, target, timed } from "./support/measure.js"

const word = "lorem "
const event = (delta: object, finish_reason?: string) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`

const read = (tokens: number, onFinish: () => void = () => {}) => {
  const client = HttpClient.make((request) => {
    let sent = 0
    const body = new ReadableStream({
      pull: (controller) =>
        controller.enqueue(
          Buffer.from(
            (sent += 50) <= tokens ? event({ content: word }).repeat(50) : `${event({}, "stop")}data: [DONE]\n\n`
          )
        )
    })
    return Effect.succeed(HttpClientResponse.fromWeb(request, new Response(body)))
  })
  let seen = 0
  return Effect.runPromise(
    Stream.runForEach(Llm.streamText({ prompt: "Hi" }), () => Effect.sync(() => ++seen === tokens - 200 && onFinish()))
      .pipe(
        Effect.provide(
          Layer.provide(
            Llm.fallback([OpenAi.layer({ model: "m", baseUrl: "http://model.test" })]),
            Layer.succeed(HttpClient.HttpClient, client)
          )
        )
      )
  )
}

// Ten short streams to a round, so that both sides meet as much garbage collection and noise.
const tenShort = async () => {
  for (let index = 0; index < 10; index++) await read(50_000)
}
const millis = await interleave(5, {
  short: async () => await timed(tenShort) / 10,
  long: () => timed(() => read(500_000))
})
const before = heapBytes()
let held = 0
await read(1_000_000, () => held = heapBytes() - before)
table("A stream's length", ["Pieces", "ms"], [[50_000, millis.short], [500_000, millis.long]])
target("the time of a stream ten times as long", millis.long / millis.short, "<=", 12)
target("heap near the end of 1,000,000 pieces, over their text", held / (1_000_000 * word.length), "<=", 1.2)

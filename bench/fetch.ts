/** The OpenAI SDK over `createFetch` against the same SDK over plain `fetch`: healthy calls on loopback, 32 in flight. */
import { createFetch } from "effect-resilience/fetch"
import OpenAI from "openai"
import { interleave, median, table, target, timed } from "./support/measure.js"
import { startProviders } from "./support/provider.js"

const providers = await startProviders()
const [lanes, each] = [32, 30]
const apiKey = `sk-${"k".repeat(160)}`

const contender = (send: typeof fetch) => {
  const client = new OpenAI({ baseURL: providers.url("instant", "all"), apiKey, fetch: send })
  const lane = async () => {
    for (let index = 0; index < each; index++) {
      await client.chat.completions.create({ model: "m", messages: [{ role: "user", content: "Hi" }] })
    }
  }
  const cpuMicros: Array<number> = []
  const rate = async () => {
    const before = process.cpuUsage()
    const millis = await timed(() => Promise.all(Array.from({ length: lanes }, lane)))
    const { system, user } = process.cpuUsage(before)
    cpuMicros.push((system + user) / (lanes * each))
    return lanes * each * 1000 / millis
  }
  return { rate, cpuMicros }
}

const [plain, ours] = [contender(fetch), contender(createFetch())]
const rates = await interleave(13, { plain: plain.rate, ours: ours.rate })
table(
  "The OpenAI SDK, 32 in flight",
  ["Over", "Calls a second", "CPU for a call, µs"],
  [
    ["plain fetch", rates.plain, median(plain.cpuMicros.slice(2))],
    ["createFetch", rates.ours, median(ours.cpuMicros.slice(2))]
  ]
)
target("its rate over createFetch against plain fetch", rates.ours / rates.plain, ">=", 0.8)
providers.stop()

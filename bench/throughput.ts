/** Healthy calls over loopback, 32 in flight. */
import { aiSdk, type Call, openAiSdk, ours } from "./support/contenders.js"
import { interleave, table, target, timed } from "./support/measure.js"
import { startProviders } from "./support/provider.js"

const providers = await startProviders()
const url = providers.url("instant", "all")
const [lanes, each] = [32, 50]

const perSecond = (call: Call) => async () =>
  lanes * each * 1000 / await timed(() =>
    Promise.all(Array.from({ length: lanes }, async () => {
      for (let index = 0; index < each; index++) await call()
    }))
  )

const rates = await interleave(11, {
  "effect-resilience": perSecond(ours([url])),
  "OpenAI SDK": perSecond(openAiSdk(url)),
  "AI SDK": perSecond(aiSdk(url))
})
table(
  "Healthy generateText, 32 in flight",
  ["Library", "Calls a second", "Ratio"],
  Object.entries(rates).map(([name, rate]) => [name, rate, rate / rates["OpenAI SDK"]])
)
target("the rate over the OpenAI SDK's", rates["effect-resilience"] / rates["OpenAI SDK"], ">=", 1.2)
providers.stop()

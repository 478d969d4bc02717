import { repeatedCall } from "../analysis/retries.js"
import type { Rule } from "./rule.js"

export const nestedRetry: Rule = {
  id: "nested-retry",
  impact: "side effect",
  priority: "P3",
  reason: "Layers of retries multiply, so one call can become dozens of requests.",
  fix: "Retry in one place. Beside your own loop, set the SDK's `maxRetries` to 0.",
  example: {
    language: "js",
    bad:
      "import OpenAI from 'openai'\nimport retry from 'p-retry'\nconst client = new OpenAI()\nawait retry(() => client.responses.create(body), { retries: 3 })",
    good:
      "import OpenAI from 'openai'\nimport retry from 'p-retry'\nconst client = new OpenAI({ maxRetries: 0 })\nawait retry(() => client.responses.create(body), { retries: 3 })"
  },
  find: ({ calls }) =>
    calls.flatMap(({ retries, site }) =>
      retries.flatMap((layers, index) => {
        const [inner, outer] = layers
        if (inner === undefined || outer === undefined || !outer.retriesTransport) return []
        // Retries with no end are a finding of their own, and more of them change nothing.
        if (outer.attempts === Infinity) return []
        const most = layers.reduce((product, { attempts }) => product * (attempts ?? NaN), 1)
        const what = inner.shape === "library"
          ? `${site.library.stack} retries by itself`
          : "The call retries further in"
        return [{
          at: repeatedCall(site.paths[index]!, outer),
          cause: outer.at,
          message: `${what}, and is retried again here${Number.isFinite(most) ? `, for up to ${most} requests` : ""}.`
        }]
      })
    )
}

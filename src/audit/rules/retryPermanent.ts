import { discriminates, repeatedCall } from "../analysis/retries.js"
import { contains, enclosing } from "../syntax/tree.js"
import { ownRetries, type Rule } from "./rule.js"

export const retryPermanent: Rule = {
  id: "retry-permanent",
  impact: "stuck",
  priority: "P3",
  reason: "A 400, 401 or 404 comes back the same every time, so retrying it only delays the error.",
  fix: "Retry network errors, 408, 429 and 5xx, and let the rest fail at once.",
  example: {
    language: "js",
    bad:
      "import axios from 'axios'\nfor (let n = 0; n < 3; n++) {\n  try { await axios.get(url); break } catch (error) { await sleep(500) }\n}",
    good:
      "import axios from 'axios'\nfor (let n = 0; n < 3; n++) {\n  try { await axios.get(url); break } catch (error) {\n    if (error.response?.status < 500) throw error\n    await sleep(500)\n  }\n}"
  },
  find: (project) =>
    ownRetries(project).flatMap(({ facts: { clientError }, path, retry }) => {
      const inner = path.frames.slice(0, retry.frame).flatMap(({ call }) => enclosing(call, "Function") ?? [])
      const attempt = [
        ...inner,
        retry.shape === "loop" ? retry.at : enclosing(path.frames[retry.frame]!.call, "Function") ?? retry.at
      ]
      const throws = clientError.some(({ at, kind }) =>
        kind === "thrown" && attempt.some((region) => contains(region, at))
      )
      if (!retry.retriesAnyStatus || !throws || attempt.some(discriminates)) return []
      return [{
        at: repeatedCall(path, retry),
        cause: retry.at,
        message: "Every error status is retried here, 400, 401 and 404 among them."
      }]
    })
}

import { enclosing } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

export const spentDeadline: Rule = {
  id: "spent-deadline",
  impact: "crash",
  priority: "P2",
  reason: "A signal that is made when its module loads fires once, and every call after that fails at once.",
  fix: "Make a new `AbortSignal.timeout(ms)` for each call.",
  example: {
    language: "js",
    bad: "const signal = AbortSignal.timeout(2000)\napp.get('/', () => fetch(url, { signal }))",
    good: "app.get('/', () => fetch(url, { signal: AbortSignal.timeout(2000) }))"
  },
  find: ({ calls }) =>
    calls.flatMap(({ deadlines, site }) =>
      deadlines.flatMap(({ startedBy }, index) => {
        const path = site.paths[index]!
        return startedBy === undefined || enclosing(startedBy, "Function") !== undefined ||
            (path.entry?.kind ?? "unknown") === "unknown"
          ? []
          : {
            at: startedBy,
            paths: [path],
            message: "This signal's time runs from the start of the process, and later requests share it."
          }
      })
    )
}

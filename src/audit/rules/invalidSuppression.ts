import { suppressionsIn } from "../syntax/suppressions.js"
import { node } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

/** It takes the names of the other rules, since it is listed among them. */
export const invalidSuppression = (others: ReadonlyArray<string>): Rule => ({
  id: "invalid-suppression",
  impact: "side effect",
  priority: "P3",
  reason: "A comment that names no rule leaves nothing out, though its author believes that it does.",
  fix: "Correct the rule's name, and put any reason after `--`.",
  example: {
    language: "js",
    bad: `fetch(url) // resilience-${"ignore"}: no_timeout`,
    good: `fetch(url) // resilience-${"ignore"}: no-timeout`
  },
  find: ({ program }) =>
    program.modules.flatMap((module) =>
      [...suppressionsIn(module)].flatMap(([line, named]) => {
        const unknown = named.filter((rule) => !others.includes(rule))
        if (unknown.length === 0) return []
        return {
          at: Object.assign(node("Literal", line, { value: unknown.join() }), { parent: module }),
          message: `There is no rule ${
            unknown.map((rule) => JSON.stringify(rule.slice(0, 40))).join(" or ")
          }, so nothing is left out by that name.`
        }
      })
    )
})

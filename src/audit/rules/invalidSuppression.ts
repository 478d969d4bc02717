import { suppressionsIn } from "../syntax/suppressions.js"
import { node } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

/** It takes the names of the other rules, since it is listed among them. */
export const invalidSuppression = (others: ReadonlyArray<string>): Rule => ({
  id: "invalid-suppression",
  impact: "side effect",
  priority: "P3",
  reason: "A comment that is written wrongly leaves nothing out, though its author believes that it does.",
  fix: "Correct the rule's name, and put any reason after `--`.",
  example: {
    language: "js",
    bad: `fetch(url) // resilience-${"ignore"}: no_timeout`,
    good: `fetch(url) // resilience-${"ignore"}: no-timeout`
  },
  find: ({ program }) =>
    program.modules.flatMap((module) =>
      [...suppressionsIn(module)].flatMap(([line, { isMention, rules }]) => {
        const unknown = rules.filter((rule) => !others.includes(rule))
        // A comment is never run, so nothing reaches it.
        const place = {
          at: Object.assign(node("Literal", line, { value: unknown.join() }), { parent: module }),
          paths: []
        }
        return isMention ?
          {
            ...place,
            message: "The marker does not start this comment, so nothing is left out by it.",
            fix: "Start the comment with the marker, or put it in quotes if it is only mentioned."
          } :
          unknown.length === 0 ?
          [] :
          {
            ...place,
            message: `There is no rule ${
              unknown.map((rule) => JSON.stringify(rule.slice(0, 40))).join(" or ")
            }, so nothing is left out by that name.`
          }
      })
    )
})

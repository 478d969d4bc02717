import { find, type Node, type Of, wordsOf } from "../syntax/tree.js"
import { caughtBy, type Rule } from "./rule.js"

const oldValue = /cache|^_?last_?[a-z]|^FALLBACK_|previous/i

const servesOld = ({ how, value }: Of<"Exit">): boolean =>
  how === "return" && value !== undefined && !["Record", "List", "Call"].includes(value.kind) &&
  wordsOf(value).split(" ").some((word) => oldValue.test(word))

const isMarked = (region: Node): boolean =>
  [...find(region, "If").map(({ test }) => test), ...find(region, "Assign")].some((self) =>
    /stale|max_?age|expire|\bage\b/i.test(wordsOf(self))
  )

export const staleData: Rule = {
  id: "stale-data",
  impact: "side effect",
  priority: "P2",
  reason: "Callers cannot tell an old or built-in value from a fresh one, however long the outage lasts.",
  fix: "Return the value with its age, and refuse one that is too old.",
  example: {
    language: "js",
    bad: "async function rate() {\n  try { return await fetch(url) } catch { return cachedRate }\n}",
    good:
      "async function rate() {\n  try { return await fetch(url) } catch { return { rate: cachedRate, stale: true } }\n}"
  },
  find: (project) =>
    project.program.all("Handler")
      .filter((handler) => caughtBy(project, handler).length > 0 && !isMarked(handler))
      .flatMap((handler) => find(handler, "Exit").filter(servesOld))
      .map((at) => ({ at, message: "When the call fails, an old value is returned as if it were fresh." }))
}

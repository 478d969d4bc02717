import { soughtInMessage } from "../analysis/conditions.js"
import { find, within } from "../syntax/tree.js"
import { ownRetries, type Rule } from "./rule.js"

export const retryByMessage: Rule = {
  id: "retry-by-message",
  impact: "side effect",
  priority: "P4",
  reason: "An error's wording changes between versions, and the retries then stop or never do.",
  fix: "Decide by the error's type, status or code.",
  example: {
    language: "js",
    bad:
      "for (let n = 0; n < 3; n++) {\n  try { await fetch(url); break } catch (error) { if (!error.message.includes('timeout')) throw error }\n}",
    good:
      "for (let n = 0; n < 3; n++) {\n  try { await fetch(url); break } catch (error) { if (error.name !== 'TimeoutError') throw error }\n}"
  },
  find: (project) =>
    [...new Set(ownRetries(project).flatMap(({ retry }) => retry.handlers))]
      .flatMap((handler) => find(handler, "If"))
      .filter(({ test }) => within(test).some((part) => soughtInMessage(project, part) !== undefined))
      .map((at) => ({ at, message: "Whether to retry is decided by the text of the error." }))
}

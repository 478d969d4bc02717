import { catcherOf, isSilent } from "../analysis/catching.js"
import { enclosing } from "../syntax/tree.js"
import { type Rule, unguarded } from "./rule.js"

export const swallowedError: Rule = {
  id: "swallowed-error",
  impact: "side effect",
  priority: "P2",
  reason: "An outage that leaves no trace looks like an empty answer, or like success.",
  fix: "Log the error, and tell the caller that the call failed.",
  example: {
    language: "py",
    bad: "import requests\ntry:\n    requests.get(url)\nexcept Exception:\n    pass",
    good: "import requests\ntry:\n    requests.get(url)\nexcept Exception as error:\n    log.warning(error)"
  },
  find: (project) =>
    unguarded(project).flatMap(({ retries, site }) =>
      site.paths.flatMap(({ frames }, index) => {
        const catcher = frames.map(({ call }) => catcherOf(call, "transport")).find(Boolean)
        if (
          catcher === undefined || !isSilent(catcher) ||
          retries[index]!.some(({ handlers }) => handlers.some((handler) => handler === catcher))
        ) return []
        // A failure to report a failure, or to see whether a server is up yet, has nowhere better to go.
        const isExcused = enclosing(catcher, "Handler") !== undefined ||
          /^(?:wait|poll|ping|probe|is_?[A-Z_a-z]*(?:up|alive|ready|running|available))/i.test(
            enclosing(catcher, "Function")?.name.replace(/^_+/, "") ?? ""
          )
        return isExcused
          ? []
          : [{ at: catcher, message: `A failure of the ${site.library.stack} call ends here with no trace.` }]
      })
    )
}

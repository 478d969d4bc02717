import { isSilent } from "../analysis/catching.js"
import type { Facts } from "../analysis/facts.js"
import { enclosing, type Node } from "../syntax/tree.js"
import { type Rule, unguarded, type Violation } from "./rule.js"

/** A failure to report a failure, or to see whether a server is up yet, has nowhere better to go. */
const isExcused = (at: Node): boolean =>
  enclosing(at, "Handler") !== undefined ||
  /^(?:wait|poll|ping|probe|is_?[A-Z_a-z]*(?:up|alive|ready|running|available))/i.test(
    enclosing(at, "Function")?.name.replace(/^_+/, "") ?? ""
  )

const inHandlers = ({ connection, retries, site }: Facts): Array<Violation> =>
  connection.flatMap((propagation, index) => {
    if (propagation.kind !== "caught" || !isSilent(propagation)) return []
    const { by: at, path } = propagation
    return isExcused(at) || retries[index]!.some(({ handlers }) => handlers.some((handler) => handler === at))
      ? []
      : { at, paths: [path], message: `A failure of the ${site.library.stack} call ends here with no trace.` }
  })

const inResults = ({ dropsStreamErrors, serverError, site }: Facts): Array<Violation> =>
  dropsStreamErrors
    ? [{
      at: site.call,
      message:
        "This stream gives a failure as a part, and the loop drops it, so empty or partial text passes for the answer."
    }]
    : serverError.filter(({ at, kind }) => kind === "swallowed" && !isExcused(at))
      .map(({ at }) => ({ at, message: "An error status comes back as an empty result, with no trace." }))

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
  find: (project) => unguarded(project).flatMap((facts) => [...inHandlers(facts), ...inResults(facts)])
}

import { propagationsOf } from "../analysis/catching.js"
import { type Rule, unguarded, type Violation } from "./rule.js"

const messages = {
  dropped: "The response is dropped, so a request that was rejected looks as if it worked.",
  used: "The body is used with no look at the status, so an error's body is taken for data.",
  uncalled: "`raise_for_status` is named and never called, so an error status goes on as a success would.",
  tested: "The status is looked at, but some error statuses still go on as a success would."
}

export const statusUnchecked: Rule = {
  id: "status-unchecked",
  impact: "side effect",
  priority: "P2",
  reason: "This library does not throw on an error status, so a 500 passes for an answer.",
  fix: "Test the status before going on: `response.ok`, or `response.raise_for_status()`.",
  example: {
    language: "py",
    bad: "import requests\nrequests.post(url, timeout=5)",
    good: "import requests\nrequests.post(url, timeout=5).raise_for_status()"
  },
  find: (project) =>
    unguarded(project).flatMap(({ clientError, serverError, site }) =>
      [...serverError, ...clientError].flatMap((handling): Array<Violation> => {
        const { at } = handling
        if (handling.kind === "unchecked") {
          const wrapper = at === site.call ? undefined : site.call
          return [{ at, wrapper, callers: handling.callers, cause: site.call, message: messages[handling.how] }]
        }
        if (handling.kind !== "thrown" || handling.thrown.kind !== "shape") return []
        const escapes = propagationsOf(project, at, handling.thrown).filter((propagation) =>
          propagation.kind === "escapes"
        )
        return escapes.length === 0 ? [] : [{
          at,
          impact: "crash",
          priority: escapes.some(({ ends }) => ends === "process") ? "P0" : undefined,
          message: "The reply is read with no look at its performative, and an error reply has no such field."
        }]
      })
    )
}

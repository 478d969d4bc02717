import { propagationsOf } from "../analysis/catching.js"
import { enclosing, find, wordsOf } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

export const stateBeforeStart: Rule = {
  id: "state-before-start",
  impact: "crash",
  priority: "P0",
  reason: "The HTTP server takes requests before the state machine starts, when reading its data throws.",
  fix: "Answer 503 until the state machine has started, or catch the error.",
  example: {
    language: "py",
    bad: "class HttpHandler:\n    def _handle_info(self, message):\n        return self.synchronized_data.safe_address",
    good:
      "class HttpHandler:\n    def _handle_info(self, message):\n        if self.round_sequence._abci_app is None:\n            return not_ready()\n        return self.synchronized_data.safe_address"
  },
  find: (project) =>
    project.program.all("Function").filter((self) =>
      self.name.startsWith("_handle_") && /Handler/.test(enclosing(self, "Class")?.name ?? "")
    ).flatMap((self) => {
      const read = find(self, "Member").find(({ name }) => name === "synchronized_data")
      const isChecked = find(self, "If").some(({ test }) =>
        /abci_app|started|ready|initiali[sz]ed|transition_timestamp/i.test(wordsOf(test))
      )
      return read && !isChecked &&
          propagationsOf(project, read, { kind: "decode" }).every(({ kind }) => kind === "escapes")
        ? [{ at: read, message: "A request that comes before the first round makes this throw." }]
        : []
    })
}

import { returnsOf } from "../analysis/Evaluator.js"
import { dotted, enclosing, find, type Of } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

const testsForNone = (call: Of<"Call">): boolean => {
  const assign = enclosing(call, "Assign")
  const tests = find(enclosing(call, "Function", "Module")!, "Binary")
  return assign !== undefined &&
    tests.some(({ left, op, right }) =>
      /^[=!]=$/.test(op) && dotted(left) === dotted(assign.target) && right.kind === "Literal" && right.value === null
    )
}

export const falseForNone: Rule = {
  id: "false-for-none",
  impact: "side effect",
  priority: "P2",
  reason: "A caller that tests for None takes False for a result, and goes on with it.",
  fix: "Return None on every failure, or raise.",
  example: {
    language: "py",
    bad:
      "import httpx\ndef gas():\n    if offline:\n        return False\n    return httpx.get(url).text\nprice = gas()\nif price is None:\n    stop()",
    good:
      "import httpx\ndef gas():\n    if offline:\n        return None\n    return httpx.get(url).text\nprice = gas()\nif price is None:\n    stop()"
  },
  find: (project) =>
    project.program.all("Function").filter((self) =>
      project.callsUnder(self).length > 0 && project.values.callers(self).some(testsForNone)
    ).flatMap((self) => {
      const literals = returnsOf(self).filter((value) => value.kind === "Literal")
      const isPredicate = literals.some(({ value }) => value === true) ||
        returnsOf(self).some(({ kind }) => kind === "Binary" || kind === "Not")
      return isPredicate
        ? []
        : literals.filter(({ value }) => value === false).map((at) => ({
          at,
          message: "This returns False for a failure, and a caller tests only for None."
        }))
    })
}

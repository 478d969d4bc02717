import { propagationsOf } from "../analysis/catching.js"
import { resultOf } from "../analysis/flow.js"
import { nameOf } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

export const nullDefault: Rule = {
  id: "null-default",
  impact: "crash",
  priority: "P2",
  reason:
    "The default of `get` covers a missing key and not a null, and GraphQL answers an error with `\"data\": null`.",
  fix: "Write `(body.get(\"data\") or {})`.",
  example: {
    language: "py",
    bad: "import httpx\nhttpx.post(url).json().get('data', {}).get('user')",
    good: "import httpx\n(httpx.post(url).json().get('data') or {}).get('user')"
  },
  find: (project) =>
    project.calls.flatMap(({ body }) => body.fields).flatMap((field) => {
      const call = resultOf(field)
      if (
        call.kind !== "Call" || nameOf(call) !== "get" || call.args[1]?.kind !== "Record" ||
        call.parent?.kind !== "Member" || project.values.texts(call.args[0])[0] !== "data"
      ) return []
      const isCaught = propagationsOf(project, call, { kind: "shape" }).every((propagation) =>
        propagation.kind === "caught" || (propagation.kind === "escapes" && /request|task/.test(propagation.ends))
      )
      return [{
        at: call,
        message: "This throws when `data` is there and null.",
        ...isCaught && { impact: "side effect", priority: "P4" } as const
      }]
    })
}

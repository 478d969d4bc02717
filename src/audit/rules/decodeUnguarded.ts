import { propagationsOf } from "../analysis/catching.js"
import { explicitParams } from "../analysis/Evaluator.js"
import type { Project } from "../analysis/facts.js"
import { flowOf } from "../analysis/flow.js"
import { type Decode, decodesFrom } from "../analysis/responses.js"
import type { Rule, Violation } from "./rule.js"

/** What arrives in a connection or a handler is outside data too. */
const inbound = (project: Project): Array<Decode> =>
  project.program.all("Function").filter(({ name }) => /^(?:on_send|on_message|_handle_\w+)$/.test(name)).flatMap(
    (self) => {
      const reads = project.program.own(self, explicitParams(self)[0]?.name ?? "")?.reads ?? []
      return reads.flatMap((read) => decodesFrom(project, flowOf(project, read), "decode")).filter(({ thrown }) =>
        thrown === "decode"
      )
    }
  )

export const decodeUnguarded: Rule = {
  id: "decode-unguarded",
  impact: "crash",
  priority: "P2",
  reason: "A proxy's page or a cut body comes with a 200 too, and decoding it throws.",
  fix: "Catch the decode error where the request's other failures are handled.",
  example: {
    language: "js",
    bad: "const response = await fetch(url)\nconst data = await response.json()",
    good:
      "const response = await fetch(url)\nconst data = await response.json().catch((cause) => { throw new BadReply(cause) })"
  },
  find: (project) =>
    [
      ...project.calls.flatMap(({ handling, site }) =>
        handling.decodes.map((decode) => ({ ...decode, cause: site.call }))
      ),
      ...inbound(project).map((decode) => ({ ...decode, cause: decode.call }))
    ]
      .flatMap(({ call, cause, thrown }): Array<Violation> => {
        const escapes = propagationsOf(project, call, thrown).map((propagation) =>
          propagation.kind === "escapes" ? propagation.path : undefined
        )
        if (escapes.includes(undefined)) return []
        const endsService = escapes.some((path) => /^(?:async_act|on_send|handle)$/.test(path?.top?.name ?? ""))
        const message = `Nothing catches the error when this body is not ${thrown === "binary" ? "text" : "JSON"}.`
        return [{ at: call, cause, message, priority: endsService ? "P0" : undefined }]
      })
}

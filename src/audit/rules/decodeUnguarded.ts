import type { CallPath } from "../analysis/CallGraph.js"
import { type Propagation, propagationsOf } from "../analysis/catching.js"
import { explicitParams } from "../analysis/Evaluator.js"
import type { Project } from "../analysis/facts.js"
import { flowOf } from "../analysis/flow.js"
import { type Decode, decodesFrom } from "../analysis/responses.js"
import { nameOf } from "../syntax/tree.js"
import type { Rule, Violation } from "./rule.js"

/** A framework answers for the errors of its routes and tasks, and pools and data-fetching hooks keep one as their result. */
const isManaged = ({ entry }: CallPath): boolean =>
  entry?.ends === "request" || entry?.ends === "task" ||
  /^(?:submit|use\w*(?:Query|SWR|Mutation))$/.test(nameOf(entry?.registration))

/** What arrives in a connection or a handler is outside data too. */
const inbound = (project: Project): Array<Decode> =>
  project.program.all("Function").filter(({ name }) => /^(?:on_send|on_message|_handle_\w+)$/.test(name)).flatMap(
    (self) => {
      const reads = project.program.own(self, explicitParams(self)[0]?.name ?? "")?.reads ?? []
      return reads.flatMap((read) => decodesFrom(project, flowOf(project, read), undefined)).filter(({ thrown }) =>
        thrown.kind === "decode"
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
      ...project.calls.flatMap(({ body, site }) => body.decodes.map((decode) => ({ ...decode, cause: site.call }))),
      ...inbound(project).map((decode) => ({ ...decode, cause: decode.call }))
    ]
      .flatMap(({ call, cause, thrown }): Array<Violation> => {
        const all = propagationsOf(project, call, thrown)
        const endsService = all.some((propagation) =>
          propagation.kind === "escapes" && /^(?:async_act|on_send|handle)$/.test(propagation.path.top?.name ?? "")
        )
        // An error that is given a clearer name, or that a framework answers with a 500, is worth a finding only if it ends the service.
        const isUnguarded = (propagation: Propagation): boolean =>
          propagation.kind !== "caught" && (endsService || !propagation.translated) &&
          !(propagation.kind === "escapes" && isManaged(propagation.path))
        if (!all.every(isUnguarded)) return []
        const message = `Nothing catches the error when this body is not ${thrown.kind === "binary" ? "text" : "JSON"}.`
        return [{ at: call, cause, message, priority: endsService ? "P0" : undefined }]
      })
}

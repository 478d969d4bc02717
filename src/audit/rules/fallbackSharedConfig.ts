import type { Project } from "../analysis/facts.js"
import { dotted, enclosing, find, nameOf, type Of, wordsOf } from "../syntax/tree.js"
import type { Rule, Violation } from "./rule.js"

const settings = /api_?key|api_?url|base_?url|endpoint/i

/** Whether a function that goes out takes its key or its address from its caller. */
const takesSettings = (project: Project, self: Of<"Function">): boolean =>
  project.callsUnder(self).length > 0 &&
  self.params.some(({ name }) =>
    settings.test(name) || project.program.own(self, name)?.reads.some(({ parent }) => settings.test(nameOf(parent)))
  )

const providersOf = (project: Project, call: Of<"Call">): Array<Of<"Function">> =>
  project.graph.targets(call).filter((self) => takesSettings(project, self))

const argumentsOf = ({ args, named }: Of<"Call">): string =>
  [...args, ...named ? [named] : []].map(wordsOf).join(" ").trim()

const inLoop = (project: Project, loop: Of<"Loop">): Array<Violation> => {
  const varying = find(loop, "Assign").map(({ target }) => dotted(target))
  return find(loop, "Call")
    .filter((call) =>
      enclosing(call, "Try", "Loop")?.kind === "Try" && project.callsUnder(call).length > 0 && argumentsOf(call) !== ""
    )
    .filter((call) =>
      providersOf(project, call).length > 1 && !argumentsOf(call).split(" ").some((word) => varying.includes(word))
    )
    .map((at) => ({ at, message: "Every provider in this loop gets the same key and address." }))
}

const inHandler = (project: Project, handler: Of<"Handler">): Array<Violation> =>
  find(handler, "Call").filter((call) => providersOf(project, call).length > 0 && argumentsOf(call) !== "").filter((
    second
  ) =>
    find((handler.parent as Of<"Try">).body, "Call").some((first) =>
      argumentsOf(first) === argumentsOf(second) &&
      providersOf(project, first).some((self) => !providersOf(project, second).includes(self))
    )
  ).map((at) => ({ at, message: "The fallback gets the key and address that were meant for the first provider." }))

const providers =
  "const a = ({ apiKey }) => fetch('https://a.example', { headers: { apiKey } })\nconst b = ({ apiKey }) => fetch('https://b.example', { headers: { apiKey } })\n"

export const fallbackSharedConfig: Rule = {
  id: "fallback-shared-config",
  impact: "side effect",
  priority: "P2",
  reason:
    "The fallback cannot work with another provider's settings, and that provider's key goes to the wrong vendor.",
  fix: "Keep each provider's key, model and URL with that provider.",
  example: {
    language: "js",
    bad: `${providers}try { await a(config) } catch { await b(config) }`,
    good: `${providers}try { await a(configOfA) } catch { await b(configOfB) }`
  },
  find: (project) => [
    ...project.program.all("Loop").filter(({ over }) => over).flatMap((loop) => inLoop(project, loop)),
    ...project.program.all("Handler").flatMap((handler) => inHandler(project, handler))
  ]
}

import { catches, networkErrors } from "../analysis/catching.js"
import { ancestors, nameOf, type Node, type Of } from "../syntax/tree.js"
import { type Rule, unguarded } from "./rule.js"

const handlersAround = (call: Node): Array<Of<"Handler">> =>
  ancestors(call).flatMap(([parent, child]) => parent.kind === "Try" && parent.body === child ? parent.handlers : [])

export const narrowHandler: Rule = {
  id: "narrow-handler",
  impact: "crash",
  priority: "P2",
  reason:
    "The handler is meant for network failures, but a refused or reset connection is not one of the errors that it names.",
  fix: "Catch the library's base error, such as `requests.RequestException` or `httpx.HTTPError`.",
  example: {
    language: "py",
    bad: "import requests\ntry:\n    requests.get(url, timeout=5)\nexcept ConnectionError as error:\n    log(error)",
    good:
      "import requests\ntry:\n    requests.get(url, timeout=5)\nexcept requests.RequestException as error:\n    log(error)"
  },
  find: (project) =>
    unguarded(project).flatMap(({ connection, site }) =>
      connection.flatMap((propagation) => {
        if (propagation.kind !== "escapes" || propagation.passed.length > 0) return []
        const { ends, path } = propagation
        // A handler for statuses alone is often deliberate, so it counts only where the error is known to end the process.
        const meant = ends === "process"
          ? /Timeout|Connect|Request|Transport|Network|HTTP|URLError|ClientError/
          : /Timeout|Connect|Request(?:Exc|Err)|Transport|Network/
        const at = path.frames.flatMap(({ call }) => handlersAround(call)).find((handler) =>
          handler.types.some((type) => meant.test(nameOf(type)) && project.values.paths(type).length > 0) &&
          !catches(project, handler, networkErrors(site)[0])
        )
        if (at === undefined) return []
        return {
          at,
          paths: [path],
          priority: ends === "process" && path.entry !== undefined ? "P0" as const : undefined,
          message: `When the ${site.library.stack} call cannot connect, its error is not \`${
            at.types.map(nameOf).join("` or `")
          }\`, and nothing else catches it.`
        }
      })
    )
}

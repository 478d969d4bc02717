import { isBrowserCode, type Propagation } from "../analysis/catching.js"
import type { Project } from "../analysis/facts.js"
import { reachOf } from "../analysis/reach.js"
import { enclosing, moduleOf, nameOf, type Node, wordsOf } from "../syntax/tree.js"
import type { Rule } from "./rule.js"

/** The call whose promise is rejected with nothing to wait for it: one that is dropped, or the last in a timer or a listener. */
const rejectedAt = (propagation: Propagation): Node | undefined => {
  const { entry, frames } = propagation.path
  if (propagation.kind === "floats") return propagation.at
  return propagation.kind === "escapes" && propagation.ends === "process" && entry?.kind === "worker" &&
      entry.registration
    ? frames.at(-1)!.call
    : undefined
}

const listensForRejections = ({ program }: Project): boolean =>
  program.all("Call").some((call) =>
    nameOf(call) === "on" && call.args[0] !== undefined &&
    /^(?:unhandledRejection|uncaughtException)$/.test(wordsOf(call.args[0])) &&
    !/\b(?:exit|throw)\b/.test(wordsOf(call))
  )

export const unhandledRejection: Rule = {
  id: "unhandled-rejection",
  impact: "crash",
  priority: "P0",
  reason:
    "Node ends the process when a promise is rejected and nothing waits for it. No `try` around the call can catch that.",
  fix: "Await the promise, or give it a `catch` that logs the error.",
  example: {
    language: "js",
    bad: "setInterval(async () => { await fetch(url) }, 1000)",
    good: "setInterval(() => fetch(url).catch(report), 1000)"
  },
  find: (project) => {
    const survives = listensForRejections(project)
    return project.calls.flatMap(({ connection, site }) =>
      connection.flatMap((propagation) => {
        const at = rejectedAt(propagation)
        if (
          at === undefined || site.library.language === "python" ||
          propagation.path.frames.some(({ call }) => isBrowserCode(moduleOf(call)))
        ) return []
        // A script that fails this way ends with the error, as it would if it had waited.
        const owner = enclosing(at, "Function")
        if (
          owner === undefined ||
          reachOf(project, site.call, [propagation.path]).reach === "script" && owner.name === "main"
        ) return []
        return {
          at,
          paths: [propagation.path],
          priority: survives ? "P2" as const : undefined,
          message: `Nothing waits for this promise, so a failure of the ${site.library.stack} call ${
            survives ? "reaches only the process's last handler" : "ends the process"
          }.`
        }
      })
    )
  }
}

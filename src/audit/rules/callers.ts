/** Behind a wrapper, finds who is at fault: the wrapper, or some of its callers. */
import type { CallPath } from "../analysis/CallGraph.js"
import type { Deadline } from "../analysis/Deadline.js"
import type { Facts, Project } from "../analysis/facts.js"
import { argumentsOf, contains, entryOf, find, type Node } from "../syntax/tree.js"
import type { Violation } from "./rule.js"

/** The tree of the calls on some paths, from the outside call up. */
type Tree = Map<Node, Tree>

/** The first call on a path that no path in the tree shares. */
const whereItParts = ({ frames }: CallPath, tree: Tree): Node => {
  let branch: Tree | undefined = tree
  return (frames.find(({ call }) => (branch = branch?.get(call)) === undefined) ?? frames.at(-1)!).call
}

/** Whether a function sends whatever request its caller describes. */
const isWrapper = ({ program }: Project, { site: { call, library } }: Facts): boolean =>
  library.kind === "http" &&
  argumentsOf(call).some((argument) =>
    find(argument, "Name").some((name) => {
      const binding = program.binding(name)
      return binding?.param !== undefined && !/^(?:self|cls)$/.test(name.name)
    })
  )

/**
 * The places to blame for the paths on which a call has no deadline. When other callers do set one, each caller that
 * does not is at fault. When none does, the call itself is, and its callers are kept for the baseline.
 */
export const withoutDeadline = (
  project: Project,
  facts: Facts,
  counts: (path: CallPath) => boolean = () => true
): Array<Pick<Violation, "at" | "cause" | "wrapper" | "callers" | "paths"> & { readonly flaw: string | undefined }> => {
  const { deadlines, site: { call, constructions, library, paths } } = facts
  const hasOwnSetting = [...call.args, call.named].some((argument) =>
    library.timeoutOptions.some((key) => entryOf(argument, key))
  )
  const careful: Tree = new Map()
  const wraps = isWrapper(project, facts)
  // A deadline around some caller's whole work says nothing of who should set one for this call.
  const isChosen = ({ covers, source }: Deadline): boolean =>
    source === "option" || (source === "caller" && wraps && covers <= 2)
  for (const { frames } of paths.filter((_, index) => isChosen(deadlines[index]!))) {
    frames.reduce((branch, { call }) => branch.get(call) ?? branch.set(call, new Map()).get(call)!, careful)
  }
  const places = new Map<Node, { readonly paths: Array<CallPath>; readonly flaw: string | undefined }>()
  for (const [index, path] of paths.entries()) {
    const { flaw, source } = deadlines[index]!
    if (source !== "none" || !counts(path)) continue
    const at = flaw?.includes("cleared") ? call : whereItParts(path, careful)
    ;(places.get(at) ?? places.set(at, { paths: [], flaw }).get(at)!).paths.push(path)
  }
  return [...places].map(([at, { flaw, paths }]) =>
    at !== call ? { at, flaw, paths, wrapper: call } : {
      at,
      // A timeout on the client cures its calls, unless a call has a setting of its own.
      cause: flaw || hasOwnSetting ? undefined : constructions[0]?.call,
      flaw,
      paths,
      callers: wraps
        ? [
          ...new Set(
            paths.flatMap(({ frames }) => frames.find(({ callee }) => callee && contains(callee, call))?.call ?? [])
          )
        ]
        : undefined
    }
  )
}

import type { CallPath } from "../analysis/CallGraph.js"
import { catches, networkErrors } from "../analysis/catching.js"
import type { Facts, Project } from "../analysis/facts.js"
import type { Retry } from "../analysis/Retry.js"
import type { Impact, Priority } from "../Report.js"
import { find, type Node, type Of } from "../syntax/tree.js"

export interface Violation {
  readonly at: Node
  readonly message: string
  /** Default: the rule's. */
  readonly fix?: string | undefined
  /** Where the one change that cures it goes. Default: `at`. */
  readonly cause?: Node | undefined
  /** The rule whose fix cures it too. */
  readonly causeRule?: string | undefined
  /** The paths on which it happens. Default: every path to `at`. */
  readonly paths?: ReadonlyArray<CallPath> | undefined
  /** When `at` is a caller at fault, the outside call inside the wrapper that it calls. */
  readonly wrapper?: Node | undefined
  /** When `at` is in a wrapper whose callers are all at fault, those callers. A baseline admits no others. */
  readonly callers?: ReadonlyArray<Node> | undefined
  readonly impact?: Impact | undefined
  readonly priority?: Priority | undefined
}

export interface Rule {
  readonly id: string
  readonly impact: Impact
  readonly priority: Priority
  readonly reason: string
  readonly fix: string
  /** The rule must flag the first and pass the second. */
  readonly example: { readonly language: "js" | "py"; readonly bad: string; readonly good: string }
  readonly find: (project: Project) => ReadonlyArray<Violation>
}

export const unguarded = ({ calls }: Project): ReadonlyArray<Facts> => calls.filter(({ guarded }) => !guarded)

/** Each layer of retries that the project wrote, with the call and the way to it. */
export const ownRetries = (
  { calls }: Project
): ReadonlyArray<{ readonly facts: Facts; readonly path: CallPath; readonly retry: Retry }> =>
  calls.flatMap((facts) =>
    facts.retries.flatMap((layers, index) =>
      layers.filter(({ shape }) => shape !== "library").map((retry) => ({
        facts,
        path: facts.site.paths[index]!,
        retry
      }))
    )
  )

/** The outside calls in a handler's `try` whose failures of the network it catches. */
export const caughtBy = (project: Project, handler: Of<"Handler">): ReadonlyArray<Facts> =>
  find((handler.parent as Of<"Try">).body, "Call", true)
    .flatMap((call) => project.callsUnder(call).slice(0, 4))
    .filter(({ site }) => networkErrors(site).some((thrown) => catches(project, handler, thrown)))

import type { Facts, Project } from "../analysis/facts.js"
import type { Retry } from "../analysis/retries.js"
import type { Impact, Priority } from "../Report.js"
import type { Node } from "../syntax/tree.js"

export interface Violation {
  readonly at: Node
  readonly message: string
  /** Where the one change that cures it goes. Default: `at`. */
  readonly cause?: Node | undefined
  /** The rule whose fix cures it too. */
  readonly causeRule?: string | undefined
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
): ReadonlyArray<{ readonly facts: Facts; readonly path: Facts["site"]["paths"][number]; readonly retry: Retry }> =>
  calls.flatMap((facts) =>
    facts.retries.flatMap((layers, index) =>
      layers.filter(({ shape }) => shape !== "library").map((retry) => ({
        facts,
        path: facts.site.paths[index]!,
        retry
      }))
    )
  )

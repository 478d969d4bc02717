/** Asks a person about a call. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Run from "../../recovery/Run.js"
import { Current } from "../../recovery/runs/context.js"
import type { Approval } from "../Tool.js"
import type { Context } from "./context.js"

const Decision = Schema.Union(
  Schema.Boolean,
  Schema.Struct({ approved: Schema.Boolean, reason: Schema.optional(Schema.String) })
)

const unanswered = { approved: false, reason: "Nobody answered in time." }

/** Throws if a tool may need an approval that there is nobody to ask for. */
export const checkApprover = ({ plan, steps }: Context): void => {
  const [name] = [...plan.tools].find(([, { needsApproval }]) => needsApproval) ?? []
  if (name !== undefined && plan.approve === undefined && steps.run === undefined) {
    throw new RangeError(`The tool ${name} needs approval, so run the agent inside a Run, or give it \`approve\``)
  }
}

/** Yields what to tell the model if the call is denied. */
export const ask = (
  { plan: { approve }, steps }: Context,
  name: string,
  approval: Approval,
  timeout: number
): Effect.Effect<string | undefined, never, any> => {
  const answer = approve === undefined
    ? Run.waitFor(name, Decision, { timeout, details: approval }).pipe(
      Effect.orElseSucceed(() => unanswered),
      Effect.provideService(Current, steps.run!)
    )
    : steps.step(
      name,
      Decision,
      () => Effect.map(Effect.timeoutOption(approve(approval), timeout), Option.getOrElse(() => unanswered))
    )
  return Effect.map(answer, (decision) => {
    // Only a plain yes approves, whatever a caller without types may have answered.
    if (decision === true || (typeof decision === "object" && decision?.approved === true)) return undefined
    const reason = typeof decision === "object" ? decision?.reason : undefined
    return `The call was not approved, and was not made.${reason ? ` ${reason}` : ""}`
  })
}

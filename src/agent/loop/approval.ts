/** Asks a person about a call. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { ToolCall } from "../../llm/Message.js"
import * as Run from "../../recovery/Run.js"
import { Current, CurrentStep } from "../../recovery/runs/context.js"
import { digest } from "../../store/records.js"
import type { Approval } from "../Tool.js"
import type { Context } from "./context.js"

const Decision = Schema.Union(
  Schema.Boolean,
  Schema.Struct({ approved: Schema.Boolean, reason: Schema.optional(Schema.String) })
)

const unanswered = { approved: false, reason: "Nobody answered in time." }

export interface Question {
  readonly signal: string
  readonly approval: Approval
}

/** A signal may come before its wait. Its name holds a digest of the input, so that it approves no other. */
export const questionFor = ({ steps }: Context, { input, name }: ToolCall, position: string): Question => ({
  signal: `${steps.prefix} approve ${name} ${position} ${digest("approval", JSON.stringify(input) ?? "").slice(0, 8)}`,
  approval: { _tag: "Approval", tool: name, input }
})

/** Dies if a tool may need an approval that the agent cannot ask for. */
export const checkApprover = ({ plan, steps }: Context): Effect.Effect<void> =>
  Effect.map(CurrentStep, (outer) => {
    const [name] = [...plan.tools].find(([, { needsApproval }]) => needsApproval) ?? []
    if (name === undefined || plan.approve !== undefined) return
    if (steps.run === undefined) {
      throw new RangeError(`The tool ${name} needs approval, so run the agent inside a Run, or give it \`approve\``)
    }
    if (outer?.repeatable === false) {
      throw new RangeError(
        `The tool ${name} needs approval, and a run cannot wait inside a tool or step that is unsafe to repeat. ` +
          "Set `repeatable: false` on this agent's own tools instead, or give it `approve`"
      )
    }
  })

/** Yields what to tell the model if the call is denied. */
export const ask = (
  { plan: { approve }, steps }: Context,
  { approval, signal }: Question,
  timeout: number
): Effect.Effect<string | undefined, never, any> => {
  const answer = approve === undefined
    ? Run.waitFor(signal, Decision, { timeout, details: approval }).pipe(
      Effect.orElseSucceed(() => unanswered),
      Effect.provideService(Current, steps.run!)
    )
    : steps.step(
      signal,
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

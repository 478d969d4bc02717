/** One call of a tool: approved, guarded and saved. Whatever it fails with becomes a result for the model. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Failure from "../../failure/Failure.js"
import type { Message, ToolCall } from "../../llm/Message.js"
import { shapeOf } from "../../llm/output/shape.js"
import { classifier } from "../../policy/engine/classifier.js"
import { protect } from "../../policy/engine/protect.js"
import { hadNoEffect } from "../../recovery/runs/step.js"
import { seconds } from "../../util/words.js"
import type { ToolContext } from "../Tool.js"
import { answerToolName, fromCall, passCheck } from "./answer.js"
import { ask, type Question } from "./approval.js"
import type { Context } from "./context.js"
import type { ReadyTool } from "./plan.js"
import type { Steps } from "./Steps.js"
import { explain, render } from "./wording.js"

/** What the model is told. A person who reviews the step gives one of these. */
const Outcome = Schema.Union(Schema.String, Schema.Struct({ error: Schema.String }))
type Outcome = typeof Outcome.Type

export type ToolResult = Extract<Message, { readonly role: "tool" }>

const execute = (
  steps: Steps,
  tool: ReadyTool,
  input: unknown,
  context: ToolContext
): Effect.Effect<string, unknown, any> => {
  const { guards, repeatable = true, timeoutMillis } = tool
  const run = (): Effect.Effect<unknown, unknown, any> =>
    Effect.suspend(() => {
      const work = tool.execute(input, context)
      return Effect.isEffect(work) ? work : Effect.die(
        new TypeError("A tool's `execute` must return an Effect. Wrap a promise in `Effect.tryPromise`.")
      )
    })
  const guarded = guards === undefined
    ? run()
    : protect({
      settings: guards,
      run: () => steps.retriable(run()),
      repeatable: (failure) => repeatable || hadNoEffect(failure)
    })
  const onTimeout = (): Failure.Failure =>
    Failure.make("Timeout", { message: `The tool gave no result in ${seconds(timeoutMillis)}.` })
  return Effect.flatMap(Effect.timeoutFail(guarded, { duration: timeoutMillis, onTimeout }), render)
}

/** Fails only where the tool is unsafe to repeat and its error leaves open whether it took effect. */
const attempt = (
  steps: Steps,
  tool: ReadyTool,
  input: unknown,
  context: ToolContext
): Effect.Effect<Outcome, unknown, any> =>
  Effect.catchAll(
    execute(steps, tool, input, context),
    (error) =>
      Effect.flatMap(
        Clock.currentTimeMillis,
        (now) =>
          tool.repeatable !== false || hadNoEffect((tool.guards?.classify ?? classifier(undefined))(error, now))
            ? Effect.succeed({ error: explain(error) })
            : Effect.fail(error)
      )
  )

export interface Placed {
  readonly call: ToolCall
  /** The turn and the call's number in it, such as "2.1". */
  readonly position: string
  /** Set if it needs approval. */
  readonly question: Question | undefined
  /** Whether it is the only call of its turn. */
  readonly isAlone: boolean
}

export const callTool = Effect.fnUntraced(function*(
  context: Context,
  { call: { id, input, name }, isAlone, position, question }: Placed
): Effect.fn.Return<ToolResult, never, any> {
  const { emit, plan, slots, steps } = context
  const tool = plan.tools.get(name)
  const denial = question && tool && (yield* ask(context, question, tool.approvalMillis))

  const work = Effect.fnUntraced(function*(keys: ToolContext): Effect.fn.Return<Outcome, unknown, any> {
    if (denial !== undefined) return { error: denial }
    if (plan.schema !== undefined && name === answerToolName) {
      if (!isAlone) return { error: "Read the other tools' results first, and then call this tool by itself." }
      const judged = yield* Effect.either(Effect.flatMap(fromCall(plan, input), (value) => passCheck(plan, value)))
      return Either.isLeft(judged) ? { error: judged.left } : "Accepted."
    }
    // The chain has checked the call, but the code may have changed since a run saved it.
    if (tool === undefined) return { error: "This tool is no longer offered." }
    const decoded = yield* Effect.either(shapeOf(tool.parameters, tool.jsonSchema).decode(structuredClone(input)))
    return Either.isLeft(decoded)
      ? { error: "The arguments no longer fit the tool's schema." }
      : yield* attempt(steps, tool, decoded.right, keys)
  })

  const stepName = `${steps.prefix} call ${name} ${position}`
  const repeatable = denial !== undefined || tool?.repeatable !== false
  let hasRun = false
  const outcome = yield* slots.withPermits(1)(Effect.suspend(() => {
    const isCut = !repeatable && steps.isInDoubt(stepName)
    return steps.step(
      stepName,
      Outcome,
      (keys) => (hasRun = true, isCut ? Effect.fail("It was cut short.") : work(keys)),
      { repeatable }
    )
  })).pipe(
    // A run stops for review at its next step, so only an agent outside a run tells the model this.
    Effect.catchAll((error) =>
      Effect.succeed({ error: `${explain(error)} The call may have taken effect all the same.` })
    )
  )
  const [content, isError] = typeof outcome === "string" ? [outcome, false] : [outcome.error, true]
  if (emit !== undefined && hasRun) yield* emit({ _tag: "ToolResult", id, name, content, isError })
  return { role: "tool", id, content, ...isError && { isError } }
})

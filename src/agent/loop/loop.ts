/** The loop: a turn of the model, then its calls, until a turn gives the answer. */
import * as Effect from "effect/Effect"
import type { Failure } from "../../failure/Failure.js"
import { totalUsage } from "../../failure/usage.js"
import { invalidRequest } from "../../llm/chain/job.js"
import type { Message, ToolCall } from "../../llm/Message.js"
import { count } from "../../util/words.js"
import { AgentError, type Result } from "../results.js"
import { answerToolName, fromCall, fromText } from "./answer.js"
import { checkApprover, questionFor } from "./approval.js"
import type { Context, Emit } from "./context.js"
import { type AnyOptions, makePlan, type Plan } from "./plan.js"
import { Repeats } from "./Repeats.js"
import { makeSteps } from "./Steps.js"
import { callTool, type Placed } from "./toolCall.js"
import { callsOf, takeTurn, textOf, type Turn } from "./turn.js"

const totalsOf = (turns: ReadonlyArray<Turn>): Pick<Result, "steps" | "usage" | "cost"> => ({
  steps: turns.length,
  usage: totalUsage(turns),
  ...turns.every(({ cost }) => cost !== undefined) && { cost: turns.reduce((sum, { cost }) => sum + cost!, 0) }
})

const resultOf = (turns: ReadonlyArray<Turn>, messages: ReadonlyArray<Message>, value: unknown): Result<unknown> => {
  const last = turns.at(-1)!
  return {
    text: textOf(last),
    value,
    messages,
    provider: last.provider,
    model: last.model,
    finishReason: last.finishReason === "toolCalls" ? "stop" : last.finishReason,
    ...totalsOf(turns),
    degraded: turns.some(({ degraded }) => degraded),
    repaired: turns.some(({ repaired }) => repaired),
    trimmed: turns.some(({ trimmed }) => trimmed)
  }
}

const isAnswer = ({ schema }: Plan, calls: ReadonlyArray<ToolCall>): boolean =>
  schema !== undefined && calls.length === 1 && calls[0]!.name === answerToolName

/** An answer was judged before it was saved, so only a change of the schema can make it fail here. */
const decodeSaved = (decoded: Effect.Effect<unknown, string>): Effect.Effect<unknown> =>
  Effect.orElse(
    decoded,
    () => Effect.die(new Error("The agent's saved answer no longer fits its `schema`. Restore the schema."))
  )

export const loop = Effect.fnUntraced(function*(
  options: AnyOptions,
  emit?: Emit
): Effect.fn.Return<Result<unknown>, Failure | AgentError, any> {
  const plan = makePlan(options)
  const context: Context = {
    plan,
    steps: yield* makeSteps(plan.name),
    slots: yield* Effect.makeSemaphore(plan.concurrency),
    emit
  }
  yield* checkApprover(context)
  // A blank prompt may come from a user, so it fails as it would in any call, and is no defect.
  if (options.prompt?.trim?.() === "") return yield* invalidRequest("prompt must be text that is not blank")
  const messages = [...plan.opening]
  const turns: Array<Turn> = []
  const repeats = new Repeats(plan.maxRepeats)
  const stop = (reason: AgentError["reason"], message: string): AgentError =>
    new AgentError({ reason, message, messages, ...totalsOf(turns) })
  const outOfSteps = (): AgentError =>
    stop(
      "MaxSteps",
      `The agent had no answer after ${count(plan.maxSteps, "turn")}. Raise \`maxSteps\`, or ask for less.`
    )

  for (let step = 1; step <= plan.maxSteps; step++) {
    const turn = yield* takeTurn(context, step, messages)
    const calls = callsOf(turn)
    turns.push(turn)
    if (calls.length === 0) {
      const text = textOf(turn)
      const value = plan.schema === undefined ? text : yield* decodeSaved(fromText(plan, text))
      return resultOf(turns, [...messages, turn.message], value)
    }
    if (repeats.isStuck(calls)) {
      const names = [...new Set(calls.map(({ name }) => name))].join(" and ")
      return yield* stop(
        "Repeating",
        `The agent kept calling ${names} with the same arguments. If it should, raise \`maxRepeats\`.`
      )
    }
    // No turn is left to read these calls' results, so they are not made.
    if (step === plan.maxSteps && !isAnswer(plan, calls)) break

    const placed = calls.map((call, index): Placed => {
      const position = `${step}.${index + 1}`
      const question = turn.asking.includes(call.id) ? questionFor(context, call, position) : undefined
      return { call, position, question, isAlone: calls.length === 1 }
    })
    if (emit !== undefined && !turn.isSaved) {
      for (const { call: { id, input, name }, question } of placed) {
        yield* emit({ _tag: "ToolCall", id, name, input })
        if (question !== undefined) yield* emit({ ...question.approval, id, signal: question.signal })
      }
    }
    const results = yield* Effect.forEach(placed, (each) => callTool(context, each), { concurrency: "unbounded" })
    messages.push(turn.message, ...results)
    if (isAnswer(plan, calls) && !results[0]!.isError) {
      return resultOf(turns, messages, yield* decodeSaved(fromCall(plan, calls[0]!.input)))
    }
    repeats.record(calls, results)
  }
  return yield* outOfSteps()
})

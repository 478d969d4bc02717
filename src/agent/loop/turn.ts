/** One turn of the model, as a step. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { type Failure, Usage } from "../../failure/Failure.js"
import * as Llm from "../../llm/Llm.js"
import { Message, type ToolCall } from "../../llm/Message.js"
import { nothing } from "../../llm/spend/book.js"
import { currentCeilings, isInMemory } from "../../llm/spend/Ledger.js"
import { getLocal } from "../../runtime/fiberLocal.js"
import type { Context, Emit } from "./context.js"
import type { Plan } from "./plan.js"

/** It holds only what the turn added to the conversation, so a run's size grows in step with its turns. */
const Turn = Schema.Struct({
  message: Message,
  /** The ids of the calls that need approval. A restart must not decide that anew. */
  asking: Schema.Array(Schema.String),
  finishReason: Schema.Literal("stop", "length", "toolCalls", "other"),
  provider: Schema.String,
  model: Schema.String,
  usage: Usage,
  cost: Schema.optional(Schema.Number),
  degraded: Schema.Boolean,
  repaired: Schema.Boolean,
  trimmed: Schema.Boolean
})

export type Turn = typeof Turn.Type

const partsOf = ({ message: { content } }: Turn) =>
  typeof content === "string" ? [{ _tag: "Text", text: content } as const] : content

export const callsOf = (turn: Turn): Array<ToolCall> =>
  partsOf(turn).flatMap((part) => part._tag === "ToolCall" ? [part] : [])

export const textOf = (turn: Turn): string =>
  partsOf(turn).map((part) => part._tag === "Text" ? part.text : "").join("")

type Answer = Llm.TextResult<Llm.Tools>

const streamed = (request: Plan["request"], emit: Emit): Effect.Effect<Answer, Failure, any> =>
  Effect.suspend(() => {
    let answer: Answer
    return Stream.runForEach(Llm.streamText(request), (part) => {
      if (part._tag === "Finish") answer = part
      return part._tag === "Finish" || part._tag === "ToolCall" ? Effect.void : emit(part)
    }).pipe(Effect.map(() => answer))
  })

const toTurn = ({ tools }: Plan, answer: Answer): Turn => {
  const { cost, degraded, finishReason, message, model, provider, repaired, toolCalls, trimmed = false, usage } = answer
  const asking = toolCalls.flatMap(({ id, input, name }) => {
    const { needsApproval = false } = tools.get(name) ?? {}
    return (typeof needsApproval === "function" ? needsApproval(input) : needsApproval) ? [id] : []
  })
  return { message, asking, finishReason, provider, model, usage, cost, degraded, repaired, trimmed }
}

/** A limit around a run starts empty in each process, so it is told of the turns that were saved before. */
const countSaved = (key: string, { cost = 0, usage }: Turn, isSaved: boolean): Effect.Effect<void> =>
  Effect.map(getLocal(currentCeilings), (ceilings) => {
    const amount = isSaved ? { tokens: usage.totalTokens, usd: cost } : nothing
    for (const { ledger } of ceilings) if (isInMemory(ledger)) ledger.countOnce(key, amount)
  })

/** `isSaved` is whether a run replayed the turn. */
export const takeTurn = Effect.fnUntraced(function*(
  { emit, plan, steps }: Context,
  step: number,
  messages: ReadonlyArray<Message>
): Effect.fn.Return<Turn & { readonly isSaved: boolean }, Failure, any> {
  const name = `${steps.prefix} turn ${step}`
  let isSaved = true
  const turn = yield* steps.step(name, Turn, () => {
    isSaved = false
    const { restart: _, reasoning: __, ...plain } = plan.request
    const own = { messages: [...messages], toolChoice: step === 1 ? plan.toolChoice : undefined }
    const answer = emit === undefined
      ? Llm.generateText({ ...plain, ...own })
      : Effect.zipRight(emit({ _tag: "Turn", step }), streamed({ ...plan.request, ...own }, emit))
    return Effect.map(answer, (answer) => toTurn(plan, answer))
  })
  if (steps.run !== undefined) yield* countSaved(JSON.stringify([steps.run.runId, name]), turn, isSaved)
  return { ...turn, isSaved }
})

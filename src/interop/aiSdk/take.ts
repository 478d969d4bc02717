/** Gets one answer for `createModel`, whole or streamed, and checks it. */
import type {
  LanguageModelV3CallOptions as CallOptions,
  LanguageModelV3Content as Content,
  LanguageModelV3GenerateResult as Result,
  LanguageModelV3StreamPart as StreamPart,
  LanguageModelV3StreamResult as StreamResult
} from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { describe } from "../../failure/describe.js"
import { type Failure, make } from "../../failure/Failure.js"
import { partsBeforeStop, StopFilter } from "../../llm/chain/stops.js"
import { extract } from "../../llm/output/extract.js"
import { stopFailure } from "../../llm/providers/sample.js"
import { TextBuffer } from "../../util/TextBuffer.js"
import { parseBounded } from "../../wire/json.js"
import { endingOf } from "../../wire/stops.js"
import { type Calling, type Ended, generate, isContent, stream } from "./callModel.js"
import { withOrigin } from "./history.js"
import { changedIn, type Finish, finishReasonOf, finishWith, usageOf } from "./reading.js"

export interface Taking extends Calling {
  /** The call before any correction. */
  readonly asked: CallOptions
  /** What the answer's parts are marked with. */
  readonly origin: string
}

export type Taken<A> = Pick<Ended<A>, "result" | "stop" | "changed">

export type Take<A> = (taking: Taking) => Effect.Effect<Taken<A>, Failure>

/** What an answer holds. */
class Tally {
  readonly types = new Set<string>()
  /** The calls of a vendor's own tools that have no result yet. The SDK goes on with the turn for those. */
  readonly pending = new Set<string>()

  add(part: Content | StreamPart): void {
    this.types.add(part.type)
    if (part.type === "tool-call" && part.providerExecuted) this.pending.add(part.toolCallId)
    if (part.type === "tool-result") this.pending.delete(part.toolCallId)
  }
}

/** A refusal, or a limit that the caller chose, reaches the caller as the finish reason. Any other early end fails. */
const judged = <A extends Pick<Result, "finishReason">>(
  { asked, classifying, options }: Taking,
  taken: Taken<A>,
  { pending, types }: Tally,
  text: string
): Effect.Effect<Taken<A>, Failure> => {
  const { changed, result, stop } = taken
  const ending = endingOf(stop)
  const fail = (reason: "Truncated" | "BadToolCall" | "EmptyOutput", detail: string, advice?: string) =>
    Effect.fail(describe({ reason, code: stop, detail, advice }, classifying))
  const endingWith = (unified = finishReasonOf(stop).unified) =>
    Effect.succeed({ ...taken, result: { ...result, finishReason: { unified, raw: result.finishReason.raw ?? stop } } })
  if (ending === "Length" && (changed?.isLimitLowered || options.maxOutputTokens !== asked.maxOutputTokens)) {
    const advice = "Ask for less, or use a model that may write more."
    return fail("Truncated", "The reply was cut by a lower limit than `maxOutputTokens`", advice)
  }
  if (ending === "Length" || ending === "ContextFull" || ending === "Filtered") return endingWith()
  if (ending === "Unfinished" && pending.size > 0) return endingWith("tool-calls")
  const failure = stopFailure({ parts: [{ _tag: "Text", text }], stop }, {}, classifying)
  if (failure !== undefined) return Effect.fail(failure)
  if ((asked.toolChoice?.type === "required" || asked.toolChoice?.type === "tool") && !types.has("tool-call")) {
    return fail("BadToolCall", "The reply should call a tool and does not")
  }
  if ([...types].every((type) => type.startsWith("reasoning")) && asked.prompt.at(-1)?.role !== "tool") {
    return fail("EmptyOutput", "The reply has no text and no tool call")
  }
  return result.finishReason.unified === "other" ? endingWith() : Effect.succeed(taken)
}

const stopsOf = ({ stopSequences = [] }: CallOptions): Array<string> => stopSequences.filter((stop) => stop !== "")

const textOf = (part: Content): string | undefined => part.type === "text" ? part.text : undefined

/** The SDK parses the text as it is, so it gets the one JSON value without fences or prose. */
const asJson = ({ classifying }: Taking, result: Result, written: string): Effect.Effect<Result, Failure> => {
  const { broken, values } = extract(written)
  if (values.length !== 1 || broken.length > 0) {
    return Effect.fail(describe({ reason: "MalformedOutput", detail: "The reply is not one JSON value" }, classifying))
  }
  if (Either.isRight(parseBounded(written))) return Effect.succeed(result)
  const text = { type: "text", text: JSON.stringify(values[0]) } as const
  return Effect.succeed({ ...result, content: [...result.content.filter(({ type }) => type !== "text"), text] })
}

export const sampleOf: Take<Result> = Effect.fnUntraced(function*(taking) {
  const { asked, attempt, origin } = taking
  const { changed, result: whole, stop } = yield* generate(taking)
  attempt.usage = usageOf(whole)
  const cut = partsBeforeStop(whole.content, textOf, stopsOf(asked))
  const content = (cut ?? whole.content).map((part) => withOrigin(part, origin))
  const sampled = cut === undefined
    ? { result: { ...whole, content }, stop, changed }
    : { result: { ...whole, content, finishReason: finishReasonOf("stop") }, stop: "stop", changed }
  const [tally, written] = [new Tally(), content.map(textOf).join("")]
  for (const part of content) if (textOf(part)?.trim() !== "") tally.add(part)
  const taken = yield* judged(taking, sampled, tally, written)
  const isObject = asked.responseFormat?.type === "json" && taken.result.finishReason.unified === "stop"
  return isObject && !tally.types.has("tool-call")
    ? { ...taken, result: yield* asJson(taking, taken.result, written) }
    : taken
})

/** Where the parts of the attempt that wins go. */
export interface Outlet {
  readonly open: (result: Omit<StreamResult, "stream">) => void
  readonly write: (parts: ReadonlyArray<StreamPart>) => Effect.Effect<void>
  /** The text that the reader holds. */
  text: TextBuffer | undefined
}

/** What is left of a part once the text ends at its first stop sequence. */
const upToStop = (filter: StopFilter, part: StreamPart): Array<StreamPart> => {
  if (part.type !== "text-delta" && part.type !== "text-end") return [part]
  const end = { type: "text-end", id: part.id } as const
  if (part.type === "text-end") {
    return [...filter.flush().map(({ text }) => ({ type: "text-delta", id: part.id, delta: text }) as const), part]
  }
  const delta = filter.push([{ _tag: "Text", text: part.delta, source: part.delta }])[0]?.text ?? ""
  return filter.hasStopped ? [{ ...part, delta }, end] : [{ ...part, delta }]
}

/** Holds a stream's parts back until its first content, so that a fault before then can be retried unseen. */
export const streamOf = (outlet: Outlet): Take<Finish> => (taking) => {
  const { asked, attempt, origin } = taking
  const [text, tally, stops] = [new TextBuffer(), new Tally(), stopsOf(asked)]
  const filter = stops.length === 0 ? undefined : new StopFilter(stops)
  const waiting: Array<StreamPart> = []
  let opened: Omit<StreamResult, "stream"> = {}
  let openText: string | undefined
  let changed: Taken<Finish>["changed"]
  const commit = (): Effect.Effect<void> => {
    if (!attempt.commit({ delivered: true })) return Effect.interrupt
    outlet.text = text
    outlet.open(opened)
    return outlet.write(waiting.splice(0))
  }
  const pass = (parts: ReadonlyArray<StreamPart>): Effect.Effect<void> => {
    for (const part of parts) {
      if (part.type === "stream-start") changed = changedIn(part.warnings)
      if (part.type === "text-delta" || part.type === "text-end") openText = "delta" in part ? part.id : undefined
      if (part.type === "text-delta" && part.delta !== "") text.push(part.delta)
      if (isContent(part) && !("delta" in part && part.delta.trim() === "")) tally.add(part)
      waiting.push(withOrigin(part, origin))
    }
    if (attempt.committedAt !== undefined) return outlet.write(waiting.splice(0))
    return tally.types.size > 0 ? commit() : Effect.void
  }
  // Failing closes the connection, so that the text past the stop is neither waited for nor paid for.
  const onPart = (part: StreamPart): Effect.Effect<void, Failure> =>
    filter === undefined ? pass([part]) : Effect.flatMap(
      pass(upToStop(filter, part)),
      () => filter.hasStopped ? Effect.fail(make("Truncated", { message: "A stop sequence came" })) : Effect.void
    )
  return stream(taking, onPart, (result) => opened = result).pipe(
    Effect.catchAll((failure): Effect.Effect<Taken<Finish>, Failure> =>
      filter?.hasStopped ? Effect.succeed({ result: finishWith("stop"), stop: "stop", changed }) : Effect.fail(failure)
    ),
    // A block that the model never closed still has its end in the filter.
    Effect.tap(() => filter && openText !== undefined ? onPart({ type: "text-end", id: openText }) : Effect.void),
    Effect.flatMap((taken) => {
      attempt.usage = usageOf(taken.result) ?? attempt.usage
      return judged(taking, taken, tally, "")
    }),
    Effect.tap(() => attempt.committedAt === undefined ? commit() : Effect.void)
  )
}

/** Decides whether a complete sample is an answer. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Stochastic } from "../../failure/Failure.js"
import type { Job } from "../chain/job.js"
import type * as Message from "../Message.js"
import type { Sample } from "../providers/backend.js"
import { choose } from "./choose.js"
import type { Issue, Shape } from "./shape.js"

/** What is wrong with a sample. */
export interface Flaw {
  readonly reason: Stochastic["reason"]
  /** For the model, which may see its own words again. */
  readonly feedback: string
  /** For errors and telemetry, with none of the model's words. */
  readonly summary: string
  readonly advice?: string
}

export interface Answer {
  readonly text: string
  readonly value: unknown
  readonly toolCalls: ReadonlyArray<{ readonly id: string; readonly name: string; readonly input: unknown }>
  readonly content: ReadonlyArray<Message.Text | Message.Reasoning | Message.ToolCall>
}

const flaw = (reason: Flaw["reason"], summary: string, feedback: string = summary): Effect.Effect<never, Flaw> =>
  Effect.fail({ reason, summary, feedback })

const invalid = (reason: Flaw["reason"], subject: string, issues: ReadonlyArray<Issue>): Effect.Effect<never, Flaw> => {
  const list = (show: (message: string) => string): string =>
    issues.map(({ message, path }) => `${path || "the root"}: ${show(message).slice(0, 300)}`).join(
      "; "
    )
  return flaw(
    reason,
    `${subject}: ${list((message) => message.replace(/, (?:actual|received) .*/s, ""))}`,
    `${subject}: ${list(String)}`
  )
}

export const textOf = ({ parts }: Sample): string =>
  parts.reduce((text, part) => part._tag === "Text" ? text + part.text : text, "")

/** Some servers send no id, or the same one for every call. Mistral does the latter, and takes only nine characters. */
const withIds = (parts: Answer["content"]): Answer["content"] => {
  const seen = new Set<string>()
  return parts.map((part) => {
    if (part._tag !== "ToolCall") return part
    let { id } = part
    for (let number = seen.size + 1; id === "" || seen.has(id); number++) {
      id = part.id === "" ? `call_${number}` : `call${String(number).padStart(5, "0")}`
    }
    seen.add(id)
    return { ...part, id }
  })
}

const checkCall = ({ toolChoice, tools }: Job<unknown>, { id, input, name }: Message.ToolCall) => {
  const allowed = toolChoice === "none" ? [] : typeof toolChoice === "object" ? [toolChoice.name] : [...tools.keys()]
  const shape = allowed.includes(name) ? tools.get(name) : undefined
  if (shape === undefined) {
    const known = allowed.length === 0 ? "No tool may be called" : `The tools are ${allowed.join(", ")}`
    return flaw(
      "BadToolCall",
      `It called a tool that was not offered. ${known}`,
      `There is no tool "${name.slice(0, 64)}". ${known}`
    )
  }
  return Effect.matchEffect(shape.decode(input), {
    onFailure: (issues) => invalid("BadToolCall", `The arguments for ${name} do not fit its schema`, issues),
    onSuccess: (decoded) => Effect.succeed({ id, name, input: decoded })
  })
}

const decodeObject = (text: string, shape: Shape, wrapped: boolean): Effect.Effect<unknown, Flaw> =>
  Effect.flatMap(choose(text, shape, wrapped), (choice) =>
    choice._tag === "Chosen"
      ? Effect.succeed(choice.value)
      : choice._tag === "Misfit"
      ? invalid("MalformedOutput", "The JSON does not fit the schema", choice.issues)
      : flaw("MalformedOutput", choice.why))

/** `sent` is the limit that the caller chose, if the request went out with it. */
const truncated = (what: string, { request }: Job<unknown>, sent: number | undefined): Effect.Effect<never, Flaw> => {
  const [limit, advice] = sent !== undefined
    ? [`the limit of ${sent} tokens`, "Raise `maxTokens`, or ask for less."]
    : request.maxTokens !== undefined
    ? ["a lower limit than `maxTokens`", "Ask for less, or use a model that may write more."]
    : ["the provider's output limit", "Set `maxTokens`, or ask for less."]
  return Effect.fail({
    reason: "Truncated",
    summary: `The ${what} was cut by ${limit}`,
    feedback: `The ${what} was cut off by the output limit. Be much shorter`,
    advice
  })
}

const reasonOf = (error: unknown): string =>
  typeof error === "string"
    ? error
    : Predicate.hasProperty(error, "message") && error.message
    ? String(error.message)
    : JSON.stringify(error) ?? "No reason was given"

/** `maxTokens` is the limit that the caller chose, if there is one. */
export const judge = Effect.fnUntraced(
  function*<R>(job: Job<R>, sample: Sample, maxTokens: number | undefined): Effect.fn.Return<Answer, Flaw, R> {
    const text = textOf(sample)
    const broken = sample.parts.find((part) => part._tag === "BrokenCall")
    const content = withIds(sample.parts.filter((part) => part._tag !== "BrokenCall"))
    const calls = content.filter((part) => part._tag === "ToolCall")
    const blank = text.trim() === ""
    if (sample.finishReason === "length") {
      if (broken !== undefined || calls.length > 0) return yield* truncated("tool call", job, maxTokens)
      if (job.output !== undefined) return yield* truncated("object", job, maxTokens)
      if (blank || maxTokens === undefined) return yield* truncated("reply", job, maxTokens)
    }
    if (broken !== undefined) return yield* flaw("BadToolCall", "The arguments of a tool call are not valid JSON")
    if (calls.length === 0) {
      // A model whose tools have done the work may have nothing to add.
      const mayBeEmpty = job.output === undefined && job.request.messages.at(-1)?.role === "tool"
      if (blank && !mayBeEmpty) return yield* flaw("EmptyOutput", "The reply has no text and no tool call")
      if (job.toolChoice === "required" || typeof job.toolChoice === "object" || sample.finishReason === "toolCalls") {
        return yield* flaw("BadToolCall", "The reply should call a tool and does not")
      }
    }
    const toolCalls = calls.length === 0 ? [] : yield* Effect.forEach(calls, (call) => checkCall(job, call))
    const value = job.output === undefined ? text : yield* decodeObject(text, job.output.shape, job.output.wrapped)
    // A turn that calls tools is not yet the answer that the check is for.
    if (job.check !== undefined && calls.length === 0) {
      yield* Effect.matchEffect(job.check(value), {
        onFailure: (error) => flaw("FailedCheck", reasonOf(error)),
        onSuccess: (passed) => passed === false ? flaw("FailedCheck", "The check returned false") : Effect.void
      })
    }
    return { text, value, toolCalls, content }
  }
)

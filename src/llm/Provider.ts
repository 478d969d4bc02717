/**
 * A provider is one model at one endpoint, as a Layer that owns its key and its settings. It makes single requests:
 * retries, checks and repairs are the chain's job.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import * as Classify from "../failure/Classify.js"
import { describe } from "../failure/describe.js"
import { cutStream } from "../failure/reply.js"
import { noUsage } from "../failure/usage.js"
import { guardOptions } from "../policy/options.js"
import type * as Policy from "../policy/Policy.js"
import * as check from "../util/check.js"
import { TextBuffer } from "../util/TextBuffer.js"
import { readsTypes, withTextFilesInline } from "./dialects/files.js"
import type { Backend, Sample } from "./providers/backend.js"
import type { Reply, Request } from "./providers/request.js"
import { estimateUsage } from "./providers/sample.js"
import { Provider } from "./providers/service.js"

export type { FromConfig } from "./providers/config.js"
export type { EndpointOptions } from "./providers/endpoint.js"
export type { Cache, FinishReason, JsonSchema, Reply, Request, Sampling, ToolChoice } from "./providers/request.js"
export { Provider, type Service } from "./providers/service.js"

/**
 * A provider of your own. Its guards override the chain's.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options<R> extends Policy.Guarding {
  readonly name: string
  /** Default: the name. */
  readonly model?: string | undefined
  /** Makes one request. `Classify.error` judges what it fails with, so fail with a `Failure` to choose. */
  readonly generate: (request: Request) => Effect.Effect<string | Reply, unknown, R>
  /**
   * Streams one request: pieces of text, then a `Reply` with everything but the text. A stream that ends without that
   * `Reply` counts as cut. Default: `generate`, as one piece.
   */
  readonly stream?: ((request: Request) => Stream.Stream<string | Reply, unknown, R>) | undefined
  /** The media types of the files that it reads, such as `["application/pdf", "audio/*"]`. Default: none. */
  readonly files?: ReadonlyArray<string> | undefined
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
}

const toSample = (text: string, { finishReason, toolCalls = [], usage }: Reply): Sample => ({
  parts: [
    ...text === "" ? [] : [{ _tag: "Text", text } as const],
    ...toolCalls.map(({ id = "", input, name }) => ({ _tag: "ToolCall", id, name, input }) as const)
  ],
  finishReason: finishReason ?? (toolCalls.length > 0 ? "toolCalls" : "stop"),
  usage: usage && { ...noUsage, totalTokens: (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0), ...usage }
})

/**
 * Makes a provider from a function.
 *
 * @example
 * Provider.layer({ name: "canned", generate: () => Effect.succeed("We will get back to you.") })
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = <R = never>(options: Options<R>): Layer.Layer<Provider, never, NoInfer<R>> =>
  Layer.effect(
    Provider,
    Effect.map(Effect.context<R>(), (context) => {
      check.known("Provider", options, ["name", "model", "generate", "stream", "files", "rules", ...guardOptions])
      const { files = [], generate, model, name, rules, stream, ...guarding } = options
      const send: Backend["send"] = ({ attempt, deliver, inputTokens, name: provider, request: asked }) => {
        const request = { ...asked, messages: withTextFilesInline(asked.messages) }
        const whole = Effect.flatMap(Effect.suspend(() => generate(request)), (answer) => {
          const reply = typeof answer === "string" ? { text: answer } : answer
          return Effect.succeed(toSample(reply.text ?? "", reply))
        })
        const streamed = Effect.gen(function*() {
          const text = new TextBuffer()
          let end: Reply | undefined
          yield* Stream.runForEach(stream!(request), (piece) => {
            if (typeof piece !== "string") return Effect.sync(() => end = piece)
            text.push(piece)
            if (text.length > 0) attempt.usage = estimateUsage(undefined, inputTokens, text.length)
            attempt.pauseTimeouts()
            return Effect.map(deliver!([{ _tag: "Text", text: piece, source: text }]), () => attempt.expect("idle"))
          })
          return end === undefined
            ? yield* describe(cutStream, { provider })
            : toSample(text.toString(), end)
        })
        attempt.expect("firstByte")
        return (deliver !== undefined && stream !== undefined ? streamed : whole).pipe(
          Effect.mapError((error) => Classify.error(error, { provider, rules, request: request.messages })),
          Effect.mapInputContext((own: Context.Context<never>) => Context.merge(context, own))
        )
      }
      return {
        name: check.text("name", name),
        model: model ?? name,
        backend: { system: name, guarding, send, reads: readsTypes(files) }
      }
    })
  )

/** A response in the making, and the ways to damage one. */
import * as Headers from "@effect/platform/Headers"
import * as Effect from "effect/Effect"
import type { Head, Pull } from "../../http/response.js"

export interface Source {
  readonly head: Head
  readonly pull: Pull<unknown>
  readonly close: Effect.Effect<void>
}

const encoder = new TextEncoder()

export const bytesOf = (text: string): Uint8Array => encoder.encode(text)

export const end: Pull<never> = Effect.succeed(undefined)

/** `Effect.never` would hold a real timer. Without the parameter, `async` would make an AbortController. */
// oxlint-disable-next-line no-unused-vars
export const hang: Effect.Effect<never> = Effect.async<never>((_) => {})

/** Gives each piece in turn, and then goes on with `rest`. */
export const pieces = (texts: ReadonlyArray<string>, rest: Pull<unknown> = end): Pull<unknown> => {
  let next = 0
  return Effect.suspend(() => next < texts.length ? Effect.succeed(bytesOf(texts[next++]!)) : rest)
}

export const source = (
  status: number,
  headers: Readonly<Record<string, string>>,
  texts: ReadonlyArray<string>
): Source => ({
  head: { status, headers: Headers.fromInput(headers) },
  pull: pieces(texts),
  close: Effect.void
})

export const isStream = ({ head }: Source): boolean => head.headers["content-type"]?.includes("event-stream") ?? false

const content = /"(?:content|text|delta|thinking|reasoning|partial_json|arguments)":\s*"[^"]/
const terminal = /\[DONE\]|"(?:finish|stop)_reason":\s*"|"finishReason"|"response\.(?:completed|incomplete)"/

/** The events up to and including the `after`th that has content, and never the last ones. */
const firstEvents = (self: Source, after: number): Effect.Effect<Array<string>, unknown> =>
  Effect.gen(function*() {
    const decoder = new TextDecoder()
    const kept: Array<string> = []
    let [pending, count] = ["", 0]
    for (let bytes = yield* self.pull; bytes !== undefined; bytes = yield* self.pull) {
      const events = (pending + decoder.decode(bytes, { stream: true })).split(/(?<=\n\r?\n)/)
      pending = /\n\r?\n$/.test(events.at(-1) ?? "") ? "" : events.pop() ?? ""
      for (const event of events) {
        if (terminal.test(event) || (content.test(event) && count++ === after) || kept.length > after + 1000) {
          return kept
        }
        kept.push(event)
        if (count === after && after > 0) return kept
      }
    }
    return kept
  })

const firstHalf = (self: Source): Effect.Effect<Array<string>, unknown> =>
  Effect.map(self.pull, (bytes = new Uint8Array()) => [new TextDecoder().decode(bytes.subarray(0, bytes.length >> 1))])

/** Keeps the start of a body, and goes on with `rest` in place of the remainder. */
export const breakOff = (self: Source, after: number, rest: Pull<unknown>): Effect.Effect<Source, unknown> =>
  Effect.map(Effect.ensuring(isStream(self) ? firstEvents(self, after) : firstHalf(self), self.close), (start) => ({
    head: { ...self.head, headers: Headers.remove(self.head.headers, "content-length") },
    pull: pieces(start, rest),
    close: Effect.void
  }))

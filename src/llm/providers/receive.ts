/** Reads a provider's response, whole or streamed, into a sample. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { faultInStop, streamFailure, tooLarge } from "../../failure/reply.js"
import { requestIdOf } from "../../failure/verdict.js"
import { type Exchange, isBlank, maxErrorBytes, readBody, readError } from "../../http/exchange.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { parseJson } from "../../util/json.js"
import { isObject } from "../../util/read.js"
import { errorIn } from "../../wire/errors.js"
import type { Reply } from "../../wire/reply.js"
import { endingOf } from "../../wire/stops.js"
import { StreamReader } from "../../wire/StreamReader.js"
import { type Dialect, type Target, toParts } from "../dialects/dialect.js"
import type { Sample, Sending } from "./backend.js"

export interface Reception {
  readonly sent: Exchange
  readonly attempt: AttemptContext
  readonly dialect: Dialect
  readonly target: Target
  readonly options: Classify.Options
  readonly maxBodyBytes: number
}

const decoder = new TextDecoder()

/** Fails with the classifier's verdict on a body that holds no reply. */
const rejectBody = ({ options, sent: { response } }: Reception, body: string): Effect.Effect<never, Failure> =>
  Effect.flatMap(Clock.currentTimeMillis, (now): Effect.Effect<never, Failure> => {
    const { headers, status } = response
    const detail = "The body is not a reply in this provider's dialect"
    return Option.getOrElse(
      Classify.response({ status, headers, body }, { ...options, now }),
      () => describe({ reason: "BadGateway", status, detail }, options)
    )
  })

const finishReasons = { Stop: "stop", ToolCalls: "toolCalls", Length: "length" } as const

const toSample = (
  { attempt, options, sent: { response }, target }: Reception,
  { model, parts, stop, usage }: Reply
): Effect.Effect<Sample, Failure> => {
  const requestId = requestIdOf(response.headers)
  const fault = faultInStop(stop)
  const finishReason = finishReasons[endingOf(stop) as keyof typeof finishReasons] ?? "other"
  attempt.usage = usage
  return fault === undefined || fault.reason === "Truncated"
    ? Effect.succeed({ parts: toParts(parts, target.origin), finishReason, usage, model, requestId })
    : Effect.fail(describe({ ...fault, status: response.status, requestId }, options))
}

const whole = (reception: Reception, start: ReadonlyArray<Uint8Array>): Effect.Effect<Sample, Failure> => {
  const { attempt, dialect, maxBodyBytes, options, sent } = reception
  return Effect.flatMap(readBody(sent, attempt, maxBodyBytes, start), (body) => {
    if (!body.whole) return Effect.fail(tooLarge(options, sent.response.status, maxBodyBytes))
    const text = decoder.decode(body.bytes)
    const json = Either.getOrUndefined(parseJson(text))
    const reply = isObject(json) && errorIn(json) === undefined ? dialect.reader.read(json) : undefined
    return reply === undefined ? rejectBody(reception, text) : toSample(reception, reply)
  })
}

/** A server may answer a request for a stream with plain JSON or a page. */
const isDocument = (bytes: Uint8Array): boolean => /^\s*[{[<]/.test(decoder.decode(bytes.subarray(0, 1024)))

const streamed = (reception: Reception, deliver: NonNullable<Sending["deliver"]>): Effect.Effect<Sample, Failure> =>
  Effect.gen(function*() {
    const { attempt, dialect, maxBodyBytes, options, sent } = reception
    const reader = new StreamReader({ limit: maxBodyBytes, dialect: dialect.reader, collect: true })
    let [begun, answering] = [false, false]
    while (!reader.done) {
      const bytes = yield* sent.pull
      if (bytes !== undefined && !begun && !isBlank(bytes)) {
        if (isDocument(bytes)) return yield* whole(reception, [bytes])
        begun = true
      }
      if (bytes === undefined) reader.end()
      else reader.push(bytes)
      attempt.usage = reader.usage
      const fresh = reader.take()
      if (fresh !== undefined) {
        answering = true
        attempt.pauseTimeouts()
        yield* deliver(fresh)
        attempt.expectContent()
      }
      // Until it starts to answer, a model may be thinking in silence.
      attempt.expect(answering ? "idle" : "body")
      if (reader.fault !== undefined) return yield* streamFailure(reader.fault, sent.response, options)
    }
    return yield* toSample(reception, reader.reply()!)
  })

export const receive = (reception: Reception, deliver: Sending["deliver"]): Effect.Effect<Sample, Failure> =>
  reception.sent.response.status >= 300
    ? Effect.flatMap(
      readError(reception.sent, reception.attempt, maxErrorBytes),
      ({ bytes }) => rejectBody(reception, decoder.decode(bytes.subarray(0, maxErrorBytes)))
    )
    : deliver === undefined
    ? whole(reception, [])
    : streamed(reception, deliver)

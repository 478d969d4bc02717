/** Reads a provider's response, whole or streamed, into a sample. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { classifyPayload } from "../../failure/payload.js"
import { faultInStop } from "../../failure/reply.js"
import { requestIdOf } from "../../failure/verdict.js"
import { type Exchange, isBlank, maxErrorBytes, readBody, readError, tooLarge } from "../../http/exchange.js"
import type { Try } from "../../policy/engine/AttemptContext.js"
import { parseJson } from "../../util/json.js"
import { type Dialect, finishReasonOf, type Reading, type Target } from "../dialects/dialect.js"
import type { Delta, Sample, Sending } from "./backend.js"
import { cutStream, EventReader } from "./events.js"

export interface Reception {
  readonly sent: Exchange
  readonly attempt: Try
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

const toSample = (
  { attempt, options, sent: { response } }: Reception,
  reading: Reading
): Effect.Effect<Sample, Failure> => {
  const { model, parts, stop, usage } = reading
  const requestId = requestIdOf(response.headers)
  const fault = faultInStop(stop)
  attempt.usage = usage
  return fault === undefined || fault.reason === "Truncated"
    ? Effect.succeed({ parts, finishReason: fault ? "length" : finishReasonOf(stop), usage, model, requestId })
    : Effect.fail(describe({ ...fault, status: response.status, requestId }, options))
}

const whole = (reception: Reception, start: ReadonlyArray<Uint8Array>): Effect.Effect<Sample, Failure> => {
  const { attempt, dialect, maxBodyBytes, options, sent, target } = reception
  return Effect.flatMap(readBody(sent, attempt, maxBodyBytes, start), (body) => {
    if (!body.whole) return Effect.fail(tooLarge(options, sent.response.status, maxBodyBytes))
    const text = decoder.decode(body.bytes)
    const json = Either.getOrUndefined(parseJson(text))
    const reading = Option.isNone(classifyPayload(json, sent.response, options))
      ? dialect.decode(json, target)
      : undefined
    return reading === undefined ? rejectBody(reception, text) : toSample(reception, reading)
  })
}

/** A server may answer a request for a stream with plain JSON or a page. */
const isDocument = (bytes: Uint8Array): boolean => /^\s*[{[<]/.test(decoder.decode(bytes.subarray(0, 1024)))

const streamed = (reception: Reception, deliver: NonNullable<Sending["deliver"]>): Effect.Effect<Sample, Failure> =>
  Effect.gen(function*() {
    const { attempt, dialect, maxBodyBytes, options, sent, target } = reception
    const { status } = sent.response
    const collector = dialect.collect(target)
    let fresh: Array<Delta> | undefined
    const reader = new EventReader(sent.response, options, maxBodyBytes, (event) => {
      const deltas = collector.done ? undefined : collector.push(event)
      if (deltas !== undefined) (fresh ??= []).push(...deltas)
    })
    let [begun, answering] = [false, false]
    while (!collector.done) {
      const bytes = yield* sent.pull
      if (bytes !== undefined && !begun && !isBlank(bytes)) {
        if (isDocument(bytes)) return yield* whole(reception, [bytes])
        begun = true
      }
      if (bytes === undefined) reader.end()
      else reader.push(bytes)
      attempt.usage = collector.usage
      if (fresh !== undefined) {
        answering = true
        attempt.rest()
        yield* deliver(fresh)
        fresh = undefined
        attempt.expectContent()
      }
      // Until it starts to answer, a model may be thinking in silence.
      attempt.expect(answering ? "idle" : "body")
      if (collector.done) break
      if (reader.failure !== undefined) return yield* reader.failure
      if (bytes === undefined) return yield* cutStream(options, status)
      if (collector.size > maxBodyBytes) return yield* tooLarge(options, status, maxBodyBytes)
    }
    const reading = collector.reading()
    return yield* reading.stop === undefined ? cutStream(options, status) : toSample(reception, reading)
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

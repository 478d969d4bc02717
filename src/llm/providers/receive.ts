/** Reads a provider's response, whole or streamed, into a sample. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Failure, Usage } from "../../failure/Failure.js"
import { streamFailure, tooLarge } from "../../failure/reply.js"
import { requestIdOf } from "../../failure/verdict.js"
import { isBlank, readBody } from "../../http/exchange.js"
import { pump, type Step } from "../../http/pump.js"
import { isObject } from "../../util/read.js"
import { errorIn } from "../../wire/errors.js"
import { parseBounded } from "../../wire/json.js"
import type { Dialect, Json, Reply } from "../../wire/reply.js"
import { StreamReader } from "../../wire/StreamReader.js"
import type { Deliver, Sample, Sending } from "./backend.js"
import { type Incoming, rejectBody } from "./connection.js"
import { estimateUsage, stopFailure, toSample, writtenIn } from "./sample.js"

export interface Reception extends Incoming {
  readonly reader: Dialect
  readonly origin: string
  readonly sending: Sending
}

const decoder = new TextDecoder()

/** Reads a whole body of JSON with `read`, which gives undefined for another shape. `start` has been pulled already. */
export const readJson = <A>(
  incoming: Incoming,
  read: (json: Json) => A | undefined,
  start: ReadonlyArray<Uint8Array> = []
): Effect.Effect<A, Failure> => {
  const { attempt, maxBodyBytes, options, sent } = incoming
  return Effect.flatMap(readBody(sent, attempt, maxBodyBytes, start), (body) => {
    if (!body.whole) return Effect.fail(tooLarge(options, sent.response.status, maxBodyBytes))
    const text = decoder.decode(body.bytes)
    const json = Either.getOrUndefined(parseBounded(text))
    const value = isObject(json) && errorIn(json) === undefined ? read(json) : undefined
    return value === undefined ? rejectBody(incoming, text) : Effect.succeed(value)
  })
}

const conclude = (reception: Reception, reply: Reply): Effect.Effect<Sample, Failure> => {
  const { attempt, options, origin, sending, sent: { response: { headers, status } } } = reception
  const requestId = requestIdOf(headers)
  const counted = reply.usage
  const isCounted = counted !== undefined && counted.inputTokens > 0 &&
    (counted.outputTokens > 0 || writtenIn(reply) === 0)
  const usage: Usage = attempt.usage = isCounted
    ? counted
    : estimateUsage(counted, sending.inputTokens, writtenIn(reply))
  const failure = stopFailure(reply, { status, requestId }, options)
  return failure === undefined
    ? Effect.succeed(toSample(reply, { origin, usage, requestId }, options))
    : Effect.fail(failure)
}

const whole = (reception: Reception, start: ReadonlyArray<Uint8Array>): Effect.Effect<Sample, Failure> =>
  Effect.flatMap(readJson(reception, reception.reader.read, start), (reply) => conclude(reception, reply))

/** A server may answer a request for a stream with plain JSON or a page. */
const isDocument = (bytes: Uint8Array): boolean => /^\s*[{[<]/.test(decoder.decode(bytes.subarray(0, 1024)))

const streamed = (reception: Reception, deliver: Deliver): Effect.Effect<Sample, Failure> =>
  Effect.gen(function*() {
    const { attempt, maxBodyBytes, options, sending, sent } = reception
    const reader = new StreamReader({ limit: maxBodyBytes, dialect: reception.reader, collect: true })
    let begun = false
    let document: Uint8Array | undefined
    // The rest of a document is still to be read when the pump stops.
    const finish = (): void => document === undefined ? sent.finish?.() : undefined
    yield* pump({ ...sent, finish }, attempt, (bytes): Step => {
      if (bytes !== undefined && !begun && !isBlank(bytes)) {
        begun = true
        if (isDocument(bytes)) document = bytes
      }
      if (document !== undefined) return { content: false, next: "Done" }
      if (bytes === undefined) reader.end()
      else reader.push(bytes)
      const { done, fault, usage, written } = reader
      // A stream that is left, or cut, never brings its final counts.
      attempt.usage = written === 0 ? usage : estimateUsage(usage, sending.inputTokens, written)
      const fresh = reader.take()
      const next = fault !== undefined ? streamFailure(fault, sent.response, options) : done ? "Done" : "More"
      return { content: fresh !== undefined, deliver: fresh && deliver(fresh), next }
    })
    if (document === undefined) return yield* conclude(reception, reader.reply()!)
    attempt.expect("idle")
    return yield* whole(reception, [document])
  })

export const receive = (reception: Reception): Effect.Effect<Sample, Failure> => {
  const { deliver } = reception.sending
  return deliver === undefined ? whole(reception, []) : streamed(reception, deliver)
}

/** Waiting for a signal or for a time. When every branch of a run waits, its `Activity` suspends it. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { at } from "../../util/read.js"
import { hostOf } from "../internal/Host.js"
import * as Json from "../internal/json.js"
import type { Watcher } from "./Agenda.js"
import { type Call, makeCall, refuse } from "./call.js"
import type { Current } from "./context.js"
import type { Wait } from "./heads.js"
import * as Signals from "./signals.js"
import { decodeResult } from "./step.js"

/** A wait this short costs less in memory than giving the run up and taking it again. */
const inMemoryMillis = 1000

/** How often a run that is still at work looks for a signal from another process. */
const pollMillis = 1000

/** A wait's saved result. Null means that its time ran out. */
type Received = { readonly value?: unknown } | null

/** Looks at the signals that have come in time. Yields the first that fits, or else how many there are. */
type Receive<R> = (call: Call, until: number, seen: number) => Effect.Effect<Signals.Signal | number, never, R>

const receiver = <A, I, R>(schema: Schema.Schema<A, I, R>): Receive<R> => ({ name, session }, until, seen) =>
  Effect.gen(function*() {
    const sent = yield* Effect.catchAll(
      Signals.read(session.store, session.runId, name),
      (error) => session.abort(error)
    )
    for (const signal of sent.slice(seen).filter((signal) => signal.at <= until)) {
      const decoded = yield* Effect.either(ParseResult.decodeUnknown(schema)(Json.copy(signal.value)))
      if (Either.isRight(decoded)) return signal
      yield* Effect.logWarning(
        `Run ${JSON.stringify(session.runId)} ignores a signal ${JSON.stringify(name)} that does not fit its schema ` +
          `(${Json.explain(decoded.left)}).`
      )
    }
    return sent.length
  })

const pause = ({ restore, session, task }: Call, wait: Wait, leftMillis: number): Effect.Effect<unknown> => {
  const { activity, runId, store, timers } = session
  const sleep = restore(
    wait.signals === undefined
      ? timers.sleep(Math.min(leftMillis, 60_000))
      : timers.sleep(Math.min(leftMillis, pollMillis), (wake) => hostOf(store).listen(runId, wake))
  )
  return leftMillis <= inMemoryMillis ? sleep : Effect.suspend(() => {
    activity.waits.add(wait)
    return Effect.ensuring(task.blocked(sleep), Effect.sync(() => activity.waits.delete(wait)))
  })
}

/** Saves a wait's end in its turn. The other waits look for their signals first, since one may have had its own earlier. */
const end = (call: Call, received: Received, dueAt: number, watcher: Watcher | undefined): Effect.Effect<Received> =>
  call.session.agenda.inTurn(dueAt, watcher, (turn) =>
    Effect.gen(function*() {
      const { name, restore, session: { activity, journal, store }, task } = call
      const others = [...activity.waits].filter(({ signals }) => signals !== undefined)
      for (const runId of new Set(others.map((wait) => wait.runId))) hostOf(store).tell(runId)
      yield* task.blocked(restore(turn))
      // An earlier wait may have been kept from beginning.
      if (activity.isStopping) return yield* refuse(call)
      journal.save(name, received, { endedAt: yield* Clock.currentTimeMillis })
      return yield* Effect.as(call.session.flush, received)
    }))

interface Terms {
  readonly millis: number
  readonly details?: unknown
  readonly answer?: Wait["answer"]
}

const begin = <R>(
  call: Call,
  { answer, details, millis }: Terms,
  signal?: { readonly receive: Receive<R>; readonly watcher: Watcher }
): Effect.Effect<Received, never, R> =>
  Effect.gen(function*() {
    const { name, outer, session } = call
    const { agenda, journal, runId, timers } = session
    if (outer?.repeatable === false) {
      throw new RangeError(`The wait ${JSON.stringify(name)} is inside a step that is unsafe to repeat. Move it out.`)
    }
    if (journal.get(name)?.kind !== "Wait") {
      const startedAt = yield* Clock.currentTimeMillis
      const until = millis === Infinity ? undefined : startedAt + millis
      journal.mark(name, "Cleared", { kind: "Wait", parent: outer?.name, startedAt, until })
    }
    yield* session.flush
    const { until } = journal.get(name)!
    for (let seen = 0;;) {
      // The time is read first, so that a signal sent just before the timeout is not missed.
      const [now, since] = [yield* Clock.currentTimeMillis, timers.now()]
      const found: Signals.Signal | number = signal === undefined
        ? 0
        : yield* signal.receive(call, until ?? Infinity, seen)
      if (typeof found !== "number" || now >= (until ?? Infinity)) {
        const received = typeof found === "number" ? null : { value: found.value }
        return yield* end(call, received, Math.min(now, typeof found === "number" ? until! : found.at), signal?.watcher)
      }
      if (signal !== undefined) agenda.looked(signal.watcher, since)
      if (session.activity.isStopping) return yield* refuse(call)
      seen = found
      yield* pause(
        call,
        { runId, name, until, answer, signals: signal && seen, details },
        Math.ceil((until ?? Infinity) - now)
      )
    }
  })

export const sleep = (name: string, millis: number): Effect.Effect<void, never, Current> =>
  makeCall(name, {
    replay: () => Effect.void,
    begin: (call) => Effect.asVoid(begin<never>(call, { millis }))
  })

const answerOf = <A, I, R>(schema: Schema.Schema<A, I, R>): Wait["answer"] => {
  const encoded = Schema.encodedSchema(schema)
  return { type: String(encoded.ast).slice(0, 500), isYesOrNo: [true, false].every((each) => Schema.is(encoded)(each)) }
}

export const waitFor = <A, I, R>(
  name: string,
  schema: Schema.Schema<A, I, R>,
  terms: Terms
): Effect.Effect<A, Cause.TimeoutException, R | Current> => {
  const decode = (call: Call, received: unknown): Effect.Effect<Either.Either<A, Cause.TimeoutException>, never, R> => {
    if (received !== null) return Effect.map(decodeResult(call, schema, at(received, "value")), Either.right)
    const error = new Cause.TimeoutException(`No signal ${JSON.stringify(name)} came in time.`)
    call.session.settledErrors.set(error, name)
    return Effect.succeed(Either.left(error))
  }
  return makeCall(name, {
    replay: (call, { result }) => decode(call, result),
    begin: (call) =>
      Effect.flatMap(
        call.session.agenda.watching((watcher) =>
          begin(call, { ...terms, answer: answerOf(schema) }, { receive: receiver(schema), watcher })
        ),
        (received) => decode(call, received)
      )
  }).pipe(Effect.flatMap(Either.match({ onLeft: Effect.fail, onRight: Effect.succeed })))
}

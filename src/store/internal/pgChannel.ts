/** News between processes, over LISTEN and NOTIFY. Where those do not work, as behind some poolers, polling still does. */
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { Flag } from "../../runtime/Flag.js"
import { listen } from "../../runtime/pg.js"
import { parseJson } from "../../util/json.js"
import type { Channel } from "../Store.js"
import type { Run } from "./pgStatements.js"

/** A payload has room for 8,000 bytes, and JSON takes up to six for a character. */
const maxPayloadLength = 1200

/** NOTIFY takes a lock on every commit that sends one, so topics gather for this long after each. */
const gatherMillis = 5

/** The driver does not say when its listening connection has died, so that is made afresh this often. */
const relistenMillis = 60_000

const flushMillis = 1000

export const makeChannel = (sql: SqlClient, name: string, run: Run): Effect.Effect<Channel | undefined, never, Scope> =>
  Effect.gen(function*() {
    const payloads = listen(sql, name)
    if (payloads === undefined) return undefined
    const self = randomUUID()
    const [topics, hearers] = [new Set<string>(), new Set<(topic: string) => void>()]
    const [hasTopics, hasHearers] = [new Flag(), new Flag()]

    const send = Effect.suspend(() => {
      const batch: Array<string> = []
      let length = 0
      for (const topic of topics) {
        if ((length += topic.length + 1) > maxPayloadLength) break
        topics.delete(topic)
        batch.push(topic)
      }
      if (topics.size === 0) hasTopics.lower()
      return batch.length === 0
        ? Effect.void
        : Effect.ignore(run(sql`SELECT pg_notify(${name}, ${JSON.stringify([self, ...batch])})`))
    })
    const hear = (payload: string): void => {
      const message = Either.getOrUndefined(parseJson(payload))
      if (!Array.isArray(message) || message[0] === self) return
      for (const topic of message.slice(1)) for (const each of hearers) each(String(topic))
    }
    const sending = Effect.forever(Effect.all([hasTopics.raised, send, Effect.sleep(gatherMillis)], { discard: true }))
    const listening = Stream.runForEach(payloads, (payload) => Effect.sync(() => hear(payload))).pipe(
      Effect.timeoutOption(relistenMillis),
      Effect.catchAllCause(() => Effect.sleep(1000)),
      Effect.forever
    )
    // A command's process ends right after its one message.
    yield* Effect.addFinalizer(() => Effect.interruptible(Effect.timeoutOption(Effect.disconnect(send), flushMillis)))
    yield* Effect.forkScoped(Effect.interruptible(sending))
    yield* Effect.forkScoped(Effect.interruptible(Effect.zipRight(hasHearers.raised, listening)))
    return {
      publish: (topic) => {
        if (topic.length >= maxPayloadLength || topics.size >= 10_000) return
        topics.add(topic)
        hasTopics.raise()
      },
      subscribe: (each) => {
        hearers.add(each)
        hasHearers.raise()
      }
    }
  })

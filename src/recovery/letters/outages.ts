/**
 * Tells a dependency that is down from a letter that is bad. When several letters fail in passing and none succeeds in
 * between, the fault is the dependency's, and their deliveries do not count.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Address, Service, StoreError } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import type { Letter } from "./letters.js"

const Streak = Schema.Struct({
  since: Schema.Number,
  /** The first few letters that have failed since the last success. */
  letters: Schema.Array(Schema.String)
})

const lettersInAnOutage = 3

/** After this long, deliveries count again, so that letters which are all bad come before a person. */
const maxOutageMillis = 3 * 86_400_000

const addressOf = ({ task = "" }: Letter, { dependency = "" }: Diagnosis): Address => ({
  space: "outages",
  key: Records.keyOf(`${task} ${dependency}`)
})

/** Notes a Transient failure, and yields whether it is part of an outage. */
export const noteFailure = (store: Service, letter: Letter, failure: Diagnosis): Effect.Effect<boolean, StoreError> =>
  Records.modify(store, Streak, addressOf(letter, failure), (current) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      const was = Records.intact(current)
      const { letters, since } = was !== undefined && now - was.since < 2 * maxOutageMillis
        ? was
        : { since: now, letters: [] }
      const grows = letters.length < lettersInAnOutage && !letters.includes(letter.id)
      const streak = grows ? { since, letters: [...letters, letter.id] } : { since, letters }
      const result = streak.letters.length >= lettersInAnOutage && now - since < maxOutageMillis
      return { result, write: grows ? streak : undefined }
    }))

/** A success shows that the dependency which last failed this letter is up. */
export const noteSuccess = (store: Service, letter: Letter): Effect.Effect<void, StoreError> =>
  Records.modify(
    store,
    Streak,
    addressOf(letter, letter.failure),
    (current) => Effect.succeed({ result: undefined, write: current && null })
  )

/**
 * Keys that vary or expire. A provider's `apiKey` takes any `Source`, and `expiring` makes one from a way to fetch a
 * token.
 *
 * @since 0.2.0
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as SingleFlight from "../policy/SingleFlight.js"
import { monotonicNow } from "../runtime/Timers.js"
import * as check from "../util/check.js"
import { rejectionListeners } from "./providers/apiKey.js"

export type { Call, Source } from "./providers/apiKey.js"

/**
 * A token, and how long it lasts from when it was asked for.
 *
 * @since 0.2.0
 * @category models
 */
export interface Token {
  readonly token: Redacted.Redacted
  readonly expiresIn: Duration.DurationInput
}

interface Cached {
  readonly token: Redacted.Redacted
  readonly expiresAt: number
  renewAt: number
}

/** A token is renewed this long before it expires, or halfway through its life if that is later. */
const marginMillis = 60_000

/** After a renewal fails, a token that is still good serves this long before the next try. */
const renewalPauseMillis = 5000

/**
 * Makes a source that keeps a token until it is about to expire, or until a provider answers it with a 401. Calls that
 * need a new one share a single `fetch`. If that fails while the old token is still good, the old one serves.
 *
 * @example
 * const apiKey = yield* ApiKey.expiring(Effect.map(signIn, ({ jwt }) => ({ token: jwt, expiresIn: "1 hour" })))
 *
 * @since 0.2.0
 * @category constructors
 */
export const expiring = <E, R>(
  fetch: Effect.Effect<Token, E, R>
): Effect.Effect<Effect.Effect<Redacted.Redacted, E>, never, R> =>
  Effect.gen(function*() {
    const context = yield* Effect.context<R>()
    const renewals = yield* SingleFlight.make<Redacted.Redacted, E>()
    let cached: Cached | undefined

    const fetchToken = Effect.gen(function*() {
      const askedAt = yield* monotonicNow
      const { expiresIn, token } = yield* Effect.provide(fetch, context)
      const lifeMillis = check.delay("expiresIn", expiresIn)
      const expiresAt = askedAt + lifeMillis
      const own = cached = { token, expiresAt, renewAt: expiresAt - Math.min(marginMillis, lifeMillis / 2) }
      // A rejection that comes late must not throw away the token that has replaced this one.
      if (Redacted.isRedacted(token)) rejectionListeners.set(token, () => cached = cached === own ? undefined : cached)
      return token
    })
    const keepOld = (error: E): Effect.Effect<Redacted.Redacted, E> =>
      Effect.flatMap(monotonicNow, (now) => {
        if (cached === undefined || now >= cached.expiresAt) return Effect.fail(error)
        cached.renewAt = Math.min(cached.expiresAt, now + renewalPauseMillis)
        return Effect.succeed(cached.token)
      })
    const unlessFresh = (otherwise: Effect.Effect<Redacted.Redacted, E>): Effect.Effect<Redacted.Redacted, E> =>
      Effect.flatMap(monotonicNow, (now) => cached && now < cached.renewAt ? Effect.succeed(cached.token) : otherwise)

    return unlessFresh(SingleFlight.protect(unlessFresh(Effect.catchAll(fetchToken, keepOld)), renewals, "token"))
  })

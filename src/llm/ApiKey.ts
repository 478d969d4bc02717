/**
 * Keys that vary or expire. A provider's `apiKey` takes any `Source`, and `expiring` makes one from a way to fetch a
 * token.
 *
 * @since 0.2.0
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { Transient } from "../failure/Failure.js"
import * as SingleFlight from "../policy/SingleFlight.js"
import { startDaemon } from "../runtime/daemon.js"
import { Flag } from "../runtime/Flag.js"
import { monotonicNow } from "../runtime/Timers.js"
import * as check from "../util/check.js"
import { seconds } from "../util/words.js"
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
  readonly renewAt: number
  /** The last try to replace it while it was still good. */
  renewal?: { readonly startedAt: number; readonly ended: Flag }
}

/** A token is renewed this long before it expires, or halfway through its life if that is later. */
const marginMillis = 60_000

/** A token that is still good serves this long between two tries to renew it. */
const renewalPauseMillis = 5000
const renewalWaitMillis = 1000

/** Calls share one fetch, so a fetch that hangs would otherwise last as long as calls overlap. */
const fetchLimitMillis = 30_000

const timedOut = (): Transient =>
  new Transient({ reason: "Timeout", message: `No token came within ${seconds(fetchLimitMillis)}.` })

/**
 * Makes a source that keeps a token until it is about to expire, or until a provider answers it with a 401. Calls that
 * need a new one share a single `fetch`, which has 30 seconds. If that fails or is slow while the old token is still
 * good, the old one serves.
 *
 * @example
 * const apiKey = yield* ApiKey.expiring(Effect.map(signIn, ({ jwt }) => ({ token: jwt, expiresIn: "1 hour" })))
 *
 * @since 0.2.0
 * @category constructors
 */
export const expiring = <E, R>(
  fetch: Effect.Effect<Token, E, R>
): Effect.Effect<Effect.Effect<Redacted.Redacted, E | Transient>, never, R> =>
  Effect.gen(function*() {
    const context = yield* Effect.context<R>()
    const renewals = yield* SingleFlight.make<Redacted.Redacted, E | Transient>()
    let cached: Cached | undefined

    const fetchToken = Effect.gen(function*() {
      const askedAt = yield* monotonicNow
      const { expiresIn, token } = yield* Effect.timeoutFail(Effect.provide(fetch, context), {
        duration: fetchLimitMillis,
        onTimeout: timedOut
      })
      const lifeMillis = check.delay("expiresIn", expiresIn)
      const expiresAt = askedAt + lifeMillis
      const renewAt = expiresAt - Math.min(marginMillis, lifeMillis / 2)
      const own = cached = { token, expiresAt, renewAt }
      // A rejection that comes late must not throw away the token that has replaced this one.
      if (Redacted.isRedacted(token)) rejectionListeners.set(token, () => cached = cached === own ? undefined : cached)
      return token
    })
    const renew = SingleFlight.protect(
      Effect.flatMap(monotonicNow, (now) => cached && now < cached.renewAt ? Effect.succeed(cached.token) : fetchToken),
      renewals,
      "token"
    )
    /** Calls give an early renewal a moment, and then go on with the old token while it runs. */
    const renewEarly = Effect.fnUntraced(function*(old: Cached, now: number) {
      if (old.renewal === undefined || now >= old.renewal.startedAt + renewalPauseMillis) {
        const { ended } = old.renewal = { startedAt: now, ended: new Flag() }
        yield* startDaemon(Effect.ignore(renew), () => ended.raise())
      }
      const { ended, startedAt } = old.renewal
      const waitMillis = Math.min(startedAt + renewalWaitMillis - now, (old.expiresAt - now) / 2)
      if (waitMillis > 0) yield* Effect.timeoutOption(ended.raised, waitMillis)
      return (cached ?? old).token
    })

    return Effect.flatMap(monotonicNow, (now) =>
      cached === undefined || now >= cached.expiresAt
        ? renew
        : now < cached.renewAt
        ? Effect.succeed(cached.token)
        : renewEarly(cached, now))
  })

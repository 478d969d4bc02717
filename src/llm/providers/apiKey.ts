/** Where a provider's key comes from, and the reading of it. `ApiKey` exports the types. */
import * as Effect from "effect/Effect"
import { globalValue } from "effect/GlobalValue"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import { type Failure, isFailure } from "../../failure/Failure.js"

/**
 * What a key is wanted for.
 *
 * @since 0.2.0
 * @category models
 */
export interface Call {
  /** From `Llm.withOptions`. */
  readonly tenant: string | undefined
  /** The provider's name in its chain. */
  readonly provider: string
  readonly model: string
}

/**
 * A key, an effect that reads one, or a function of the call that gives either. The last two are read for each attempt.
 *
 * @since 0.2.0
 * @category models
 */
export type Source =
  | Redacted.Redacted
  | Effect.Effect<Redacted.Redacted, unknown>
  | ((call: Call) => Redacted.Redacted | Effect.Effect<Redacted.Redacted, unknown>)

/** A key that was read. */
export interface Key {
  readonly text: string
  /** Tells its source that the provider rejected it. */
  readonly onRejected: (() => void) | undefined
}

export type Credential =
  | { readonly _tag: "Fixed"; readonly key: string | undefined }
  | { readonly _tag: "Varying"; readonly read: (call: Call) => Effect.Effect<Key, Failure> }

/** How a source that caches its tokens hears that one was rejected. */
export const rejectionListeners: WeakMap<object, () => void> = globalValue(
  "effect-resilience/rejectionListeners",
  () => new WeakMap<object, () => void>()
)

/** What is wrong with a value for a header, if anything. It never quotes the value, which may be a secret. */
export const headerProblem = (plain: unknown): string | undefined =>
  typeof plain !== "string" || plain.trim() === ""
    ? "is missing or blank"
    : /[^\x20-\x7e]/.test(plain.trim())
    ? "holds a line break or a character that no header can carry"
    : undefined

export const reveal = (value: string | Redacted.Redacted): string =>
  Redacted.isRedacted(value) ? Redacted.value(value) : value

export const headerValue = (option: string, value: string | Redacted.Redacted): string => {
  const problem = headerProblem(reveal(value))
  if (problem !== undefined) throw new RangeError(`${option} ${problem}`)
  return reveal(value).trim()
}

const unusable = ({ provider, tenant }: Call, detail: string): Failure =>
  describe(
    {
      reason: "Auth",
      headline: tenant === undefined ? "no usable key" : "no usable key for this tenant",
      detail,
      advice: "No request was sent. Check what `apiKey` gives."
    },
    { provider }
  )

/** A source that is down may work later. Any other error of it means that there is no key. */
const sourceFailure = (error: unknown, call: Call): Failure => {
  const failure = Classify.error(error, { provider: call.provider })
  return isFailure(error) || failure._tag === "Transient"
    ? failure
    : unusable(call, `Its source failed. ${Classify.error(error).message.replace(/ It is not retried.*/, "")}`)
}

/** Throws a RangeError for a fixed key that is unusable. */
export const credentialOf = (source: Source): Credential => {
  if (typeof source !== "function" && !Effect.isEffect(source)) {
    return { _tag: "Fixed", key: headerValue("apiKey", source) }
  }
  const read = (call: Call): Effect.Effect<Key, Failure> =>
    Effect.try({
      try: () => Effect.isEffect(source) ? source : source(call),
      catch: (error) => sourceFailure(error, call)
    }).pipe(
      Effect.flatMap((given) =>
        Effect.isEffect(given)
          ? Effect.mapError(given as Effect.Effect<Redacted.Redacted, unknown>, (error) => sourceFailure(error, call))
          : Effect.succeed(given)
      ),
      Effect.flatMap((key) => {
        const problem = Predicate.isPromiseLike(key)
          ? "is a Promise. Wrap it in Effect.tryPromise"
          : headerProblem(reveal(key))
        return problem === undefined
          ? Effect.succeed({ text: reveal(key).trim(), onRejected: rejectionListeners.get(key) })
          : Effect.fail(unusable(call, `The key ${problem}`))
      })
    )
  return { _tag: "Varying", read }
}

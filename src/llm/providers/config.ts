/** Reads a provider's settings from Config. */
import * as Config from "effect/Config"
import * as ConfigError from "effect/ConfigError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import type { Phase } from "../../failure/Failure.js"
import { toPhases } from "../../policy/engine/timeouts.js"
import { fromEither } from "../../util/either.js"
import { headerValue } from "./apiKey.js"
import type { Backend } from "./backend.js"
import { urlOf } from "./connection.js"
import type { EndpointOptions } from "./endpoint.js"

/**
 * The options of `layer`, with Config supplying the key, and the model and base URL if they are left out.
 *
 * @since 0.1.0
 * @category options
 */
export type FromConfig<Options> = Omit<Options, "model" | "apiKey"> & {
  readonly model?: string | undefined
  /** What the variables' names start with, for a second provider of one kind. Default: the vendor, as in `GROQ`. */
  readonly prefix?: string | undefined
}

const suffixes = {
  connect: "CONNECT_TIMEOUT",
  firstByte: "FIRST_BYTE_TIMEOUT",
  idle: "IDLE_TIMEOUT",
  content: "CONTENT_TIMEOUT",
  attempt: "ATTEMPT_TIMEOUT"
} as const

const units: Readonly<Record<string, number>> = { "": 1000, ms: 1, s: 1000, m: 60_000, h: 3_600_000 }

const parseLimit = (value: string): Duration.Duration => {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h)?$/.exec(value) ?? []
  const duration = amount !== undefined
    ? Duration.millis(Number(amount) * units[unit]!)
    : /^infinity$/i.test(value)
    ? Duration.infinity
    : Option.getOrElse(Duration.decodeUnknown(value), () => Duration.zero)
  if (Duration.isZero(duration)) {
    throw new RangeError(`Expected seconds or a duration above zero, such as 90 or "2 minutes"`)
  }
  return duration
}

/** A blank variable counts as unset. */
const optional = <A>(
  name: string,
  parse: (value: string) => A
): Effect.Effect<A | undefined, ConfigError.ConfigError> =>
  Effect.flatMap(Config.withDefault(Config.string(name), ""), (value) =>
    fromEither(Either.try({
      try: () => value.trim() === "" ? undefined : parse(value.trim()),
      catch: (error) => ConfigError.InvalidData([name], (error as Error).message)
    })))

const required = <A>(name: string, parse: (value: string) => A): Effect.Effect<A, ConfigError.ConfigError> =>
  Effect.filterOrFail(
    optional(name, parse),
    (value) => value !== undefined,
    () => ConfigError.MissingData([name], `Set ${name}`)
  )

/** A timeout's variable outranks the code, since an error tells its reader to set it. */
export const readConfig = <Options extends EndpointOptions>(
  vendor: string,
  { prefix = vendor, ...options }: FromConfig<Options>
): Effect.Effect<[Options & { readonly apiKey: Redacted.Redacted }, Backend["variable"]], ConfigError.ConfigError> =>
  Effect.gen(function*() {
    const given = options as Partial<EndpointOptions>
    const apiKey = yield* required(`${prefix}_API_KEY`, (value) => Redacted.make(headerValue("apiKey", value)))
    const model = given.model ?? (yield* required(`${prefix}_MODEL`, String))
    const baseUrl = given.baseUrl ?? (yield* optional(`${prefix}_BASE_URL`, (value) => urlOf("It", value, "").href))
    const timeout = { ...toPhases(given.timeout) }
    for (const [phase, suffix] of Object.entries(suffixes)) {
      const limit = yield* optional(`${prefix}_${suffix}`, parseLimit)
      if (limit !== undefined) Object.assign(timeout, { [phase]: limit })
    }
    const variable = (phase: Phase): string | undefined =>
      phase === "deadline" ? undefined : `${prefix}_${suffixes[phase]}`
    return [
      { ...options, apiKey, model, baseUrl, timeout } as unknown as Options & { apiKey: Redacted.Redacted },
      variable
    ]
  })

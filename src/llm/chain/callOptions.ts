/** The choices that a caller makes for its own calls on a shared chain. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { secretsOf } from "../../http/secrets.js"
import { currentTenant } from "../../policy/engine/ambient.js"
import { currentFrame, shorten } from "../../policy/engine/frame.js"
import { withFiber } from "../../runtime/fiber.js"
import { fiberLocal, readLocal, withLocal } from "../../runtime/fiberLocal.js"
import { Timers } from "../../runtime/Timers.js"
import * as check from "../../util/check.js"
import { headerValue } from "../providers/apiKey.js"
import type { Overrides } from "../providers/backend.js"

/**
 * What a call changes of one provider's options.
 *
 * @since 0.2.0
 * @category options
 */
export interface ProviderOptions {
  readonly model?: string | undefined
  /** Added to the provider's own. A Redacted value is kept out of errors like the key. */
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Added to the request's JSON, over the provider's own `body`. */
  readonly body?: Readonly<Record<string, unknown>> | undefined
}

/**
 * Choices for the calls inside one effect or stream.
 *
 * @since 0.2.0
 * @category options
 */
export interface CallOptions {
  /** Whom the calls are for, in at most 256 characters. `apiKey` functions get it, and queues serve tenants in turn. */
  readonly tenant?: string | undefined
  /** Counts from when the effect or stream starts. It can only shorten the chain's own. */
  readonly deadline?: Duration.DurationInput | undefined
  /** Sent to every provider, so put no key here. */
  readonly headers?: ProviderOptions["headers"]
  /** By the provider's name in its chain. */
  readonly providers?: Readonly<Record<string, ProviderOptions>> | undefined
}

/** The options around a call, the outermost first. */
export const currentCallOptions = fiberLocal<ReadonlyArray<CallOptions>>("currentCallOptions", [])

type Apply = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** Starts the options' deadline, and yields a function that runs an effect under them. */
export const beginOptions = (options: CallOptions): Effect.Effect<Apply> =>
  withFiber((fiber) => {
    check.known("withOptions", options, ["tenant", "deadline", "headers", "providers"])
    const millis = check.timeLeft("deadline", options.deadline ?? Infinity)
    const outer = readLocal(fiber, currentFrame)
    const frame = {
      deadline: shorten(outer.deadline, new Timers(fiber).now(), millis),
      exhaust: (error: unknown) => outer.exhaust(error)
    }
    const all = [...readLocal(fiber, currentCallOptions), options]
    const tenant = options.tenant ?? readLocal(fiber, currentTenant)
    return Effect.succeed<Apply>((effect) =>
      withLocal(withLocal(withLocal(effect, currentCallOptions, all), currentTenant, tenant), currentFrame, frame)
    )
  })

/** A provider's overrides for one call, and what they hold that is secret. */
export interface Chosen extends Overrides {
  readonly secrets: ReadonlyArray<string>
}

const nothingChosen: Chosen = { model: undefined, headers: undefined, body: undefined, secrets: [] }

const maxTenantLength = 256

/** A request's framing is the client's to write. */
const reservedHeaders =
  /^(?:host|content-(?:length|type|encoding)|transfer-encoding|connection|upgrade|expect|keep-alive)$/

/** These often come from a tenant's own data, so a bad one fails the call and is no defect. Throws a RangeError. */
export const checkCallOptions = (all: ReadonlyArray<CallOptions>, names: ReadonlyArray<string>): void => {
  for (const { providers = {}, tenant } of all) {
    if (tenant !== undefined && (check.text("tenant", tenant).length > maxTenantLength || /\p{Cc}/u.test(tenant))) {
      check.reject("tenant", `at most ${maxTenantLength} characters, with no control character`, tenant)
    }
    for (const [name, own] of Object.entries(providers)) {
      check.oneOf("Each name in `providers`", name, names)
      const { body, model } = check.known(`providers.${name}`, own, ["model", "headers", "body"])
      if (model !== undefined) check.text(`providers.${name}.model`, model)
      if (body !== undefined) JSON.stringify(check.known(`providers.${name}.body`, body, Object.keys(body ?? {})))
      for (const field of ["max_tokens", "max_completion_tokens"]) {
        if (body?.[field] !== undefined) check.integer(`providers.${name}.body.${field}`, body[field] as number)
      }
    }
  }
}

/** What the options come to for the provider of this name. Throws a RangeError for a header that cannot be sent. */
export const chosenFor = (all: ReadonlyArray<CallOptions>, name: string): Chosen => {
  if (all.length === 0) return nothingChosen
  const own = all.map(({ providers = {} }) => Object.hasOwn(providers, name) ? providers[name]! : {})
  const given = all.flatMap(({ headers }, index) => Object.entries({ ...headers, ...own[index]!.headers }))
  const headers = Object.fromEntries(given.map(([header, value]) => {
    const lower = header.toLowerCase()
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(lower) || reservedHeaders.test(lower)) {
      check.reject("A header's name", "one that a caller may set", header)
    }
    return [lower, headerValue(`The header ${header}`, value)]
  }))
  const bodies = own.flatMap(({ body }) => body ?? [])
  const redacted = given.flatMap(([, value]) => Redacted.isRedacted(value) ? [Redacted.value(value)] : [])
  return {
    model: own.findLast(({ model }) => model !== undefined)?.model,
    headers: given.length === 0 ? undefined : headers,
    body: bodies.length === 0 ? undefined : Object.assign({}, ...bodies),
    secrets: [...new Set([...secretsOf({ url: "", headers }), ...redacted])]
  }
}

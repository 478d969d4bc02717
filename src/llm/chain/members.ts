/** Builds a chain's providers, each with its own guards. */
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { toOptions } from "../../policy/engine/backoff.js"
import type { Route } from "../../policy/engine/fallbackLoop.js"
import { makeRoute } from "../../policy/engine/route.js"
import { toPhases } from "../../policy/engine/timeouts.js"
import type * as Policy from "../../policy/Policy.js"
import { guardOptions, type Guards, makeGuards } from "../../policy/settings.js"
import * as check from "../../util/check.js"
import { Provider, type Service } from "../providers/service.js"
import type { Options } from "./options.js"
import { makeTrace, type Trace } from "./tracing.js"

export interface Member {
  readonly provider: Service
  readonly guards: Guards
  readonly trace: Trace
}

export interface Chain {
  readonly members: Arr.NonEmptyReadonlyArray<Member>
  readonly route: Route
  readonly options: Options
}

const defined = <A extends object>(options: A): Partial<A> =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<A>

/** A Schedule, or `false`, on either side has its own idea of the delays, so it is not mixed with the other side's. */
const mergeRetry = (shared: Policy.Guarding["retry"], own: Policy.Guarding["retry"]): Policy.Guarding["retry"] => {
  if (own === undefined || shared === undefined) return own ?? shared
  const [base, top] = [toOptions(shared), toOptions(own)]
  return shared === false || base.schedule !== undefined || top.schedule !== undefined
    ? { maxRetryAfter: base.maxRetryAfter, ...defined(top) }
    : { ...base, ...defined(top) }
}

/** A provider's options override the chain's. `retry` and `timeout` do so field by field. */
export const guardsOf = (name: string, options: Options, own: Policy.Guarding): Effect.Effect<Guards> =>
  Effect.suspend(() => {
    const { breaker = {}, budget = {}, bulkhead, hedge, hold, rateLimit, retry, timeout } = options
    return makeGuards({
      name,
      breaker,
      budget,
      bulkhead,
      hedge,
      hold,
      rateLimit,
      ...defined(own),
      retry: mergeRetry(retry, own.retry),
      timeout: { ...toPhases(timeout), ...defined(toPhases(own.timeout)) }
    })
  })

export const routeOf = (options: Options): Route => {
  check.known("Llm", options, ["fallbackOn", "correct", "exposeContent", ...guardOptions])
  return makeRoute(options.deadline ?? "30 minutes", options.fallbackOn)
}

/** The second "openai" in a chain is "openai-2". */
const uniqueNames = (names: ReadonlyArray<string>): Array<string> => {
  const taken = new Set<string>()
  return names.map((name) => {
    let unique = name
    for (let number = 2; taken.has(unique) || (unique !== name && names.includes(unique)); number++) {
      unique = `${name}-${number}`
    }
    taken.add(unique)
    return unique
  })
}

const isLayers = (value: unknown): boolean => Array.isArray(value) && value.every(Layer.isLayer)

export const makeChain = Effect.fnUntraced(function*<E, R>(
  layers: ReadonlyArray<Layer.Layer<Provider, E, R>>,
  options: Options
): Effect.fn.Return<Chain, E, R | Scope.Scope> {
  const route = routeOf(options)
  if (!isLayers(layers)) {
    throw new TypeError("providers must be an array of Layers, such as [Groq.layerConfig({ model })]")
  }
  // One at a time, since Layers that are merged would keep only one Provider.
  const providers = yield* Effect.forEach(layers, (layer) => Effect.map(Layer.build(layer), Context.get(Provider)))
  if (providers.some(({ backend }) => backend === undefined)) {
    throw new TypeError("A provider of your own must be made with Provider.layer({ name, generate })")
  }
  const names = uniqueNames(providers.map(({ name }) => name))
  const members = yield* Effect.forEach(providers, (provider, index) => {
    const name = names[index]!
    return Effect.map(guardsOf(name, options, provider.backend.guarding), (guards): Member => ({
      provider,
      guards: { ...guards, variable: provider.backend.variable },
      trace: makeTrace(name, provider)
    }))
  })
  return Arr.isNonEmptyReadonlyArray(members)
    ? { members, route, options }
    : check.reject("providers", "at least one", [])
})

/** Builds a chain's providers, each with its own guards. */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { buildDependency, type Dependency, type Role } from "../../policy/build.js"
import { toOptions } from "../../policy/engine/backoff.js"
import { makeRoute, type Route } from "../../policy/engine/route.js"
import { toPhases } from "../../policy/engine/timeouts.js"
import { guardOptions } from "../../policy/options.js"
import type * as Policy from "../../policy/Policy.js"
import * as check from "../../util/check.js"
import type { Lessons } from "../corrections/Corrector.js"
import { buildProviders } from "../providers/build.js"
import type { Provider, Service } from "../providers/service.js"
import { type Account, partitionId } from "./Access.js"
import type { Options } from "./options.js"
import { makeTrace, type Trace } from "./tracing.js"

export interface Member extends Account {
  readonly provider: Service
  readonly trace: Trace
  /** 0 for the first provider of its chain, and for every member of a pool that stands first. */
  readonly tier: number
  readonly lessons: Lessons
}

export interface Chain {
  /** Each tier is one provider, or the members of a pool. */
  readonly tiers: ReadonlyArray<ReadonlyArray<Member>>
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
export const settingsOf = (
  name: string,
  options: Policy.Guarding,
  own: Policy.Guarding,
  role: Omit<Role, "kind"> = {}
): Effect.Effect<Dependency> =>
  Effect.suspend(() => {
    const { adaptive, breaker, budget, bulkhead, hedge, hold, patience, rateLimit, retry, timeout } = options
    const shared = { adaptive, breaker, budget, bulkhead, hedge, hold, patience, rateLimit }
    return buildDependency(
      {
        name,
        ...shared,
        ...defined(own),
        retry: mergeRetry(retry, own.retry),
        timeout: { ...toPhases(timeout), ...defined(toPhases(own.timeout)) }
      },
      { ...role, kind: "Provider" }
    )
  })

export const routeOf = (options: Options): Route => {
  check.known("Llm", options, ["fallbackOn", "correct", "exposeContent", ...guardOptions])
  // A request to a model changes nothing, so a slow one may run on beside the next provider's.
  return { ...makeRoute(options.deadline ?? "30 minutes", options.fallbackOn), overlaps: true }
}

/** The second "openai" in a chain is "openai-2". */
export const uniqueNames = (names: ReadonlyArray<string>): Array<string> => {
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

const makeMember = (name: string, provider: Service, tier: number, options: Options): Effect.Effect<Member> => {
  const { backend: { credential, guarding, variable }, model } = provider
  const partition = credential?._tag === "Fixed" ? partitionId(credential.key, model) : undefined
  return Effect.map(settingsOf(name, options, guarding, { partition, variable }), (settings) => ({
    provider,
    tier,
    lessons: new Map(),
    settings,
    model,
    credential,
    lastUsed: new Map(),
    recentKeys: new Map(),
    trace: makeTrace(name, provider)
  }))
}

export const makeChain = Effect.fnUntraced(function*<E, R>(
  layers: ReadonlyArray<Layer.Layer<Provider, E, R>>,
  options: Options,
  kind: "Text" | "Embeddings" = "Text"
): Effect.fn.Return<Chain, E, R | Scope.Scope> {
  const route = routeOf(options)
  const providers = yield* buildProviders("providers", layers)
  const stray = providers.flat().find(({ backend }) => (backend.embedding !== undefined) !== (kind === "Embeddings"))
  if (stray !== undefined) {
    throw new TypeError(
      kind === "Text"
        ? `${stray.name} is an embedding model. Give it to Embedder.fallback`
        : `${stray.name} is no embedding model. Make one with OpenAi.embedder`
    )
  }
  const names = uniqueNames(providers.flat().map(({ name }) => name))
  const tiers = yield* Effect.forEach(
    providers,
    (members, tier) => Effect.forEach(members, (provider) => makeMember(names.shift()!, provider, tier, options))
  )
  return { tiers, route, options }
})

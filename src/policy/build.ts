/** Builds, from options, everything that stands between callers and one dependency. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as check from "../util/check.js"
import { makePlan } from "./engine/backoff.js"
import { classifier } from "./engine/classifier.js"
import { Load } from "./engine/Load.js"
import { type Settings, unnamed } from "./engine/settings.js"
import { makeTimeouts } from "./engine/timeouts.js"
import { ChangeLog } from "./events/ChangeLog.js"
import { makeQueueBounds } from "./guards/adaptive/options.js"
import { CircuitBreaker } from "./guards/breaker/CircuitBreaker.js"
import { BudgetGuard } from "./guards/budget.js"
import { BulkheadGuard } from "./guards/bulkhead.js"
import { makeHoldSettings } from "./guards/cooldown.js"
import { HedgeGuard } from "./guards/hedging.js"
import { RateLimitGuard } from "./guards/rateLimit.js"
import { SlownessGuard } from "./guards/slowness.js"
import { guardOptions, type Options } from "./options.js"
import { Partitions } from "./Partitions.js"

/** A dependency's settings, and the guards among them that users can reach or that `explain` reads. */
export interface Dependency<E = unknown> extends Settings<E> {
  readonly partitions: Partitions
  readonly breaker: CircuitBreaker | undefined
  /** The longest that the user's own queues hold an attempt. */
  readonly maxQueueMillis: number
}

/** What a dependency is for, beside its options. */
export interface Role {
  /** A model provider has a breaker, a budget, patience and adaptive limits by default, and logs its failures. */
  readonly kind: "Policy" | "Provider"
  /** A digest of the key and the model that it is configured with. */
  readonly partition?: string | undefined
  readonly variable?: Settings["variable"]
}

/** A guard that was made on its own is shared, and options make a new one. */
const guardOf = <G, O>(
  option: string,
  tag: string,
  input: O | { readonly _tag: string; readonly guard: G } | false | undefined,
  make: (options: O) => G
): G | undefined => {
  if (input === undefined || input === false) return undefined
  if (!Predicate.hasProperty(input, "_tag")) return make(input as O)
  if (input._tag === tag && Predicate.hasProperty(input, "guard")) return input.guard as G
  throw new RangeError(`${option} must be its options, a ${tag} or false, got a ${String(input._tag)}`)
}

export const buildDependency = Effect.fnUntraced(function*<E>(
  options: Options<E>,
  role: Role = { kind: "Policy" }
): Effect.fn.Return<Dependency<E>> {
  check.known("The policy", options, ["name", "classify", ...guardOptions])
  const name = check.text("name", options.name ?? unnamed)
  const isProvider = role.kind === "Provider"
  const onFor = (condition: boolean): {} | false => condition ? {} : false
  const { adaptive: queues = onFor(isProvider), classify, patience } = options

  const adaptive = queues === false ? undefined : makeQueueBounds(queues)
  const profile = adaptive === undefined ? "Plain" : "Adaptive"
  const breaker = guardOf(
    "breaker",
    "Breaker",
    options.breaker ?? onFor(isProvider || Boolean(patience)),
    (given) => new CircuitBreaker(given, { name, profile })
  )
  const patienceMillis = patience === undefined
    ? breaker?.patienceMillis ?? (isProvider ? 30_000 : 0)
    : check.delay("patience", patience === false ? 0 : patience)
  const budget = guardOf(
    "budget",
    "RetryBudget",
    options.budget ?? onFor(isProvider),
    (given) => new BudgetGuard(given)
  )
  const bulkhead = guardOf("bulkhead", "Bulkhead", options.bulkhead, (given) => new BulkheadGuard(given))
  const rateLimit = guardOf("rateLimit", "RateLimit", options.rateLimit, (given) => new RateLimitGuard(given))
  const hedge = guardOf("hedge", "Hedge", options.hedge, (given) => new HedgeGuard(given))
  const hold = options.hold === false ? undefined : makeHoldSettings(options.hold ?? {}, role.kind)
  const slowness = hedge && new SlownessGuard()
  const others = [slowness, rateLimit, bulkhead, budget, hedge].filter((guard) => guard !== undefined)
  const partitions = new Partitions(
    { name, holds: hold !== undefined, breaker, adaptive, tracksAccounts: isProvider, others },
    role.partition
  )
  check.optionalFunction("classify", classify)
  return {
    name,
    plan: makePlan(options.retry),
    timeouts: yield* makeTimeouts(options.timeout),
    deadlineMillis: check.limit("deadline", options.deadline ?? Infinity),
    classify: classifier(
      (error: E) =>
        Option.orElse(classify?.(error) ?? Option.none(), () => breaker?.classify?.(error) ?? Option.none()),
      options.name
    ),
    partition: partitions.main,
    hold,
    hedging: hedge,
    patienceMillis,
    isPatient: adaptive !== undefined || patienceMillis > 0,
    load: new Load(),
    log: new ChangeLog({ reportsFailures: isProvider }),
    variable: role.variable,
    partitions,
    breaker,
    maxQueueMillis: (bulkhead?.maxQueue ? bulkhead.maxWaitMillis : 0) + (rateLimit?.maxWaitMillis ?? 0)
  }
})

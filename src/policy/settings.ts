/** Everything that stands between callers and one dependency, built once from options and shared by its calls. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Phase } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { makePlan, type Plan } from "./engine/backoff.js"
import { type Classifier, classifier } from "./engine/classifier.js"
import { HedgeCore } from "./engine/latency.js"
import { type Limits, makeLimits } from "./engine/timeouts.js"
import { BreakerCore } from "./guards/breaker/breaker.js"
import { BudgetCore } from "./guards/budget.js"
import { BulkheadCore } from "./guards/bulkhead.js"
import { Hold } from "./guards/cooldown.js"
import { RateLimitCore } from "./guards/rateLimit.js"
import type * as Policy from "./Policy.js"

export interface Guards<E = unknown> {
  readonly name: string
  readonly plan: Plan
  readonly limits: Limits
  readonly deadlineMillis: number
  readonly classify: Classifier<E>
  readonly hold?: Hold | undefined
  readonly breaker?: BreakerCore | undefined
  readonly budget?: BudgetCore | undefined
  readonly bulkhead?: BulkheadCore | undefined
  readonly rateLimit?: RateLimitCore | undefined
  readonly hedge?: HedgeCore | undefined
  /** The environment variable that sets a limit, for messages. */
  readonly variable?: ((phase: Phase) => string | undefined) | undefined
}

export const guardOptions = [
  "retry",
  "timeout",
  "deadline",
  "hold",
  "breaker",
  "budget",
  "bulkhead",
  "rateLimit",
  "hedge"
] as const

/** The name of a dependency that was given none. */
export const unnamed = "the call"

/** A guard that was made on its own is shared, and options make a new one. */
const build = <Core, Options>(
  input: Options | { readonly core: Core } | false | undefined,
  make: (options: Options) => Core
): Core | undefined =>
  input === undefined || input === false
    ? undefined
    : Predicate.hasProperty(input, "core")
    ? input.core as Core
    : make(input as Options)

export const makeGuards = Effect.fnUntraced(function*<E>(options: Policy.Options<E>): Effect.fn.Return<Guards<E>> {
  check.known("The policy", options, ["name", "classify", ...guardOptions])
  const name = check.text("name", options.name ?? unnamed)
  return {
    name,
    plan: makePlan(options.retry),
    limits: yield* makeLimits(options.timeout),
    deadlineMillis: check.limit("deadline", options.deadline ?? Infinity),
    classify: classifier(options.classify, options.name),
    hold: options.hold === false ? undefined : new Hold(options.hold ?? {}),
    breaker: build(options.breaker, (given) => new BreakerCore(given, name)),
    budget: build(options.budget, (given) => new BudgetCore(given)),
    bulkhead: build(options.bulkhead, (given) => new BulkheadCore(given)),
    rateLimit: build(options.rateLimit, (given) => new RateLimitCore(given)),
    hedge: build(options.hedge, (given) => new HedgeCore(given))
  }
})

const unlimited: Limits = {
  connect: Infinity,
  firstByte: Infinity,
  afterHeaders: "firstByte",
  idle: Infinity,
  content: Infinity,
  attempts: [Infinity]
}

/** One guard on its own, with no retry and no limit beside it. */
export const only = (guard: Partial<Guards>): Guards => ({
  name: unnamed,
  plan: makePlan(false),
  limits: unlimited,
  deadlineMillis: Infinity,
  classify: classifier(undefined),
  ...guard
})

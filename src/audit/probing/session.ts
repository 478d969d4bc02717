/** Plays each failure mode on each distinct request of a program, whatever way the program is run. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fault from "../../chaos/Fault.js"
import { apiOf, type Request } from "../../chaos/request.js"
import type { Replies } from "../../chaos/ScriptedClient.js"
import * as check from "../../util/check.js"
import { parseJson } from "../../util/json.js"
import { type FailureMode, failureModes, healthy } from "./modes.js"
import { routeMatcher, type Target, targetOf, targetsOf } from "./requests.js"
import { type Expectations, judge, type Observed, type Result, resultOf } from "./verdicts.js"

export interface Settings {
  readonly modes?: ReadonlyArray<string> | undefined
  readonly reply?: Replies | undefined
  readonly routes?: Readonly<Record<string, string | Fault.Reply>> | undefined
  readonly fallback?: string | undefined
  readonly optional?: ReadonlyArray<string> | undefined
  readonly onResult?: ((result: Result, index: number, total: number) => Effect.Effect<void>) | undefined
}

/** What the other side does during one run. */
export interface Stage {
  readonly script: (request: Request) => Fault.Fault
  readonly reply: Replies
  /** Whether this is the run in which nothing fails. */
  readonly isHealthy: boolean
}

/** A way to run a program. */
export interface Runner<R> {
  readonly observe: (stage: Stage) => Effect.Effect<Observed, { readonly message: string }, R>
  /** What to do about a healthy run that did not succeed. */
  readonly advice: (usual: Observed) => string
}

/** Each takes a run in every mode, so more would take too long. */
const maxTargets = 20

/** The first request of each route comes before the second of any. */
const chosenFrom = (targets: ReadonlyArray<Target>): Array<Target> => {
  const isLater = ({ label }: Target): boolean => / #(?!1$)\d+$/.test(label)
  const chosen = new Set(targets.toSorted((a, b) => Number(isLater(a)) - Number(isLater(b))).slice(0, maxTargets))
  return targets.filter((target) => chosen.has(target))
}

/** A lasting fault also reaches routes that the program turns to only after it. */
const scriptOf = ({ fault, lasts }: FailureMode, target: Target, targets: ReadonlyArray<Target>): Stage["script"] => {
  let begun = false
  return (request) => {
    const own = targetOf(targets, request)
    if (begun ? !lasts || (own !== target && own !== undefined) : own !== target) return Fault.ok
    begun = true
    return fault
  }
}

/** The good reply to each request. On a path that is no model's, a text that is JSON is sent as JSON. */
const repliesOf = ({ reply, routes = {} }: Settings): (request: Request) => string | Fault.Reply | undefined => {
  const table = Object.entries(routes).map(([route, own]) => ({ matches: routeMatcher(route), own }))
  return (request) => {
    const given = table.find(({ matches }) => matches(request))?.own ??
      (typeof reply === "function" ? reply(request) : reply)
    const json = typeof given === "string" && /^\s*[[{]/.test(given) && apiOf(request) === "other"
      ? parseJson(given)
      : undefined
    return json && Either.isRight(json) ? { json: json.right } : given
  }
}

export const play = <R>(
  settings: Settings,
  { advice, observe }: Runner<R>
): Effect.Effect<ReadonlyArray<Result>, { readonly message: string }, R> =>
  Effect.gen(function*() {
    const { fallback, modes, onResult } = settings
    for (const mode of modes ?? []) check.oneOf("each mode", mode, [healthy, ...failureModes].map(({ mode }) => mode))
    if (fallback !== undefined) check.text("fallback", fallback)
    const optional = (settings.optional ?? []).map(routeMatcher)
    const reply = repliesOf(settings)
    const usual = yield* observe({ script: () => Fault.ok, reply, isHealthy: true })
    const targets = targetsOf(usual.requests)
    const expectations: Expectations = {
      usual,
      targets,
      mayFallBack: (request, output) =>
        optional.some((matches) => matches(request)) || (fallback !== undefined && output.includes(fallback))
    }
    const { request: _, ...first } = judge(healthy, undefined, usual, expectations)
    if (usual.ending !== "success" || targets.length === 0) {
      return yield* Effect.fail({
        message: `With no fault at all, the program ${first.verdicts.join(" and ")} (${first.detail}). ${advice(usual)}`
      })
    }
    if (fallback !== undefined && usual.output.includes(fallback)) {
      return yield* Effect.fail({
        message: "The fallback's text appears even when nothing fails, so it cannot tell a fallback from an answer."
      })
    }
    const unused = [...Object.keys(settings.routes ?? {}), ...settings.optional ?? []].filter((route) =>
      !usual.requests.some(routeMatcher(route))
    )
    const chosen = chosenFrom(targets)
    const detail = [
      first.detail,
      ...chosen.length < targets.length
        ? [`only ${chosen.length} of its ${targets.length} distinct requests are faulted`]
        : [],
      ...unused.length > 0 ? [`no request matched ${unused.join(", ")}`] : []
    ].join("; ")
    // A reply that is declared empty has no body to break.
    const plan = failureModes
      .filter(({ mode }) => modes?.includes(mode) ?? true)
      .map((failure) => ({
        failure,
        faulted: chosen.filter(({ example }) => !failure.inBody || reply(example) !== "")
      }))
      .filter(({ faulted }) => faulted.length > 0)
    const results = [
      Effect.succeed<Result>({ mode: healthy.mode, ...first, detail }),
      ...plan.map(({ failure, faulted }) =>
        Effect.forEach(faulted, (target) =>
          Effect.map(
            Effect.suspend(() => observe({ script: scriptOf(failure, target, targets), reply, isHealthy: false })),
            (observed) => judge(failure, target, observed, expectations)
          )).pipe(Effect.map((runs) => resultOf(failure.mode, runs)))
      )
    ]
    return yield* Effect.forEach(
      results,
      (result, index) => Effect.tap(result, (done) => onResult?.(done, index, results.length) ?? Effect.void)
    )
  })

/** Plays each failure mode on each distinct request of a program, whatever way the program is run. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fault from "../../chaos/Fault.js"
import { apiOf, type Request } from "../../chaos/request.js"
import type { Replies } from "../../chaos/ScriptedClient.js"
import * as check from "../../util/check.js"
import { parseJson } from "../../util/json.js"
import { mask } from "../formats/mask.js"
import { type FailureMode, failureModes, healthy } from "./modes.js"
import { isForModel, routeMatcher, routeOf, type Target, targetOf, targetsOf, type Turn, turnsOf } from "./requests.js"
import { type Expectations, judge, type Observed, type Result, resultOf, verbatim } from "./verdicts.js"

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
  /** The script while nothing is to fail. */
  readonly good: (request: Request) => Fault.Fault
  readonly reply: Replies
  /** The run in which nothing failed, unless this is that run. */
  readonly usual: Observed | undefined
}

/** A way to run a program. */
export interface Runner<R> {
  readonly observe: (stage: Stage) => Effect.Effect<Observed, { readonly message: string }, R>
  /** What to do about a healthy run that did not succeed. */
  readonly advice: (usual: Observed) => string
}

/** Each takes a run in every mode, so more would take too long. */
const maxTurns = 20

/** The first request of each route comes before any other on it. */
const chosenFrom = (turns: ReadonlyArray<Turn>): Array<Turn> => {
  const firsts = new Map(turns.toReversed().map((turn) => [routeOf(turn.example), turn]))
  const rank = (turn: Turn): number => firsts.get(routeOf(turn.example)) === turn ? 0 : 1 + turn.after
  const chosen = new Set(turns.toSorted((a, b) => rank(a) - rank(b)).slice(0, maxTurns))
  return turns.filter((turn) => chosen.has(turn))
}

/** A lasting fault also reaches routes that the program turns to only after it. */
const scriptOf = (
  { fault, lasts }: FailureMode,
  { after, target }: Turn,
  targets: ReadonlyArray<Target>,
  good: Stage["script"]
): Stage["script"] => {
  let seen = 0
  return (request) => {
    const own = targetOf(targets, request)
    const hasBegun = seen > after
    if (own === target) seen++
    return (hasBegun ? lasts && (own === target || own === undefined) : seen > after) ? fault : good(request)
  }
}

/** The good reply to each request. Unless it is for a model, a text that is JSON is sent as JSON. */
const repliesOf = ({ reply, routes = {} }: Settings): (request: Request) => string | Fault.Reply | undefined => {
  const table = Object.entries(routes).map(([route, own]) => ({ matches: routeMatcher(route), own }))
  return (request) => {
    const given = table.find(({ matches }) => matches(request))?.own ??
      (typeof reply === "function" ? reply(request) : reply)
    const json = typeof given === "string" && /^\s*[[{]/.test(given) && !isForModel(request)
      ? parseJson(given)
      : undefined
    return json && Either.isRight(json) ? { json: json.right } : given
  }
}

/** The fault server takes a path such as `/v1/messages` for a model's. A route's own JSON is sent there as it is, unless a model is named. */
const goodScript = ({ routes = {} }: Settings, reply: ReturnType<typeof repliesOf>): Stage["script"] => {
  const matchers = Object.keys(routes).map(routeMatcher)
  return (request) => {
    const given = apiOf(request) !== "other" && !isForModel(request) && matchers.some((matches) => matches(request))
      ? reply(request)
      : undefined
    return typeof given === "object" && given.json !== undefined
      ? Fault.status(200, { body: given.json, headers: verbatim })
      : Fault.ok
  }
}

/** A route that no request matches is most likely mistyped, though it may be one that only a fallback uses. */
const unusedRoutes = ({ optional = [], routes = {} }: Settings, { requests }: Observed): Array<string> => {
  const unused = [...Object.keys(routes), ...optional].filter((route) => !requests.some(routeMatcher(route)))
  const sent = [...new Set(requests.map(routeOf))].slice(0, 10)
  return unused.length > 0 && sent.length > 0
    ? [`no request matched ${unused.join(", ")} (it sent ${sent.map((route) => mask(route)).join(", ")})`]
    : []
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
    const good = goodScript(settings, reply)
    const usual = yield* observe({ script: good, good, reply, usual: undefined })
    const targets = targetsOf(usual.requests)
    const expectations: Expectations = {
      usual,
      targets,
      mayFallBack: (request, output) =>
        optional.some((matches) => matches(request)) || (fallback !== undefined && output.includes(fallback))
    }
    const { request: _, ...first } = judge(healthy, undefined, usual, expectations)
    const unused = unusedRoutes(settings, usual)
    if (usual.ending !== "success" || targets.length === 0) {
      return yield* Effect.fail({
        message: `With no fault at all, the program ${first.verdicts.join(" and ")} (${
          [first.detail, ...unused].join("; ")
        }). ${advice(usual)}`
      })
    }
    if (fallback !== undefined && usual.output.includes(fallback)) {
      return yield* Effect.fail({
        message: "The fallback's text appears even when nothing fails, so it cannot tell a fallback from an answer."
      })
    }
    const turns = turnsOf(targets, usual.requests)
    const chosen = chosenFrom(turns)
    const detail = [
      first.detail,
      ...chosen.length < turns.length
        ? [`only ${chosen.length} of its ${turns.length} distinct requests are faulted`]
        : [],
      ...unused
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
      Effect.succeed<Result>({ mode: healthy.mode, ...first, detail, runs: [] }),
      ...plan.map(({ failure, faulted }) =>
        Effect.forEach(faulted, (turn) =>
          Effect.map(
            Effect.suspend(() => observe({ script: scriptOf(failure, turn, targets, good), good, reply, usual })),
            (observed) => judge(failure, turn, observed, expectations)
          )).pipe(Effect.map((runs) => resultOf(failure.mode, runs)))
      )
    ]
    return yield* Effect.forEach(
      results,
      (result, index) => Effect.tap(result, (done) => onResult?.(done, index, results.length) ?? Effect.void)
    )
  })

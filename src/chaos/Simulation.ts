/**
 * Searches for the faults that nobody thought of. It runs a scenario many times in virtual time, each under other
 * seeded faults, and shrinks the first run that goes wrong to a plan that can be replayed.
 */
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Either from "effect/Either"
import * as Option from "effect/Option"
import { getLocal } from "../runtime/fiberLocal.js"
import { isolated, withoutLogs } from "../runtime/virtual.js"
import * as check from "../util/check.js"
import { count } from "../util/words.js"
import { Chance } from "./chance.js"
import type { Check } from "./Check.js"
import type { Replies } from "./internal/answer.js"
import { Coverage } from "./internal/coverage.js"
import { type Caller, crowd as runCrowd, type CrowdOptions } from "./internal/crowd.js"
import { realTurn } from "./internal/drive.js"
import { shrink } from "./internal/shrink.js"
import { type Trial, trial, verify, type Violation } from "./internal/trial.js"
import { currentLedger, type Supplied, World } from "./internal/World.js"
import { allKinds, defaultKinds, draw, type Fate, follow, type Kind, type Plan } from "./plan.js"

export type { Caller, CrowdOptions } from "./internal/crowd.js"
export type { Violation } from "./internal/trial.js"
export type { Supplied } from "./internal/World.js"
export type { Kind, Plan, Planned } from "./plan.js"

/**
 * What holds for each run.
 *
 * @since 0.1.0
 * @category options
 */
export interface RunOptions {
  /** What good replies say. By default they fit the request's schema, if it has one. */
  readonly reply?: Replies | undefined
  /** Tested after each run that the scenario itself passes. */
  readonly checks?: ReadonlyArray<Check> | undefined
  /** The virtual time that a scenario has to finish once faults stop. Default: 1 day. */
  readonly settle?: Duration.DurationInput | undefined
  /** Fiber steps after which a run counts as endless. Default: 1,000,000. */
  readonly maxSteps?: number | undefined
}

/**
 * How to search.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends RunOptions {
  /** The first has no faults. Default: 1000. */
  readonly runs?: number | undefined
  /** Default: 1. */
  readonly seed?: number | undefined
  /** The kinds to draw from. Default: all but those for runs (`storeOutage`, `shutdown`, `staleLease`) and for crowds (`overload`, `quota`, `tenant`). */
  readonly faults?: ReadonlyArray<Kind> | undefined
  /** The most faults in one run. Default: 8. */
  readonly maxFaults?: number | undefined
}

/**
 * The smallest run found that goes wrong. It is itself a `Plan`.
 *
 * @since 0.1.0
 * @category models
 */
export interface Counterexample extends Plan, Violation {
  readonly timeline: ReadonlyArray<string>
  /** A line of code that repeats it. */
  readonly replay: string
}

/**
 * What a search found.
 *
 * @since 0.1.0
 * @category models
 */
export interface Report {
  /** Runs made before any shrinking. */
  readonly runs: number
  readonly counterexample: Option.Option<Counterexample>
  /** The number of runs that met each fault, and that took each recovery path. */
  readonly reached: {
    readonly faults: Readonly<Record<string, number>>
    readonly recoveries: Readonly<Record<string, number>>
  }
}

/**
 * A search or a check found a violation. The message is the whole report.
 *
 * @since 0.1.0
 * @category errors
 */
export class SimulationError extends Data.TaggedError("SimulationError")<{ readonly message: string }> {}

const runOptions = ["reply", "checks", "settle", "maxSteps"] as const

/** The scenario keeps the caller's own services and Config. */
const makeRunner = <R>(scenario: Effect.Effect<unknown, unknown, R>, options: RunOptions) =>
  Effect.map(isolated<Exclude<R, Supplied>>(), (outer) => {
    const rules = {
      replies: options.reply,
      checks: options.checks ?? [],
      settleMillis: check.limit("settle", options.settle ?? "1 day"),
      maxSteps: check.integer("maxSteps", options.maxSteps ?? 1_000_000)
    }
    const environment = withoutLogs(outer)
    return (fate: Fate): Effect.Effect<Trial> => trial(environment, scenario, fate, rules)
  })

const toCounterexample = ({ plan, timeline }: Trial, violation: Violation): Counterexample => ({
  ...violation,
  ...plan,
  timeline: timeline(),
  replay: `Simulation.replay(scenario, ${JSON.stringify(plan)})`
})

const minimize = (
  found: Trial,
  violation: Violation,
  run: (fate: Fate) => Effect.Effect<Trial>
): Effect.Effect<Counterexample> =>
  Effect.gen(function*() {
    if (violation.problem === "RealAsync") return toCounterexample(found, violation)
    if ((yield* run(follow(found.plan))).violation?.problem !== violation.problem) {
      const doubt =
        "It did not happen again on replay, so the scenario keeps state between runs, or reads real time or chance."
      return toCounterexample(found, { ...violation, message: `${violation.message} ${doubt}` })
    }
    const smallest = yield* shrink(found, (plan) => run(follow(plan)))
    return toCounterexample(smallest, smallest.violation ?? violation)
  })

/**
 * Runs a scenario until a run goes wrong: it fails, dies, deadlocks, does not finish or breaks a check. The scenario
 * must handle the failures that it expects, and fail only when something that must hold does not.
 *
 * @since 0.1.0
 * @category running
 */
export const search = <R>(
  scenario: Effect.Effect<unknown, unknown, R>,
  options: Options = {}
): Effect.Effect<Report, never, Exclude<R, Supplied>> =>
  Effect.gen(function*() {
    check.known("Simulation", options, [...runOptions, "runs", "seed", "faults", "maxFaults"])
    const runs = check.integer("runs", options.runs ?? 1000)
    const maxFaults = check.integer("maxFaults", options.maxFaults ?? 8)
    const kinds = (options.faults ?? defaultKinds).map((kind) => check.oneOf("each of faults", kind, allKinds))
    const seeds = new Chance(check.integer("seed", options.seed ?? 1, 0))
    const run = yield* makeRunner(scenario, options)
    const coverage = new Coverage()
    for (let made = 1; made <= runs; made++) {
      const seed = seeds.integer(2 ** 31)
      const result = yield* run(made === 1 ? follow({ seed, faults: [] }) : draw(seed, kinds, maxFaults))
      coverage.add(result.world)
      if (result.violation !== undefined) {
        return {
          runs: made,
          counterexample: Option.some(yield* minimize(result, result.violation, run)),
          reached: coverage.read()
        }
      }
      if (made % 64 === 0) yield* realTurn
    }
    return { runs, counterexample: Option.none(), reached: coverage.read() }
  })

const tally = (counts: Readonly<Record<string, number>>): string =>
  Object.entries(counts).map(([name, runs]) => `${name} ${runs}`).join(", ") || "none"

const maxLines = 60

/**
 * A report for a person to read.
 *
 * @since 0.1.0
 * @category getters
 */
export const format = ({ counterexample, reached, runs }: Report): string =>
  [
    ...Option.match(counterexample, {
      onNone: () => [`Nothing went wrong in ${count(runs, "run")}.`],
      onSome: ({ faults, message, replay, timeline }) => [
        `Run ${runs} went wrong, and it takes ${count(faults.length, "fault")}.`,
        "",
        ...timeline.length <= maxLines
          ? timeline
          : [
            ...timeline.slice(0, maxLines / 2),
            `... ${timeline.length - maxLines} more lines`,
            ...timeline.slice(-maxLines / 2)
          ],
        "",
        message,
        "",
        `Replay: ${replay}`
      ]
    }),
    `Faults reached, in runs: ${tally(reached.faults)}`,
    `Recovery paths reached, in runs: ${tally(reached.recoveries)}`
  ].join("\n")

/**
 * Searches, and fails with the report if anything goes wrong.
 *
 * @example
 * it.effect("survives any faults", () => Simulation.assert(scenario))
 *
 * @since 0.1.0
 * @category running
 */
export const assert = <R>(
  scenario: Effect.Effect<unknown, unknown, R>,
  options?: Options
): Effect.Effect<Report, SimulationError, Exclude<R, Supplied>> =>
  Effect.filterOrFail(
    search(scenario, options),
    (report) => Option.isNone(report.counterexample),
    (report) => new SimulationError({ message: format(report) })
  )

/**
 * Repeats one run in the simulator. Give it the options that the search had.
 *
 * @since 0.1.0
 * @category running
 */
export const replay = <R>(
  scenario: Effect.Effect<unknown, unknown, R>,
  plan: Plan,
  options: RunOptions = {}
): Effect.Effect<
  { readonly violation: Option.Option<Violation>; readonly timeline: ReadonlyArray<string> },
  never,
  Exclude<R, Supplied>
> =>
  Effect.map(
    Effect.flatMap(makeRunner(scenario, options), (run) => run(follow(plan))),
    ({ timeline, violation }) => ({ violation: Option.fromNullable(violation), timeline: timeline() })
  )

/**
 * Repeats one run on the caller's own `Clock`, as in a `TestClock` test. Fiber order is the runtime's.
 *
 * @since 0.1.0
 * @category running
 */
export const inject = <A, E, R>(
  scenario: Effect.Effect<A, E, R>,
  plan: Plan,
  options: Pick<RunOptions, "reply" | "checks"> = {}
): Effect.Effect<A, E | SimulationError, Exclude<R, Supplied>> =>
  Effect.gen(function*() {
    const world = new World(follow(plan), options.reply)
    const value = yield* world.inhabit(scenario)
    const violation = yield* verify(options.checks ?? [], world)
    return violation === undefined ? value : yield* new SimulationError({ message: violation.message })
  })

/**
 * Runs an effect once for each member of a crowd, side by side, and yields what each one got. `Check.noStarvation` and
 * `Check.tenantsAreIsolated` judge how they were treated.
 *
 * @example
 * Simulation.crowd(({ index }) => Llm.generateText({ prompt: `${index}` }), { callers: 50, tenants: ["a", "b"] })
 *
 * @since 0.2.0
 * @category scenarios
 */
export const crowd: <A, E, R>(
  each: (caller: Caller) => Effect.Effect<A, E, R>,
  options: CrowdOptions
) => Effect.Effect<Array<Either.Either<A, E>>, never, R> = runCrowd

/**
 * Notes a side effect that is not an HTTP request, for `Check.noSideEffectTwice`. Outside a simulation it does nothing.
 *
 * @since 0.1.0
 * @category scenarios
 */
export const sideEffect = (name: string): Effect.Effect<void> =>
  Effect.map(getLocal(currentLedger), (note) => void note(name))

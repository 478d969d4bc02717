/** One run of a scenario, and the verdict on it. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Inspectable from "effect/Inspectable"
import * as Option from "effect/Option"
import { scrub } from "../../failure/redact.js"
import type { Environment } from "../../runtime/virtual.js"
import { Store } from "../../store/Store.js"
import { Chance } from "../chance.js"
import type { Check } from "../Check.js"
import * as Fault from "../Fault.js"
import type { Fate, Plan } from "../plan.js"
import type { Replies } from "./answer.js"
import { drive, type Stuck } from "./drive.js"
import { Loop } from "./Loop.js"
import { type Supplied, World } from "./World.js"

/**
 * What went wrong in a run.
 *
 * @since 0.1.0
 * @category models
 */
export interface Violation {
  /** `RealAsync` is no bug in the scenario: it means that the scenario cannot be simulated as it is. */
  readonly problem: "Failed" | "Died" | "Deadlock" | "NoEnd" | "Check" | "RealAsync"
  readonly message: string
  /** The check that found it. */
  readonly check?: string
}

export interface Rules {
  readonly replies: Replies | undefined
  readonly checks: ReadonlyArray<Check>
  readonly settleMillis: number
  readonly maxSteps: number
}

export interface Trial {
  /** Holds only the faults that struck. */
  readonly plan: Plan
  readonly violation: Violation | undefined
  readonly world: World
  readonly timeline: () => ReadonlyArray<string>
}

const show = (error: unknown): string =>
  scrub(
    (error instanceof Error && error.message
      ? `${error.name}: ${error.message}`
      : Inspectable.toStringUnknown(error, 0)).slice(0, 2000)
  )

const violationOf = (ending: Exit.Exit<unknown, unknown> | Stuck, world: World): Violation | undefined => {
  if (world.trespass !== undefined) return { problem: "RealAsync", message: world.trespass }
  if (ending._tag === "Success") return undefined
  if (ending._tag === "Failure") {
    const defect = Cause.dieOption(ending.cause)
    if (Option.isSome(defect)) return { problem: "Died", message: `The scenario died: ${show(defect.value)}` }
    const message = Option.match(Cause.failureOption(ending.cause), {
      onSome: show,
      onNone: () => "it was interrupted"
    })
    return { problem: "Failed", message: `The scenario failed: ${message}` }
  }
  const open = world.requests.find(({ endedAt, fault, restarts }) =>
    endedAt === undefined && fault._tag !== "Reply" && fault._tag !== "Status" && fault._tag !== "Error" &&
    restarts === world.restarts
  )
  return open === undefined || ending.problem === "RealAsync"
    ? { problem: ending.problem, message: ending.message }
    : {
      problem: "NoEnd",
      message: `It waits for ever on a request to ${open.host} (${Fault.describe(open.fault)}), which has no timeout.`
    }
}

export const verify = Effect.fnUntraced(
  function*(checks: ReadonlyArray<Check>, world: World): Effect.fn.Return<Violation | undefined> {
    for (const { name, verify } of checks) {
      const message = yield* Effect.provideService(verify(world), Store, world.disk)
      if (message !== undefined) return { problem: "Check", check: name, message: `${name}: ${message}` }
    }
    return undefined
  }
)

export const trial = <R>(
  environment: Environment<Exclude<R, Supplied>>,
  scenario: Effect.Effect<unknown, unknown, R>,
  fate: Fate,
  rules: Rules
): Effect.Effect<Trial> =>
  Effect.suspend(() => {
    const world = new World(fate, rules.replies)
    const loop = new Loop(fate.order === undefined ? undefined : new Chance(fate.order, 2).next)
    // Checks run in virtual time too, so that they see the store as of the scenario's end.
    const checked = Effect.flatMap(world.inhabit(scenario), () => verify(rules.checks, world))
    const bounds = { maxSteps: rules.maxSteps, endsBy: () => world.calmAt + rules.settleMillis }
    return drive(environment, checked, loop, bounds, (ending): Trial => {
      const violation = violationOf(ending, world) ?? (ending._tag === "Success" ? ending.value : undefined)
      world.freeze()
      return { plan: { seed: fate.seed, faults: world.faults }, violation, world, timeline: () => world.timeline() }
    })
  })

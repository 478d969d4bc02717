/**
 * Runs agents side by side so that one that fails does not take the others with it, up to a point.
 *
 * @since 0.1.0
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as check from "../util/check.js"
import { diagnose, diagnoseCause } from "./internal/diagnosis.js"
import { Cascade } from "./internal/errors.js"
import { route } from "./router/routing.js"

export { Cascade } from "./internal/errors.js"

/**
 * How much may fail.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** The share of the agents that may fail, from 0 to 1. Default: 0.5. */
  readonly blastRadius?: number | undefined
  /** Default: all at once. */
  readonly concurrency?: number | undefined
}

/**
 * How each agent ended, by name.
 *
 * @since 0.1.0
 * @category models
 */
export type Exits<Agents extends Record<string, Effect.Effect<any, any, any>>> = {
  readonly [Name in keyof Agents]: Exit.Exit<Effect.Effect.Success<Agents[Name]>, Effect.Effect.Error<Agents[Name]>>
}

/**
 * Runs a group. An agent that fails or dies is logged and contained. Past the blast radius the rest are interrupted and
 * the group fails with `Cascade`, which a `Router` answers with emergency mode.
 *
 * @since 0.1.0
 * @category operations
 */
export const run = <Agents extends Record<string, Effect.Effect<any, any, any>>>(
  agents: Agents,
  options: Options = {}
): Effect.Effect<Exits<Agents>, Cascade, Effect.Effect.Context<Agents[keyof Agents]>> =>
  Effect.gen(function*() {
    check.known("Isolation", options, ["blastRadius", "concurrency"])
    const members = Object.entries<Effect.Effect<unknown, unknown, Effect.Effect.Context<Agents[keyof Agents]>>>(agents)
    const allowed = Math.floor(check.between("blastRadius", options.blastRadius ?? 0.5, 0, 1) * members.length + 1e-9)
    const concurrency = options.concurrency === undefined
      ? "unbounded"
      : check.integer("concurrency", options.concurrency)
    const failed: Array<string> = []

    const contain = (name: string, cause: Cause.Cause<unknown>) =>
      Effect.gen(function*() {
        const diagnosis = diagnoseCause(cause, yield* Clock.currentTimeMillis, { step: name })
        yield* Effect.logWarning(
          `The agent ${JSON.stringify(name)} failed: ${diagnosis.message}`,
          Cause.stripFailures(cause)
        )
        if (failed.push(name) <= allowed) {
          return yield* route({ ...diagnosis, category: "Cascade" }, { contained: true })
        }
        const message = `${failed.length} of ${members.length} agents failed (${
          failed.slice(0, 10).join(", ")
        }), and the blast radius allows ${allowed}.`
        return yield* new Cascade({ reason: "BlastRadiusExceeded", message, failed: [...failed] })
      })

    const exits = yield* Effect.forEach(members, ([name, agent]) =>
      Effect.exit(agent).pipe(
        Effect.tap((exit) =>
          Exit.isFailure(exit) && !Cause.isInterruptedOnly(exit.cause) ? contain(name, exit.cause) : Effect.void
        ),
        Effect.map((exit) => [name, exit] as const)
      ), { concurrency }).pipe(
        Effect.catchAll((cascade) =>
          Effect.flatMap(Clock.currentTimeMillis, (now) => Effect.zipRight(route(diagnose(cascade, now), {}), cascade))
        )
      )
    return Object.fromEntries(exits) as Exits<Agents>
  })

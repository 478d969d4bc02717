/** Spans and metrics for runs, steps, dead letters and budgets. Ids and step names go on spans, never on metrics. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Tracer from "effect/Tracer"
import { type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { counter, gauge, histogram, type Labels, type Series } from "../../runtime/metrics.js"
import { currentSpan, spanTime } from "../../runtime/observability.js"
import { Timers } from "../../runtime/Timers.js"
import type { Status } from "../budgets/windows.js"
import type { Letter } from "../letters/letters.js"
import { type Head, stateOf } from "../runs/heads.js"
import { diagnoseCause } from "./diagnosis.js"

/** Work takes from a millisecond to hours. */
const buckets = { start: 0.001, factor: 4, count: 14 }

/** A metric keeps this many sets of labels. Later tasks and dependencies are counted as "other". */
const maxSeries = 5000

const metric = (make: (labels: Labels) => Series): (labels: Labels, value: number, fiber: RunningFiber) => void => {
  const made = new Map<string, Series>()
  const seriesOf = (labels: Labels): Series => {
    const key = JSON.stringify(labels)
    return made.get(key) ?? made.set(key, make(labels)).get(key)!
  }
  return (labels, value, fiber) => {
    const isKept = made.size < maxSeries || made.has(JSON.stringify(labels))
    seriesOf(isKept ? labels : { ...labels, ["task" in labels ? "task" : "dependency"]: "other" })(value, fiber)
  }
}

const runs = metric(counter("resilience.runs", "Runs submitted, and executions by how they left the run"))
const runDuration = metric(histogram("resilience.run.duration", "The time of one execution of a run", buckets))
const queueDelay = metric(histogram("resilience.run.queue.duration", "The time from submit to start", buckets))
const stuckRuns = metric(gauge("resilience.runs.stuck", "Runs that were stuck at the last sweep"))
const stepDuration = metric(histogram("resilience.step.duration", "The time of a step's work", buckets))
const letters = metric(counter("resilience.letters", "What happened to dead letters"))
const depth = metric(gauge("resilience.letters.depth", "Dead letters at the last sweep"))
const oldestAge = metric(gauge("resilience.letters.age", "The age of the oldest dead letter at the last sweep"))
const budgetLeft = metric(gauge("resilience.budget.remaining", "The share of an error budget that is left"))
const burnRate = metric(gauge("resilience.budget.burn_rate", "The rate of a budget's most severe alert, or 0"))

const update = (write: (fiber: RunningFiber) => void): Effect.Effect<void> =>
  withFiber((fiber) => Effect.succeed(write(fiber)))

const outcomeOf = (exit: Exit.Exit<unknown, unknown>): string =>
  Exit.isSuccess(exit) ? "Succeeded" : Cause.isInterruptedOnly(exit.cause) ? "Interrupted" : "Failed"

// @effect-diagnostics-next-line globalErrorInEffectFailure:off -- tracers record an Error
const failed = (reason: string): Exit.Exit<never, Error> => Exit.fail(new Error(reason))

/** An error may hold keys or users' data, so a span is told only its reason. */
const withoutDetails = (span: Tracer.Span, exit: Exit.Exit<unknown, unknown>): Exit.Exit<unknown, unknown> => {
  if (Exit.isSuccess(exit)) return Exit.void
  if (Cause.isInterruptedOnly(exit.cause)) return exit
  const { reason } = diagnoseCause(exit.cause, 0)
  span.attribute("error.type", reason)
  return failed(reason)
}

/** `end` records the metrics, and gives the exit that ends the span. */
const traced = <A, E, R>(
  name: string,
  options: Tracer.SpanOptions,
  self: Effect.Effect<A, E, R>,
  end: (span: Tracer.Span, exit: Exit.Exit<A, E>, seconds: number, fiber: RunningFiber) => Exit.Exit<unknown, unknown>
): Effect.Effect<A, E, R> =>
  withFiber((fiber) => {
    const timers = new Timers(fiber)
    const startedAt = timers.now()
    return Effect.flatMap(
      Effect.makeSpan(name, { ...options, captureStackTrace: false }),
      (span) =>
        Effect.onExit(Effect.withParentSpan(self, span), (exit) =>
          Effect.sync(() => {
            const shown = end(span, exit, (timers.now() - startedAt) / 1000, fiber)
            span.end(spanTime(fiber), shown)
          }))
    )
  })

/** The span that a submitted run's executions link to. */
export const currentTrace: Effect.Effect<Head["trace"]> = withFiber((fiber) => {
  const span = currentSpan(fiber)
  return Effect.succeed(span && { traceId: span.traceId, spanId: span.spanId })
})

export const countRun = (task: string | undefined, outcome: "Submitted" | "Cancelled"): Effect.Effect<void> =>
  update((fiber) => runs({ task: task ?? "", outcome }, 1, fiber))

/** One execution. `owned.head` is read again at the end, for how the run was left. */
export const traceRun = <A, E, R>(
  owned: { readonly head: Head },
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  const { createdAt, lease, runId, task = "", trace } = owned.head
  const waitedSeconds = owned.head.submitted && lease.number === 1 ? (lease.takenAt - createdAt) / 1000 : undefined
  const attributes = { "resilience.run.id": runId, "resilience.task": task, "resilience.run.execution": lease.number }
  const links = trace && [{ _tag: "SpanLink", span: Tracer.externalSpan(trace), attributes: {} } as const]
  return traced(`run ${task}`.trim(), { attributes, links }, self, (span, _, seconds, fiber) => {
    const { head } = owned
    const outcome = head.status === "Running" ? "Lost" : stateOf(head)
    runs({ task, outcome }, 1, fiber)
    runDuration({ task, outcome, unit: "s" }, seconds, fiber)
    if (waitedSeconds !== undefined) queueDelay({ task, unit: "s" }, Math.max(0, waitedSeconds), fiber)
    span.attribute("resilience.run.outcome", outcome)
    if (head.failure === undefined || outcome === "Cancelled") return Exit.void
    span.attribute("error.type", head.failure.reason)
    return failed(head.failure.reason)
  })
}

/** A step's work, with its policy's retries. A step that is replayed has no span. */
export const traceStep = <A, E, R>(
  { runId, task = "" }: Head,
  name: string,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  traced(
    `step ${name.slice(0, 200)}`,
    { attributes: { "resilience.run.id": runId, "resilience.task": task, "resilience.step": name } },
    self,
    (span, exit, seconds, fiber) => {
      stepDuration({ task, outcome: outcomeOf(exit), unit: "s" }, seconds, fiber)
      return withoutDetails(span, exit)
    }
  )

export const countLetter = ({ task = "" }: Letter, event: string): Effect.Effect<void> =>
  update((fiber) => letters({ task, event }, 1, fiber))

export const traceDelivery = <A, E, R>(
  { deliveries, id, task = "" }: Letter,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  traced(
    `deliver ${task}`,
    {
      kind: "consumer",
      attributes: { "resilience.letter.id": id, "resilience.task": task, "resilience.letter.delivery": deliveries }
    },
    self,
    (span, exit, _, fiber) => {
      letters({ task, event: outcomeOf(exit) }, 1, fiber)
      return withoutDetails(span, exit)
    }
  )

export const measureQueue = (
  queue: { readonly depth: number; readonly parked: number; readonly ageMillis: number; readonly stuck: number }
): Effect.Effect<void> =>
  update((fiber) => {
    depth({ state: "Parked" }, queue.parked, fiber)
    depth({ state: "Pending" }, queue.depth - queue.parked, fiber)
    oldestAge({ unit: "s" }, queue.ageMillis / 1000, fiber)
    stuckRuns({}, queue.stuck, fiber)
  })

/** One flush of a budget. Its gauges are set even if the store is down. */
export const traceBudget = <A, E, R>(
  dependency: string,
  self: Effect.Effect<A, E, R>,
  statusAt: (now: number) => Status
): Effect.Effect<A, E, R> =>
  traced(
    `flush budget ${dependency}`,
    { attributes: { "resilience.dependency": dependency } },
    self,
    (span, exit, _, fiber) => {
      const { alerts: [alert], frozen, remainingPercent } = statusAt(new Timers(fiber).wallNow())
      budgetLeft({ dependency }, remainingPercent / 100, fiber)
      burnRate({ dependency }, alert?.burnRate ?? 0, fiber)
      span.attribute("resilience.budget.remaining", remainingPercent / 100)
      span.attribute("resilience.budget.frozen", frozen)
      return withoutDetails(span, exit)
    }
  )

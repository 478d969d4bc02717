import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Operations, type RunDetails, type State, states } from "../../recovery/Operations.js"
import * as check from "../../util/check.js"
import { count, roughly } from "../../util/words.js"
import { optionalText } from "../internal/flags.js"
import { print, printJson, table, time, warn } from "../internal/output.js"
import { changing, changingMany, failIfSkipped, type Flags, jsonArgument, perform, report } from "./act.js"
import { approvalLines } from "./inbox.js"
import { common, type Location, withStore } from "./location.js"

const runId = Args.text({ name: "run-id" })

const filters = {
  status: optionalText("status", `Only the runs in this state: ${states.join(", ")}.`),
  task: optionalText("task", "Only the runs of this task.")
}

const stateOf = (word: string | undefined): State | undefined =>
  word === undefined
    ? undefined
    : states.find((state) => state.toLowerCase() === word.toLowerCase()) ??
      check.oneOf("--status", word as State, states)

const list = Command.make("list", {
  ...common,
  ...filters,
  limit: Options.integer("limit").pipe(
    Options.withDescription("The size of a page. Default: 50 in a terminal, and otherwise every run."),
    Options.withDefault(undefined)
  ),
  after: optionalText("after", "The cursor that the previous page ended with.")
}, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const { after, json, limit = process.stdout.isTTY && !json ? 50 : Infinity, status, task } = flags
      const { items: runs, next } = yield* (yield* Operations).runs({ state: stateOf(status), task, after, limit })
      if (json) return yield* printJson({ runs, next })
      if (runs.length === 0) return yield* print("No runs.")
      yield* print(table(
        ["RUN", "TASK", "STATUS", "STEPS", "UPDATED", "FAILURE"],
        runs.map((
          run
        ) => [run.runId, run.task, run.state, run.steps, time(run.stuck?.since ?? run.updatedAt), run.failure?.reason])
      ))
      if (next !== undefined) yield* print(`There are more. Add --after ${next}`)
    })
  )).pipe(Command.withDescription("List the runs, the newest first."))

const describe = (run: RunDetails, now: number): string => {
  const { failure, letter, owner, parent, stuck, task, timeline } = run
  return [
    `${run.runId}: ${run.state}, with ${count(run.steps, "saved step")}, as of ${time(stuck?.since ?? run.updatedAt)}`,
    ...task === undefined ? [] : [`Task: ${task}`],
    ...parent === undefined ? [] : [`Child of: ${parent}`],
    ...owner ? [`Owner: ${owner.process}, since ${time(owner.since)}, with a lease until ${time(owner.until)}`] : [],
    ...stuck ? [`Stuck: no progress for ${roughly(now - stuck.since)}${stuck.step ? `, in ${stuck.step}` : ""}`] : [],
    ...run.unfinished.map((name) => {
      const key = timeline.find((step) => step.name === name)?.idempotencyKey
      return `Begun and not saved: ${name}${key === undefined ? "" : `, with the idempotency key ${key}`}`
    }),
    ...failure ? [failure.message] : [],
    ...failure?.try === undefined ? [] : [`Review with: --try ${failure.try}`],
    ...letter ? [`Dead letter: ${letter}`] : [],
    ...run.approvals.flatMap(approvalLines),
    ...timeline.length === 0 ? [] : [
      "",
      table(
        ["STEP", "STATE", "STARTED", "ENDED", "TOOK", "RESULT"],
        timeline.map(({ endedAt, name, result, startedAt, state }) => {
          const end = endedAt ?? (state === "Running" || state === "Waiting" ? now : undefined)
          const took = startedAt === undefined || end === undefined ? undefined : roughly(end - startedAt)
          const [started, ended] = [startedAt, endedAt].map((at) => at === undefined ? undefined : time(at))
          return [name, state, started, ended, took, result]
        })
      )
    ]
  ].join("\n")
}

const show = Command.make("show", { ...common, runId }, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const run = Option.getOrUndefined(yield* (yield* Operations).run(flags.runId))
      if (run === undefined) return yield* Effect.fail({ message: `There is no run ${JSON.stringify(flags.runId)}.` })
      yield* flags.json ? printJson(run) : print(describe(run, Date.now()))
    })
  )).pipe(Command.withDescription("Show one run, with its owner and each step's times."))

const review = Command.make("review", {
  ...changing,
  runId,
  step: Args.text({ name: "step" }),
  result: optionalText("result", "It took effect, and this JSON is its result."),
  happened: Options.boolean("happened").pipe(Options.withDescription("It took effect, and has no result.")),
  noEffect: Options.boolean("no-effect").pipe(Options.withDescription("It had no effect, so it may run again.")),
  try: Options.integer("try").pipe(
    Options.withDescription("The try that you looked into. The review is refused if the step has run again since."),
    Options.withDefault(undefined)
  ),
  retry: Options.boolean("retry").pipe(Options.withDescription("Then hand the run to the workers."))
}, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const { retry, runId, step } = flags
      const happened = flags.happened || flags.result !== undefined
      if (happened === flags.noEffect) {
        return yield* Effect.fail({ message: "Give one of --result, --happened and --no-effect." })
      }
      const result = yield* jsonArgument("--result", flags.result)
      yield* failIfSkipped(
        yield* perform(flags, { _tag: "Review", runId, step, try: flags.try, happened, result, retry })
      )
      yield* flags.json
        ? printJson({ reviewed: true })
        : print(retry ? "Noted." : "Noted. Start the run again, or retry its dead letter.")
    })
  )).pipe(Command.withDescription("Say what became of a step whose outcome is unknown, or amend what was said."))

const signal = Command.make(
  "signal",
  {
    ...changing,
    runId,
    name: Args.text({ name: "name" }),
    value: Args.withDefault(Args.text({ name: "json" }), undefined)
  },
  (flags) =>
    withStore(
      flags,
      Effect.gen(function*() {
        const { name, runId } = flags
        const value = yield* jsonArgument("The value", flags.value)
        const open = Option.getOrUndefined(yield* (yield* Operations).run(runId))?.approvals ?? []
        yield* report(flags, "run", "signalled")(yield* perform(flags, { _tag: "Signal", runId, name, value }))
        // A signal may come before its wait, so a name that nothing waits for is kept all the same.
        if (open.length > 0 && !open.some((each) => each.runId === runId && each.name === name)) {
          const waits = open.map((each) => `${JSON.stringify(each.name)} in run ${JSON.stringify(each.runId)}`)
          yield* warn(`The signal is kept, but nothing waits for it yet. What waits is ${waits.join(", ")}.`)
        }
      })
    )
).pipe(Command.withDescription("Send a JSON value to a run's waitFor. true approves, and false denies."))

const selecting = { ...changingMany, ...filters, ids: Args.repeated(runId) }

type Selecting = Flags & Location & {
  readonly ids: ReadonlyArray<string>
  readonly status: string | undefined
  readonly task: string | undefined
}

const onEach = (
  flags: Selecting,
  action: { readonly _tag: "CancelRuns"; readonly undo: boolean } | { readonly _tag: "RetryRuns" | "RemoveRuns" },
  done: string
): Effect.Effect<void> =>
  withStore(
    flags,
    Effect.gen(function*() {
      const { ids, status, task } = flags
      if ((ids.length > 0) === (status !== undefined || task !== undefined)) {
        return yield* Effect.fail({ message: "Give either the ids of runs, or --status or --task." })
      }
      yield* report(flags, "run", done)(yield* perform(flags, { ...action, ids, state: stateOf(status), task }))
    })
  )

const cancel = Command.make(
  "cancel",
  {
    ...selecting,
    noUndo: Options.boolean("no-undo").pipe(Options.withDescription("Leave the steps that are done as they are."))
  },
  (flags) => onEach(flags, { _tag: "CancelRuns", undo: !flags.noUndo }, "cancelled")
).pipe(Command.withDescription("Stop runs for good, and run their undos."))

const retry = Command.make("retry", selecting, (flags) => onEach(flags, { _tag: "RetryRuns" }, "handed to the workers"))
  .pipe(Command.withDescription("Have a worker resume runs that have stopped."))

const remove = Command.make("remove", selecting, (flags) => onEach(flags, { _tag: "RemoveRuns" }, "removed"))
  .pipe(Command.withDescription("Delete runs with their steps and letters. No undo runs."))

const prune = Command.make(
  "prune",
  {
    ...changingMany,
    days: Options.float("days").pipe(Options.withDescription("Keep the runs that finished in the last this many days."))
  },
  ({ days, ...flags }) =>
    withStore(
      flags,
      Effect.flatMap(
        perform(flags, { _tag: "PruneRuns", olderThanMillis: days * 86_400_000 }),
        ({ changed }) =>
          flags.json
            ? printJson({ pruned: changed.length, ...flags.dryRun && { dryRun: true } })
            : print(`${flags.dryRun ? "Would prune" : "Pruned"} ${count(changed.length, "run")}.`)
      )
    )
).pipe(Command.withDescription("Remove the runs that have ended."))

export const runs = Command.make("runs").pipe(
  Command.withDescription("Inspect, cancel, retry and signal runs."),
  Command.withSubcommands([list, show, cancel, retry, signal, review, remove, prune])
)

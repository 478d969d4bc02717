import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Run from "../../recovery/Run.js"
import { parseJson } from "../../util/json.js"
import { count } from "../../util/words.js"
import { print, printJson, table, time } from "../internal/output.js"
import { common, withStore } from "./location.js"

const runId = Args.text({ name: "run-id" })

const list = Command.make(
  "list",
  common,
  (flags) =>
    withStore(
      flags,
      Effect.flatMap(
        Run.list,
        (runs) =>
          flags.json ? printJson({ runs }) : runs.length === 0 ? print("No runs.") : print(table(
            ["RUN", "TASK", "STATUS", "STEPS", "UPDATED", "FAILURE"],
            runs.map((run) => [run.runId, run.task, run.status, run.steps, time(run.updatedAt), run.failure?.reason])
          ))
      )
    )
).pipe(Command.withDescription("List the runs, the newest first."))

const show = Command.make("show", { ...common, runId }, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const run = Option.getOrUndefined(yield* Run.get(flags.runId))
      if (run === undefined) return yield* Effect.fail({ message: `There is no run ${JSON.stringify(flags.runId)}.` })
      yield* flags.json ? printJson(run) : print([
        `${run.runId}: ${run.status}, with ${count(run.steps, "saved step")}, as of ${time(run.updatedAt)}`,
        ...run.unfinished.map((name) => `Begun and not saved: ${name}`),
        ...run.failure ? [run.failure.message, `Dead letter: ${run.letter}`] : []
      ].join("\n"))
    })
  )).pipe(Command.withDescription("Show one run."))

const review = Command.make("review", {
  ...common,
  runId,
  step: Args.text({ name: "step" }),
  result: Options.text("result").pipe(
    Options.withDescription("It took effect, and this JSON is its result."),
    Options.optional
  ),
  happened: Options.boolean("happened").pipe(Options.withDescription("It took effect, and has no result.")),
  noEffect: Options.boolean("no-effect").pipe(Options.withDescription("It had no effect, so it may run again."))
}, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const happened = flags.happened || Option.isSome(flags.result)
      if (happened === flags.noEffect) {
        return yield* Effect.fail({ message: "Give one of --result, --happened and --no-effect." })
      }
      const result = Option.isNone(flags.result)
        ? undefined
        : yield* Either.mapLeft(parseJson(flags.result.value), (problem) => ({ message: `--result ${problem}.` }))
      yield* Run.review(flags.runId, flags.step, happened ? { happened, result } : { happened })
      yield* flags.json ? printJson({ reviewed: true }) : print("Noted. Start the run again, or retry its dead letter.")
    })
  )).pipe(Command.withDescription("Say what became of a step whose outcome is unknown."))

const prune = Command.make(
  "prune",
  {
    ...common,
    days: Options.float("days").pipe(Options.withDescription("Keep the runs that finished in the last this many days."))
  },
  (flags) =>
    withStore(
      flags,
      Effect.flatMap(
        Run.prune(flags.days * 86_400_000),
        (pruned) => flags.json ? printJson({ pruned }) : print(`Pruned ${count(pruned, "run")}.`)
      )
    )
)
  .pipe(Command.withDescription("Remove finished runs."))

export const runs = Command.make("runs").pipe(
  Command.withDescription("Inspect checkpointed runs."),
  Command.withSubcommands([list, show, review, prune])
)

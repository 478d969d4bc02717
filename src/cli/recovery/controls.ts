/** The commands for holds, tasks and the history. */
import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { Operations } from "../../recovery/Operations.js"
import { print, printJson, table, time, warn } from "../internal/output.js"
import { changing, changingMany, perform, report } from "./act.js"
import { common, withStore } from "./location.js"

const listHolds = Command.make("list", common, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const holds = yield* (yield* Operations).holds
      yield* flags.json ? printJson({ holds }) : print(
        holds.length === 0
          ? "No holds."
          : table(
            ["PROVIDER", "REASON", "UNTIL"],
            holds.map(({ provider, reason, until }) => [provider, reason, time(until)])
          )
      )
    })
  )).pipe(Command.withDescription("List the providers that processes are keeping away from."))

const clearHolds = Command.make("clear", {
  ...changingMany,
  all: Options.boolean("all").pipe(Options.withDescription("Clear every hold.")),
  providers: Args.repeated(Args.text({ name: "provider" }))
}, ({ all, providers, ...flags }) =>
  withStore(
    flags,
    all === (providers.length > 0)
      ? Effect.fail({ message: "Give either the names of providers, or --all." })
      : Effect.flatMap(
        perform(flags, { _tag: "ClearHolds", providers: all ? undefined : providers }),
        report(flags, "hold", "cleared")
      )
  )).pipe(Command.withDescription("Let processes call a provider again."))

export const holds = Command.make("holds").pipe(
  Command.withDescription("List and clear the open breakers, stated waits and exhausted quotas that Fleet shares."),
  Command.withSubcommands([listHolds, clearHolds])
)

const listTasks = Command.make("list", common, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const { tasks } = yield* (yield* Operations).status
      yield* flags.json ? printJson({ tasks }) : print(
        tasks.length === 0 ? "No tasks." : table(
          ["TASK", "WORKERS", "QUEUED", "RUNNING", "PARKED LETTERS", "PAUSED"],
          tasks.map(({ letters, name, paused, runs, workers }) => [
            name,
            workers.length,
            runs.Queued ?? 0,
            (runs.Running ?? 0) + (runs.Stuck ?? 0),
            letters.Parked ?? 0,
            paused && `by ${paused.by} at ${time(paused.at)}`
          ])
        )
      )
    })
  )).pipe(Command.withDescription("List the tasks, with their workers and backlogs."))

const task = { ...changing, task: Args.text({ name: "task" }) }

const pause = Command.make("pause", task, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const { tasks } = yield* (yield* Operations).status
      if (!tasks.some(({ name }) => name === flags.task)) {
        yield* warn(`No run, letter or worker has the task ${JSON.stringify(flags.task)} yet. Check the name.`)
      }
      yield* report(flags, "task", "paused")(yield* perform(flags, { _tag: "PauseTask", task: flags.task }))
    })
  )).pipe(Command.withDescription("Keep workers from taking a task's runs and letters. Work in flight goes on."))

const resume = Command.make(
  "resume",
  task,
  (flags) =>
    withStore(
      flags,
      Effect.flatMap(perform(flags, { _tag: "ResumeTask", task: flags.task }), report(flags, "task", "resumed"))
    )
).pipe(Command.withDescription("End a pause."))

export const tasks = Command.make("tasks").pipe(
  Command.withDescription("List, pause and resume tasks."),
  Command.withSubcommands([listTasks, pause, resume])
)

export const history = Command.make("history", {
  ...common,
  limit: Options.integer("limit").pipe(
    Options.withDescription("The latest this many. Default: 50."),
    Options.withDefault(50)
  )
}, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const history = yield* (yield* Operations).history(flags.limit)
      yield* flags.json ? printJson({ history }) : print(
        history.length === 0 ? "No actions." : table(
          ["TIME", "BY", "ACTION", "COUNT", "TARGETS"],
          history.map(({ action, at, by, count, targets }) => [time(at), by, action, count, targets.join(", ")])
        )
      )
    })
  )).pipe(Command.withDescription("Show who did what, with the commands and in the console."))

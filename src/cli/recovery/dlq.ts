import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as DeadLetters from "../../recovery/DeadLetters.js"
import { count } from "../../util/words.js"
import { optionalText } from "../internal/flags.js"
import { oneLine, print, printJson, table, time } from "../internal/output.js"
import { changingMany, perform, report } from "./act.js"
import { common, withStore } from "./location.js"

const group = Options.text("group").pipe(
  Options.withDescription("A fingerprint, as `dlq groups` prints it."),
  Options.withDefault(undefined)
)

const task = optionalText("task", "Only the letters of this task.")

const list = Command.make("list", {
  ...common,
  group,
  task,
  state: Options.choice("state", ["Waiting", "Due", "Leased", "Parked"]).pipe(Options.withDefault(undefined)),
  limit: Options.integer("limit").pipe(
    Options.withDescription("The oldest this many. Default: 1000."),
    Options.withDefault(1000)
  )
}, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const found = yield* DeadLetters.list({
        state: flags.state,
        fingerprint: flags.group,
        task: flags.task,
        limit: Math.max(0, flags.limit) + 1
      })
      const [letters, more] = [found.slice(0, flags.limit), found.length > flags.limit]
      if (flags.json) return yield* printJson({ letters, more })
      if (found.length === 0) return yield* print("No dead letters.")
      yield* print(table(
        ["ID", "TASK", "STATE", "FAILURES", "SINCE", "REASON", "GROUP"],
        letters.map((
          { createdAt, failure, failures, id, state, task }
        ) => [id, task, state, failures, time(createdAt), failure.reason, failure.fingerprint])
      ))
      if (more) yield* print("There are more. Raise --limit.")
    })
  )).pipe(Command.withDescription("List dead letters, the oldest first."))

const groupsOf = (task: string | undefined) =>
  Effect.map(DeadLetters.groups, (all) => all.filter((each) => (task ?? each.task) === each.task))

const groups = Command.make(
  "groups",
  { ...common, task },
  (flags) =>
    withStore(
      flags,
      Effect.flatMap(
        groupsOf(flags.task),
        (all) =>
          flags.json ? printJson({ groups: all }) : all.length === 0 ? print("No dead letters.") : print(table(
            ["GROUP", "TASK", "LETTERS", "PARKED", "LATEST", "MESSAGE"],
            all.map((
              { count, failure, fingerprint, lastAt, parked, task }
            ) => [fingerprint, task, count, parked, time(lastAt), failure.message])
          ))
      )
    )
).pipe(Command.withDescription("Group dead letters by task and kind of failure."))

const show = Command.make(
  "show",
  { ...common, id: Args.text({ name: "id" }) },
  (flags) =>
    withStore(
      flags,
      Effect.gen(function*() {
        const letter = Option.getOrUndefined(yield* DeadLetters.get(flags.id))
        if (letter === undefined) {
          return yield* Effect.fail({ message: `There is no dead letter ${JSON.stringify(flags.id)}.` })
        }
        const { checkpoint, earlier, failure, failures, id, payload, state, task } = letter
        yield* flags.json ? printJson(letter) : print([
          `${id}: ${state}, after ${count(failures, "failure")} of ${
            oneLine(task ?? "a task that no worker can start", Infinity)
          }`,
          ...[...earlier, failure].map(({ at, category, message, reason, step }) =>
            `${time(at)}  ${oneLine(`${category}/${reason}${step ? ` in ${step}` : ""}: ${message}`, Infinity)}`
          ),
          ...checkpoint ? [`Checkpoint: ${count(checkpoint.steps, "step")}, ${checkpoint.stateHash}`] : [],
          `Payload: ${JSON.stringify(payload, undefined, 2) ?? "none"}`
        ].join("\n"))
      })
    )
).pipe(Command.withDescription("Show one dead letter."))

const each = (name: string, _tag: "RetryLetters" | "DiscardLetters", done: string) =>
  Command.make(
    name,
    { ...changingMany, group, task, ids: Args.repeated(Args.text({ name: "id" })) },
    ({ group, ids, task, ...flags }) =>
      withStore(
        flags,
        Effect.flatMap(
          perform(flags, { _tag, ids, fingerprint: group, task }),
          (outcome) =>
            outcome.changed.length + outcome.skipped.length === 0
              ? Effect.fail({ message: "Give the ids of letters, or a --group or --task that has some." })
              : report(flags, "letter", done)(outcome)
        )
      )
  )

const retry = each("retry", "RetryLetters", "made due for the program's worker")
const discard = each("discard", "DiscardLetters", "discarded")

const postMortem = Command.make(
  "post-mortem",
  { ...common, task, group: Args.text({ name: "group" }) },
  (flags) =>
    withStore(
      flags,
      Effect.gen(function*() {
        const found = (yield* groupsOf(flags.task)).find(({ fingerprint }) => fingerprint === flags.group)
        if (found === undefined) {
          return yield* Effect.fail({ message: `There is no group ${JSON.stringify(flags.group)}.` })
        }
        const markdown = DeadLetters.postMortem(found)
        yield* flags.json ? printJson({ markdown }) : print(markdown)
      })
    )
).pipe(Command.withDescription("Print a Markdown post-mortem template for a group."))

export const dlq = Command.make("dlq").pipe(
  Command.withDescription("Inspect, retry and discard dead letters."),
  Command.withSubcommands([
    list,
    groups,
    show,
    Command.withDescription(retry, "Make letters due, for the program's worker."),
    Command.withDescription(discard, "Drop letters for good, and end the runs that left them."),
    postMortem
  ])
)

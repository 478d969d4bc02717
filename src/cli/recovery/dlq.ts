import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as DeadLetters from "../../recovery/DeadLetters.js"
import { count } from "../../util/words.js"
import { print, printJson, table, time } from "../internal/output.js"
import { common, withStore } from "./location.js"

const group = Options.text("group").pipe(
  Options.withDescription("A fingerprint, as `dlq groups` prints it."),
  Options.withDefault(undefined)
)

const list = Command.make("list", {
  ...common,
  group,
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

const groups = Command.make(
  "groups",
  common,
  (flags) =>
    withStore(
      flags,
      Effect.flatMap(
        DeadLetters.groups,
        (all) =>
          flags.json ? printJson({ groups: all }) : all.length === 0 ? print("No dead letters.") : print(table(
            ["GROUP", "LETTERS", "PARKED", "LATEST", "MESSAGE"],
            all.map((
              { count, failure, fingerprint, lastAt, parked }
            ) => [fingerprint, count, parked, time(lastAt), failure.message])
          ))
      )
    )
).pipe(Command.withDescription("Group dead letters by their kind of failure."))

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
          `${id}: ${state}, after ${count(failures, "failure")} of ${task ?? "a task that no worker can start"}`,
          ...[...earlier, failure].map(({ at, category, message, reason, step }) =>
            `${time(at)}  ${category}/${reason}${step ? ` in ${step}` : ""}: ${message}`
          ),
          ...checkpoint ? [`Checkpoint: ${count(checkpoint.steps, "step")}, ${checkpoint.stateHash}`] : [],
          `Payload: ${JSON.stringify(payload, undefined, 2) ?? "none"}`
        ].join("\n"))
      })
    )
).pipe(Command.withDescription("Show one dead letter."))

const each = (name: "retry" | "discard", done: string, whyNot: string) =>
  Command.make(
    name,
    { ...common, group, ids: Args.repeated(Args.text({ name: "id" })) },
    (flags) =>
      withStore(
        flags,
        Effect.gen(function*() {
          const members = flags.group === undefined
            ? []
            : yield* DeadLetters.list({ fingerprint: flags.group, limit: Infinity })
          const ids = [...new Set([...flags.ids, ...members.map(({ id }) => id)])]
          if (ids.length === 0) {
            return yield* Effect.fail({ message: "Give the ids of letters, or a --group that has some." })
          }
          const changed = yield* Effect.filter(ids, DeadLetters[name])
          const skipped = [...changed.reduce((rest, id) => (rest.delete(id), rest), new Set(ids))]
          yield* flags.json ? printJson({ changed, skipped }) : print(`${count(changed.length, "letter")} ${done}.`)
          if (skipped.length > 0) {
            return yield* Effect.fail({ message: `Skipped ${skipped.slice(0, 20).join(", ")}: ${whyNot}.` })
          }
        })
      )
  )

const retry = each(
  "retry",
  "made due for the program's worker",
  "there is no such letter, a worker has it, or it has no task to start"
)
const discard = each("discard", "discarded", "there is no such letter")

const postMortem = Command.make(
  "post-mortem",
  { ...common, group: Args.text({ name: "group" }) },
  (flags) =>
    withStore(
      flags,
      Effect.gen(function*() {
        const found = (yield* DeadLetters.groups).find(({ fingerprint }) => fingerprint === flags.group)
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
    Command.withDescription(discard, "Drop letters for good."),
    postMortem
  ])
)

import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import { Operations, states, type Status } from "../../recovery/Operations.js"
import { count, roughly } from "../../util/words.js"
import { oneLine, print, printJson, refuse } from "../internal/output.js"
import { common, describeStore, withStore } from "./location.js"

/** The status fits on one screen, and `--json` has the rest. */
const maxLines = 6

const counts = (by: Partial<Record<string, number>>, order: ReadonlyArray<string>): string =>
  order.flatMap((state) => by[state] ? `${by[state]} ${state.toLowerCase()}` : []).join(", ") || "none"

const row = (label: string, lines: ReadonlyArray<string>): Array<string> =>
  [
    ...lines.slice(0, maxLines),
    ...lines.length > maxLines ? [`and ${lines.length - maxLines} more`] : lines.length ? [] : ["none"]
  ]
    .map((line, index) => (index === 0 ? label : "").padEnd(11) + oneLine(line, 200))

const describe = (store: string, status: Status): string => {
  const { at, budgets, holds, incidents, letters, problems, reviews, runs, tasks } = status
  const waiting = runs.Waiting ?? 0
  return [
    ...row("Store", [store]),
    ...row("Runs", [counts(runs, states)]),
    ...row("Letters", [counts(letters, ["Waiting", "Due", "Leased", "Parked"])]),
    ...row("Inbox", waiting + reviews > 0 ? [`${count(waiting, "approval")}, ${count(reviews, "review")}`] : []),
    ...row(
      "Tasks",
      tasks.map(({ name, paused, workers }) =>
        `${name}: ${workers.length === 0 ? "no worker" : count(workers.length, "worker")}${
          paused ? `, paused by ${paused.by}` : ""
        }`
      )
    ),
    ...row(
      "Holds",
      holds.map(({ provider, reason, until }) => `${provider}: ${reason}, for another ${roughly(until - at)}`)
    ),
    ...row("Budgets", budgets.map(({ dependency, remainingPercent }) => `${dependency}: ${remainingPercent}% left`)),
    ...row("Incidents", incidents.map(({ kind, message, severity }) => `${severity} ${kind}: ${message}`)),
    "",
    ...problems.length === 0 ? ["Nothing needs attention."] : [
      `${count(problems.length, "problem")}, the oldest first:`,
      ...problems.slice(0, 2 * maxLines).map(({ kind, message, since }) =>
        `  ${kind.padEnd(10)}${(since === undefined ? "" : roughly(Math.max(0, at - since))).padEnd(14)}${
          oneLine(message, 200)
        }`
      ),
      ...problems.length > 2 * maxLines ? [`  and ${problems.length - 2 * maxLines} more`] : []
    ]
  ].join("\n")
}

export const status = Command.make("status", common, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const [store, found] = [describeStore(flags), yield* (yield* Operations).status]
      yield* flags.json ? printJson({ store, ...found }) : print(describe(store, found))
      if (!found.healthy) yield* refuse
    }),
    "Gate"
  )).pipe(Command.withDescription("Show how the store stands, and exit with 1 if anything needs a person."))

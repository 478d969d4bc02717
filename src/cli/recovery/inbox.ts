import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { type Approval, Operations, type Review } from "../../recovery/Operations.js"
import { count } from "../../util/words.js"
import { optionalText } from "../internal/flags.js"
import { oneLine, print, printJson, time } from "../internal/output.js"
import { common, withStore } from "./location.js"

const maxDetails = 2000

export const approvalLines = ({ answer, details, ignored, name, runId, since, until }: Approval): Array<string> => [
  `Run ${JSON.stringify(runId)} waits for ${JSON.stringify(name)}, since ${time(since)}${
    until ? ` and until ${time(until)}` : ""
  }`,
  ...details === undefined ? [] : [`  Details: ${oneLine(JSON.stringify(details), maxDetails)}`],
  ...answer ? [`  Takes: ${oneLine(answer.type, 200)}`] : [],
  ...ignored > 0 ? [`  Ignored: ${count(ignored, "answer")} of another type`] : []
]

const reviewLines = ({ message, runId, since, step, try: ofTry }: Review): Array<string> => [
  `Run ${JSON.stringify(runId)}, step ${JSON.stringify(step)}${ofTry === undefined ? "" : `, try ${ofTry}`}, since ${
    time(since)
  }`,
  `  ${oneLine(message, maxDetails)}`
]

export const inbox = Command.make("inbox", {
  ...common,
  task: optionalText("task", "Only those of this task."),
  limit: Options.integer("limit").pipe(
    Options.withDescription("The oldest this many of each. Default: 100."),
    Options.withDefault(100)
  )
}, (flags) =>
  withStore(
    flags,
    Effect.gen(function*() {
      const found = yield* (yield* Operations).inbox({ task: flags.task, limit: flags.limit })
      if (flags.json) return yield* printJson(found)
      const section = (title: string, lines: ReadonlyArray<string>) =>
        lines.length > 0 ? [[title, ...lines].join("\n")] : []
      const sections = [
        ...section(
          "APPROVALS (answer with: runs signal <run-id> <name> <json>)",
          found.approvals.flatMap(approvalLines)
        ),
        ...section(
          "REVIEWS (answer with: runs review <run-id> <step> [--try <n>] --result <json> | --happened | --no-effect)",
          found.reviews.flatMap(reviewLines)
        ),
        ...found.more ? ["There are more. Raise --limit."] : []
      ]
      yield* print(sections.join("\n\n") || "Nothing waits for a person.")
    })
  )).pipe(Command.withDescription("List the pending approvals and reviews."))

import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { program } from "../internal/argv.js"
import { optionalText } from "../internal/flags.js"
import { explained } from "../internal/output.js"

const repeatedText = (name: string, description: string): Options.Options<Array<string>> =>
  Options.text(name).pipe(Options.withDescription(`${description} Repeat it for more.`), Options.repeated)

export const audit = Command.make("audit", {
  paths: Args.text({ name: "path" }).pipe(
    Args.withDescription("Files and folders. Default: the working folder."),
    Args.repeated
  ),
  format: Options.choice("format", ["terminal", "markdown", "json", "sarif", "html"]).pipe(
    Options.withDefault("terminal" as const)
  ),
  output: optionalText("output", "Write the report to this file."),
  config: optionalText("config", "The settings. Default: the nearest resilience-audit.json."),
  failOn: Options.choice("fail-on", ["P0", "P1", "P2", "P3", "P4"]).pipe(
    Options.withDescription("Exit with 1 if a finding is this urgent or more."),
    Options.withDefault(undefined)
  ),
  failOnSkipped: Options.boolean("fail-on-skipped").pipe(
    Options.withDescription("Exit with 1 if a source file could not be read or parsed.")
  ),
  baseline: optionalText("baseline", "Leave out the findings that this file holds."),
  writeBaseline: optionalText("write-baseline", "Write every finding to this file, in place of a report.")
}, (flags) => explained(Effect.flatMap(Effect.promise(() => import("./audit.js")), (module) => module.audit(flags))))
  .pipe(
    Command.withDescription("Find where an outside failure will crash a service, hang it or make it act wrongly.")
  )

export const probe = Command.make(
  "probe",
  {
    env: Options.text("env").pipe(
      Options.withDescription("A variable to point at the fault server, as NAME or NAME=/path. Repeat it for more."),
      Options.repeated
    ),
    only: optionalText("only", "The modes to play, with commas between."),
    timeout: Options.float("timeout").pipe(
      Options.withDescription("Seconds after which a run has hung. Default: 30."),
      Options.withDefault(30)
    ),
    reply: optionalText("reply", "What good replies say."),
    route: repeatedText("route", "The good reply for one route, as 'GET /rates={\"usd\":1.1}' or '/rates=@file.json'."),
    fallback: optionalText("fallback", "A text by which the program says that it fell back on purpose."),
    optional: repeatedText("optional", "A route that the program may go on without, as 'POST /metrics'."),
    request: optionalText("request", "Probe a service by sending it this, as 'GET /price' or a URL on localhost."),
    body: optionalText("body", "The body of --request, or @file."),
    header: repeatedText("header", "A header of --request, as 'Name: value'."),
    ready: optionalText("ready", "A path that answers with a success once the service is ready."),
    json: Options.boolean("json").pipe(Options.withDescription("Print JSON."))
  },
  (flags) =>
    explained(Effect.flatMap(Effect.promise(() => import("./probe.js")), (module) => module.probe(flags, program)))
).pipe(
  Command.withDescription("Run the command after -- with each of its requests faulted, and report what it did.")
)

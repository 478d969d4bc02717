import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { vocabulary } from "../../chaos/notation.js"
import { optionalText } from "../internal/flags.js"
import { explained } from "../internal/output.js"

const serve = Command.make("serve", {
  script: optionalText(
    "script",
    `What happens to each request, the last repeating, as in "503*2,429:2s,cut,ok@500ms". A fault is ${vocabulary}.`
  ),
  file: optionalText("file", "A file with such a script, or with a JSON array of faults."),
  rate: Options.float("rate").pipe(
    Options.withDescription("Give this share of requests a fault, drawn from the script if there is one."),
    Options.withDefault(undefined)
  ),
  seed: Options.integer("seed").pipe(Options.withDescription("Seeds --rate. Default: 1."), Options.withDefault(1)),
  port: Options.integer("port").pipe(
    Options.withDescription("On 127.0.0.1. 0 takes any free one. Default: 4010."),
    Options.withDefault(4010)
  ),
  upstream: optionalText("upstream", "Pass good requests on to this URL, in place of making replies up."),
  reply: optionalText("reply", "What made-up replies say.")
}, (flags) => explained(Effect.flatMap(Effect.promise(() => import("./serve.js")), (module) => module.serve(flags))))

export const chaos = Command.make("chaos").pipe(
  Command.withDescription("Inject faults into a program in any language."),
  Command.withSubcommands([Command.withDescription(serve, "Stand in for a provider, or proxy to one, with faults.")])
)

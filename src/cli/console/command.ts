import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { serve } from "../../console/server.js"
import { print, printJson } from "../internal/output.js"
import { changing } from "../recovery/act.js"
import { describeStore, withStore } from "../recovery/location.js"

export const consoleCommand = Command.make("console", {
  ...changing,
  port: Options.integer("port").pipe(
    Options.withDescription("On 127.0.0.1. 0 takes any free one. Default: 4020."),
    Options.withDefault(4020)
  ),
  readOnly: Options.boolean("read-only").pipe(Options.withDescription("Refuse every action."))
}, ({ json, operator, port, readOnly, ...location }) =>
  withStore(
    location,
    Effect.scoped(Effect.gen(function*() {
      // A flag would show the token to everyone who can list processes.
      const token = process.env.EFFECT_RESILIENCE_TOKEN || undefined
      const url = yield* serve({ store: describeStore(location), operator, readOnly, port, token })
      yield* json ? printJson({ url }) : print(`The console is at ${url}`)
      return yield* Effect.never
    }))
  )).pipe(Command.withDescription("Serve the web console on this machine. EFFECT_RESILIENCE_TOKEN sets its token."))

/** The probe as a program. */
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Probe from "../../audit/Probe.js"
import { count } from "../../util/words.js"
import { print, printJson, refuse, table } from "../internal/output.js"

export interface Flags {
  readonly env: ReadonlyArray<string>
  readonly only: string | undefined
  readonly timeout: number
  readonly reply: string | undefined
  readonly json: boolean
}

/** OpenAI's clients expect `/v1` in their base URL, and the others add it themselves. */
const parseVariable = (written: string): readonly [string, string] => {
  const [, name, path] = /^([A-Za-z_]\w*)(?:=(\/\S*|))?$/.exec(written) ?? []
  if (name === undefined) throw new RangeError(`--env must be NAME or NAME=/path, got ${JSON.stringify(written)}`)
  return [name, path ?? (name.includes("OPENAI") ? "/v1" : "")]
}

export const probe = (
  { env, json, only, reply, timeout }: Flags,
  [program, ...args]: ReadonlyArray<string>
): Effect.Effect<void, { readonly message: string }> =>
  Effect.gen(function*() {
    if (program === undefined || env.length === 0) {
      return yield* Effect.fail({ message: "Usage: effect-resilience probe --env OPENAI_BASE_URL -- <command>" })
    }
    const results = yield* Probe.command([program, ...args], {
      env: Object.fromEntries(env.map(parseVariable)),
      modes: only?.split(",").map((mode) => mode.trim()),
      limit: timeout * 1000,
      reply,
      onResult: ({ mode, verdicts }, index, total) =>
        Console.error(`[${index + 1}/${total}] ${mode}: ${verdicts.join(", ")}`)
    })
    const bad = results.filter(({ clean }) => !clean).length
    yield* json ?
      printJson({ results }) :
      print(
        `\n${
          table(
            ["", "MODE", "WHAT IT DID", "DETAIL"],
            results.map((
              { clean, detail, mode, verdicts }
            ) => [clean ? "ok" : "BAD", mode, verdicts.join(", "), detail])
          )
        }\n\n${bad === 0 ? "Clean" : `${count(bad, "mode")} went wrong`}, of ${results.length}.`
      )
    if (bad > 0) yield* refuse
  })

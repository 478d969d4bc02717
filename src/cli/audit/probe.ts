/** The probe as a program. */
import * as Effect from "effect/Effect"
import * as Probe from "../../audit/Probe.js"
import { count } from "../../util/words.js"
import { readText } from "../internal/files.js"
import { print, printJson, refuse, table, warn } from "../internal/output.js"

export interface Flags {
  readonly env: ReadonlyArray<string>
  readonly only: string | undefined
  readonly timeout: number
  readonly reply: string | undefined
  readonly route: ReadonlyArray<string>
  readonly fallback: string | undefined
  readonly optional: ReadonlyArray<string>
  readonly request: string | undefined
  readonly body: string | undefined
  readonly header: ReadonlyArray<string>
  readonly ready: string | undefined
  readonly json: boolean
}

/** OpenAI's clients expect `/v1` in their base URL, and the others add it themselves. */
const parseVariable = (written: string): readonly [string, string] => {
  const [, name, path] = /^([A-Za-z_]\w*)(?:=(\/\S*|))?$/.exec(written) ?? []
  if (name === undefined) throw new RangeError(`--env must be NAME or NAME=/path, got ${JSON.stringify(written)}`)
  return [name, path ?? (name.includes("OPENAI") ? "/v1" : "")]
}

/** Splits a flag's value at the first separator. */
const pairOf = (flag: string, form: string, separator: string) => (written: string): readonly [string, string] => {
  const index = written.indexOf(separator)
  if (index < 1) throw new RangeError(`${flag} must be ${form}, got ${JSON.stringify(written.slice(0, 80))}`)
  return [written.slice(0, index).trim(), written.slice(index + 1).trim()]
}

const textOrFile = (written: string): Effect.Effect<string, { readonly message: string }> =>
  written.startsWith("@") ? readText(written.slice(1), 4 * 1024 * 1024) : Effect.succeed(written)

/** A program with several distinct requests gets a row for each. */
const tableOf = (results: ReadonlyArray<Probe.Result>): string => {
  const several = results.some(({ runs = [] }) => runs.length > 1)
  return table(
    ["", "MODE", ...several ? ["REQUEST"] : [], "WHAT IT DID", "DETAIL"],
    results.flatMap((result) =>
      (result.runs?.length ? result.runs : [{ ...result, request: "" }]).map(({ clean, detail, request, verdicts }) => [
        clean ? "ok" : "BAD",
        result.mode,
        ...several ? [request] : [],
        verdicts.join(", "),
        detail
      ])
    )
  )
}

export const probe = (
  flags: Flags,
  [program, ...args]: ReadonlyArray<string>
): Effect.Effect<void, { readonly message: string }> =>
  Effect.gen(function*() {
    const { body, env, fallback, header, json, only, optional, ready, reply, request, route, timeout } = flags
    if (program === undefined || env.length === 0) {
      return yield* Effect.fail({ message: "Usage: effect-resilience probe --env OPENAI_BASE_URL -- <command>" })
    }
    if (request === undefined && (body !== undefined || ready !== undefined || header.length > 0)) {
      return yield* Effect.fail({ message: "--body, --header and --ready are for a service, which needs --request." })
    }
    const routes = yield* Effect.forEach(
      route.map(pairOf("--route", "ROUTE=REPLY", "=")),
      ([name, written]) => Effect.map(textOrFile(written), (text) => [name, text] as const)
    )
    const options = {
      env: Object.fromEntries(env.map(parseVariable)),
      modes: only?.split(",").map((mode) => mode.trim()),
      limit: timeout * 1000,
      reply,
      routes: Object.fromEntries(routes),
      fallback,
      optional,
      // The healthy run's detail can tell of a mistyped route, which is best known before the other runs.
      onResult: ({ detail, mode, verdicts }: Probe.Result, index: number, total: number) =>
        warn(`[${index + 1}/${total}] ${mode}: ${verdicts.join(", ")}${index === 0 ? `; ${detail}` : ""}`)
    }
    const results = yield* request === undefined ?
      Probe.command([program, ...args], options) :
      Probe.service([program, ...args], {
        ...options,
        request,
        body: body === undefined ? undefined : yield* textOrFile(body),
        headers: Object.fromEntries(header.map(pairOf("--header", "'Name: value'", ":"))),
        ready
      })
    const bad = results.filter(({ clean }) => !clean).length
    const played = count(results.length - 1, "failure mode")
    yield* json
      ? printJson({ results })
      : print(
        `\n${tableOf(results)}\n\n${bad === 0 ? "Clean in" : `Went wrong in ${bad} of`} ${played}.`
      )
    if (bad > 0) yield* refuse
  })

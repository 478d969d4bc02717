/** The audit as a program, and as a gate. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Audit from "../../audit/Audit.js"
import { json, summary } from "../../audit/formats/text.js"
import { parseJson } from "../../util/json.js"
import { count } from "../../util/words.js"
import { readText, writeText } from "../internal/files.js"
import { print, refuse } from "../internal/output.js"

export interface Flags {
  readonly paths: ReadonlyArray<string>
  readonly format: Audit.Format
  readonly output: string | undefined
  readonly failOn: Audit.Priority | undefined
  readonly baseline: string | undefined
  readonly writeBaseline: string | undefined
}

const Baseline = Schema.Struct({ format: Schema.Number, findings: Schema.optional(Schema.Unknown) })
const Findings = Schema.Array(Schema.Struct({ fingerprint: Schema.String }))

const readBaseline = (path: string): Effect.Effect<ReadonlyArray<string>, { readonly message: string }> =>
  Effect.gen(function*() {
    const invalid = (problem: string) => ({
      message: `${path} is not a baseline: it ${problem}. Make one with --write-baseline.`
    })
    const parsed = yield* Effect.mapError(parseJson(yield* readText(path, 32 * 1024 * 1024)), invalid)
    const { findings, format } = yield* Effect.mapError(
      Schema.decodeUnknown(Baseline)(parsed),
      () => invalid("has no format number")
    )
    if (format !== 1) {
      return yield* Effect.fail({
        message: `${path} is in format ${format}, and this release reads format 1. Upgrade effect-resilience.`
      })
    }
    return (yield* Effect.mapError(
      Schema.decodeUnknown(Findings)(findings),
      () => invalid("has no list of findings with fingerprints")
    )).map(({ fingerprint }) => fingerprint)
  })

export const audit = (
  { baseline, failOn, format, output, paths, writeBaseline }: Flags
): Effect.Effect<void, { readonly message: string }> =>
  Effect.gen(function*() {
    const known = baseline === undefined || writeBaseline !== undefined ? [] : yield* readBaseline(baseline)
    const report = yield* Audit.run(paths.length > 0 ? paths : ["."], { baseline: known })
    if (writeBaseline !== undefined) {
      const findings = report.findings.map(({ file, fingerprint, rule }) => ({ file, rule, fingerprint }))
      yield* writeText(writeBaseline, `${json({ format: 1, findings })}\n`)
      return yield* print(`Wrote ${count(findings.length, "finding")} to ${writeBaseline}.`)
    }
    const text = Audit.render(report, format)
    yield* output === undefined ? print(text) : Effect.zipRight(writeText(output, `${text}\n`), print(summary(report)))
    if (failOn !== undefined && report.findings.some(({ priority }) => priority <= failOn)) yield* refuse
  })

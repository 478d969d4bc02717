/** The audit as a program, and as a gate. */
import * as Effect from "effect/Effect"
import * as Audit from "../../audit/Audit.js"
import { summary } from "../../audit/formats/text.js"
import { inspect } from "../../audit/gate/inspect.js"
import { count } from "../../util/words.js"
import { writeText } from "../internal/files.js"
import { print, refuse } from "../internal/output.js"

export interface Flags {
  readonly paths: ReadonlyArray<string>
  readonly format: Audit.Format
  readonly output: string | undefined
  readonly config: string | undefined
  readonly failOn: Audit.Priority | undefined
  readonly failOnSkipped: boolean
  readonly baseline: string | undefined
  readonly writeBaseline: string | undefined
}

const readNothing = (so: string): Effect.Effect<never, { readonly message: string }> =>
  Effect.fail({ message: `No code was read, so ${so}. Check the paths, the languages and what is excluded.` })

export const audit = (flags: Flags): Effect.Effect<void, { readonly message: string }> =>
  Effect.gen(function*() {
    const { baseline, config, format, output, paths, writeBaseline } = flags
    const { baselineFor, isEmpty, report, settings } = yield* inspect(paths.length > 0 ? paths : ["."], {
      cwd: process.cwd(),
      settingsFile: config,
      baselineFile: writeBaseline === undefined ? baseline : undefined,
      fingerprints: []
    })
    if (writeBaseline !== undefined) {
      if (isEmpty) return yield* readNothing(`${writeBaseline} was not written`)
      yield* writeText(writeBaseline, baselineFor(writeBaseline))
      return yield* print(`Wrote ${count(report.findings.length, "finding")} to ${writeBaseline}.`)
    }
    const text = Audit.render(report, format)
    yield* output === undefined ? print(text) : Effect.zipRight(writeText(output, `${text}\n`), print(summary(report)))
    const failOn = flags.failOn ?? settings.failOn
    const failOnSkipped = flags.failOnSkipped || settings.failOnSkipped
    if (failOn === undefined && !failOnSkipped) return
    if (isEmpty) return yield* readNothing("the gate has checked nothing")
    const isUrgent = failOn !== undefined && report.findings.some(({ priority }) => priority <= failOn)
    if (isUrgent || (failOnSkipped && report.skipped.length > 0)) yield* refuse
  })

/** What the commands that change something have in common. */
import * as Options from "@effect/cli/Options"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { userInfo } from "node:os"
import { type Action, Operations, type Outcome } from "../../recovery/Operations.js"
import { parseJson } from "../../util/json.js"
import { count } from "../../util/words.js"
import { own } from "../internal/argv.js"
import { print, printJson } from "../internal/output.js"
import { common } from "./location.js"

/** A container's user may have no name. */
const userName = Either.getOrElse(Either.try(() => userInfo().username), () => "unknown")

export const operator: Options.Options<string> = Options.text("operator").pipe(
  Options.withDescription("Your name in the history. Default: EFFECT_RESILIENCE_OPERATOR, or else your user name."),
  Options.withFallbackConfig(Config.string("EFFECT_RESILIENCE_OPERATOR")),
  Options.withDefault(userName)
)

/** The flags of a command that changes one thing. */
export const changing = { ...common, operator }

/** The flags of a command that may change many. */
export const changingMany = {
  ...changing,
  dryRun: Options.boolean("dry-run").pipe(Options.withDescription("Say what would change, and change nothing."))
}

export interface Flags {
  readonly json: boolean
  readonly operator: string
  readonly dryRun?: boolean
}

type Failure = { readonly message: string }

/** The parser takes a flag that it does not know for one more id, so a misspelt `--dry-run` would go unnoticed. */
const strayFlag = (action: Action): string | undefined =>
  own.includes("--")
    ? undefined
    : ("ids" in action ? action.ids : "providers" in action ? action.providers : [])?.find((id) => /^--./.test(id))

export const perform = ({ dryRun, operator }: Flags, action: Action): Effect.Effect<Outcome, Failure, Operations> => {
  const stray = strayFlag(action)
  return stray === undefined
    ? Effect.flatMap(Operations, (operations) => operations.perform(action, { by: operator, dryRun }))
    : Effect.fail({ message: `There is no flag ${stray}, so nothing was changed. If it is an id, put -- before it.` })
}

const maxShown = 20

const someOf = (lines: ReadonlyArray<string>): Array<string> =>
  lines.length > maxShown ? [...lines.slice(0, maxShown), `and ${lines.length - maxShown} more`] : [...lines]

export const failIfSkipped = ({ skipped }: Outcome): Effect.Effect<void, Failure> =>
  skipped.length === 0
    ? Effect.void
    : Effect.fail({ message: someOf(skipped.map(({ id, why }) => `Skipped ${id}: ${why}`)).join("\n") })

/** Prints an outcome as "2 runs cancelled.", and fails if anything was skipped. */
export const report =
  ({ dryRun, json }: Flags, noun: string, done: string) => (outcome: Outcome): Effect.Effect<void, Failure> => {
    const { changed, skipped } = outcome
    const subject = count(changed.length, noun)
    return Effect.zipRight(
      json
        ? printJson({ changed, skipped: skipped.map(({ id }) => id), ...dryRun && { dryRun } })
        : print(dryRun ? [`${subject} would be ${done}.`, ...someOf(changed)].join("\n  ") : `${subject} ${done}.`),
      failIfSkipped(outcome)
    )
  }

export const jsonArgument = (what: string, text: string | undefined): Effect.Effect<unknown, Failure> =>
  text === undefined ? Effect.void : Either.match(parseJson(text), {
    onLeft: (problem) => Effect.fail({ message: `${what} ${problem}.` }),
    onRight: Effect.succeed
  })
